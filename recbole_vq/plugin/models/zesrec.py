"""ZESRec (Ding et al., 2021), without pre-training: SASRec on a learned projection of frozen text vectors."""

from typing import Any

import numpy as np
from torch import nn

from recbole_vq.plugin.models.packed import PackedRecommender


class ZESRec(PackedRecommender):
    reads_text = True

    def build_items(self, dataset: Any) -> tuple[nn.Module, np.ndarray]:
        vectors = dataset.item_vectors()
        return nn.Linear(vectors.shape[1], self.settings["hidden_size"]), vectors
