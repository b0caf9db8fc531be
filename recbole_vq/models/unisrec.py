"""UniSRec (Hou et al., KDD 2022), without pre-training: SASRec on a mixture of whitening experts over text vectors."""

from typing import Any

import numpy as np
from torch import nn

from recbole_vq.families.sequence.settings import AdaptorSettings
from recbole_vq.models.packed import PackedRecommender
from recbole_vq.nn.adaptors import MixtureAdaptor


class UniSRec(PackedRecommender):
    declared_settings = (AdaptorSettings,)
    reads_text = True

    def build_items(self, dataset: Any) -> tuple[nn.Module, np.ndarray]:
        settings, vectors = self.settings, dataset.item_vectors()
        options = {"experts": settings["n_exps"], "dropout": settings["adaptor_dropout_prob"]}
        return MixtureAdaptor(vectors.shape[1], settings["hidden_size"], **options), vectors
