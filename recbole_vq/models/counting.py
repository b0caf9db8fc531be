"""The popularity baseline. RecBole's `Pop` counts an item once per batch, and counts sampled negatives too."""

from typing import Any

import torch
from recbole.data.interaction import Interaction
from recbole.model.abstract_recommender import GeneralRecommender
from recbole.utils import InputType, ModelType
from torch import Tensor


class MostPop(GeneralRecommender):
    """Scores an item by its number of training interactions."""

    input_type = InputType.POINTWISE
    type = ModelType.TRADITIONAL

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        counts = torch.bincount(dataset.inter_feat[self.ITEM_ID], minlength=self.n_items)
        # RecBole's trainer needs a parameter to build its optimiser on.
        self.counts = torch.nn.Parameter(counts.double())

    def calculate_loss(self, interaction: Interaction) -> Tensor:
        return torch.zeros((), requires_grad=True)

    def predict(self, interaction: Interaction) -> Tensor:
        return self.counts[interaction[self.ITEM_ID]]

    def full_sort_predict(self, interaction: Interaction) -> Tensor:
        return self.counts.expand(len(interaction), -1)
