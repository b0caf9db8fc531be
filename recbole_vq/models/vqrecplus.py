"""VQRecPlus: VQ-Rec with the parts that props/VQRecPlus.yaml switches on."""

from typing import Any

import numpy as np
from recbole.data.interaction import Interaction
from torch import Tensor, nn

from recbole_vq.data.packed_loader import SHUFFLED
from recbole_vq.families.sequence.settings import PlusSettings
from recbole_vq.models.packed import PackedRecommender
from recbole_vq.models.vqrec import VQRec
from recbole_vq.nn.network import SequenceNetwork


class VQRecPlus(VQRec):
    """A score is a sum of table entries over the item's norm, plus terms for its popularity and for the history."""

    declared_settings = (PlusSettings,)

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        if self.pretraining and config["centroid_projection"]:
            # Trained, it would keep only those directions of the text that matter in the source catalogues.
            self.network.items.projection.requires_grad_(False)
        if config["order_noise"]:
            self.shuffled_head = nn.Linear(config["hidden_size"], config["hidden_size"], bias=False).to(self.device)
            nn.init.normal_(self.shuffled_head.weight, std=config["initializer_range"])

    def calculate_loss(self, interaction: Interaction) -> Tensor:
        """Shuffled histories teach what goes together. A head of their own keeps them from blurring what comes next."""
        if not self.settings["order_noise"] or SHUFFLED not in interaction:
            return super().calculate_loss(interaction)

        def through_head(encoder: nn.Module, inputs: Any, states: Tensor) -> Tensor:
            # A product, not a branch: DistributedDataParallel needs a gradient for every parameter in every step.
            return states + interaction[SHUFFLED] * self.shuffled_head(states)

        with self.network.encoder.register_forward_hook(through_head):
            return super().calculate_loss(interaction)

    def build_network(self, dataset: Any) -> tuple[SequenceNetwork, np.ndarray]:
        if self.settings["item_embedding"] == "codes":
            return super().build_network(dataset)
        return PackedRecommender.build_network(self, dataset)
