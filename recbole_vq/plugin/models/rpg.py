"""RPG: Y. Hou et al., "Generating Long Semantic IDs in Parallel for Recommendation", KDD 2025."""

from typing import Any

import numpy as np
import torch
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_vq.families.sequence.nn.code_embedding import CodeEmbedding
from recbole_vq.families.sequence.nn.code_heads import CodeHeadsNetwork, code_scores
from recbole_vq.families.sequence.settings import CodeSettings
from recbole_vq.plugin.models.packed import PackedRecommender
from recbole_vq.settings.declaring import Settings, Several


class RPGSettings(Settings):
    head_groups: Several


class _ItemSoftmaxSettings(Settings):
    """RPG has no softmax over items."""

    sampled_softmax_above: int | None
    softmax_samples: int


class RPG(PackedRecommender):
    """A head for each position predicts the next item's code. An item's score is the log-probability of its code."""

    declared_settings = (CodeSettings, RPGSettings)
    ignored_settings = (_ItemSoftmaxSettings,)
    reads_text = True
    family = None
    network: CodeHeadsNetwork

    def build_network(self, dataset: Any) -> tuple[CodeHeadsNetwork, np.ndarray]:
        self.options = RPGSettings.of(self.settings)
        self.quantiser, codes, _ = dataset.item_codes()
        tables = CodeSettings.of(self.settings)
        centroids = self.quantiser.centroids
        items = CodeEmbedding(len(centroids), self.settings["hidden_size"], scale=tables.table_initializer_range)
        if tables.table_start == "centroids":
            items.start_from(self.quantiser, tables.table_initializer_range)
        return CodeHeadsNetwork(self.settings, items, centroids.shape[1]), codes

    def calculate_loss(self, interaction: Interaction) -> Tensor:
        """The cross-entropy of each position of the targets' codes. Its cost does not grow with the catalogue."""
        codes = self.item_inputs[interaction[self.POS_ITEM_ID]]
        return self.network.loss(self._states(interaction), codes, self.options.head_groups)

    def predict(self, interaction: Interaction) -> Tensor:
        """[batch]: the score of each row's item."""
        log_probabilities = self.network.log_probabilities(self._states(interaction))
        codes = self.item_inputs[interaction[self.ITEM_ID]].long()
        return torch.gather(log_probabilities, 1, codes.T[:, None]).sum((0, 1))

    def full_sort_predict(self, interaction: Interaction) -> Tensor:
        """[batch, items]: the score of every item."""
        return code_scores(self.network.log_probabilities(self._states(interaction)), self.item_inputs)

    def _states(self, interaction: Interaction) -> Tensor:
        return self.network.states(self.item_inputs, self._packed(interaction))
