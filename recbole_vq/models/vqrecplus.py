"""VQRecPlus: VQ-Rec with the parts that props/VQRecPlus.yaml switches on, all in `SequenceNetwork`."""

from typing import Any

import numpy as np
from torch import nn

from recbole_vq.models.vqrec import VQRec
from recbole_vq.nn.network import SequenceNetwork


class VQRecPlus(VQRec):
    """A score is a sum of table entries over the item's norm, plus terms for its popularity and for the history."""

    def build_network(self, dataset: Any) -> tuple[SequenceNetwork, np.ndarray]:
        if self.settings["item_embedding"] == "codes":
            return super().build_network(dataset)
        items = nn.Embedding(self.n_items, self.settings["hidden_size"])
        return SequenceNetwork(self.settings, items), np.arange(1, self.n_items)
