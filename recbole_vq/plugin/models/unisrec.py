"""UniSRec (Hou et al., KDD 2022), without pre-training: SASRec on a mixture of whitening experts over text vectors."""

from typing import Any

import numpy as np
from torch import nn

from recbole_vq.families.sequence.nn.adaptors import MixtureAdaptor
from recbole_vq.families.sequence.settings import AdaptorSettings
from recbole_vq.plugin.models.packed import PackedRecommender


class UniSRec(PackedRecommender):
    declared_settings = (AdaptorSettings,)
    reads_text = True

    def build_items(self, dataset: Any) -> tuple[nn.Module, np.ndarray]:
        settings, vectors = self.settings, dataset.item_vectors()
        options = {"experts": settings["n_exps"], "dropout": settings["adaptor_dropout_prob"]}
        return MixtureAdaptor(vectors.shape[1], settings["hidden_size"], **options), vectors
