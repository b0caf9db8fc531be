"""VQRecPlus: VQ-Rec with the parts that props/VQRecPlus.yaml switches on."""

from typing import Any

import numpy as np
import torch

from recbole_vq.codes.behaviour import behaviour_vectors
from recbole_vq.families.sequence.nn.network import SequenceNetwork
from recbole_vq.families.sequence.settings import PlusSettings
from recbole_vq.plugin.data.split import Stage
from recbole_vq.plugin.models.packed import PackedRecommender
from recbole_vq.plugin.models.vqrec import VQRec

_BEHAVIOUR_WIDTH = 64
_RANDOM_SHARE = 0.1


class VQRecPlus(VQRec):
    """A score is a sum of table entries over the item's norm, plus terms for its popularity and for the history."""

    declared_settings = (PlusSettings,)
    chooses_repeats = True

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        if self.pretraining and config["centroid_projection"]:
            # Trained, it would keep only those directions of the text that matter in the source catalogues.
            self.network.items.projection.requires_grad_(False)

    def build_network(self, dataset: Any) -> tuple[SequenceNetwork, np.ndarray]:
        if self.settings["item_embedding"] == "codes":
            return super().build_network(dataset)
        network, inputs = PackedRecommender.build_network(self, dataset)
        if self.settings["id_start"] == "behaviour":
            table = network.items.get_parameter("weight").data
            had = dataset.split.matrix(dataset.split.stages == Stage.TRAIN)
            vectors = behaviour_vectors(had, min(_BEHAVIOUR_WIDTH, table.shape[1]), self.settings["seed"])
            length = table.norm(dim=1).mean()
            table *= _RANDOM_SHARE
            table[:, : vectors.shape[1]] += length * torch.from_numpy(vectors)
        return network, inputs
