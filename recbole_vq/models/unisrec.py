"""UniSRec (Hou et al., KDD 2022), without pre-training: SASRec on a mixture of whitening experts over text vectors."""

from typing import Any

import numpy as np

from recbole_vq.models.packed import PackedRecommender
from recbole_vq.nn.adaptors import MixtureAdaptor
from recbole_vq.nn.network import SequenceNetwork


class UniSRec(PackedRecommender):
    def build_network(self, dataset: Any) -> tuple[SequenceNetwork, np.ndarray]:
        settings, vectors = self.settings, dataset.item_vectors()
        options = {"experts": settings["n_exps"], "dropout": settings["adaptor_dropout_prob"]}
        return SequenceNetwork(settings, MixtureAdaptor(vectors.shape[1], settings["hidden_size"], **options)), vectors
