"""ZESRec (Ding et al., 2021), without pre-training: SASRec on a learned projection of frozen text vectors."""

from typing import Any

import numpy as np
from torch import nn

from recbole_vq.models.packed import PackedRecommender
from recbole_vq.nn.network import SequenceNetwork


class ZESRec(PackedRecommender):
    def build_network(self, dataset: Any) -> tuple[SequenceNetwork, np.ndarray]:
        vectors = dataset.item_vectors()
        return SequenceNetwork(self.settings, nn.Linear(vectors.shape[1], self.settings["hidden_size"])), vectors
