"""The evaluating half of every trainer: a torch model's scores, masked as a scorer's are."""

from typing import Any

import torch
from recbole.data.interaction import Interaction
from recbole.trainer import Trainer
from torch import Tensor

from recbole_vq.plugin.data.ranking_loader import RankingBatch
from recbole_vq.plugin.evaluation.masking import mask, pair_tensors


class RankingTrainer(Trainer):
    """Scores a `RankingBatch` where RecBole's trainer scores its own batches."""

    def _full_sort_batch_eval(self, batched_data: RankingBatch) -> tuple[Any, Tensor, Tensor, Tensor]:
        interaction, positives, hidden, candidates = batched_data
        interaction = interaction.to(self.device)
        try:
            scores = self.model.full_sort_predict(interaction).reshape(len(interaction), self.tot_item_num)
        except NotImplementedError:
            scores = self._score_pairs(interaction, None if candidates is None else pair_tensors(candidates))
        # Some models return integers, or a view of their own tensors, and the masks write in place.
        scores = scores.detach().to("cpu", torch.promote_types(scores.dtype, torch.float32), copy=True)
        mask(scores.numpy(), hidden, candidates)
        return interaction, scores, *pair_tensors(positives)

    def _score_pairs(self, interaction: Interaction, pairs: tuple[Tensor, Tensor] | None) -> Tensor:
        """For a model that can only score one user and item at a time."""
        scores = torch.zeros(len(interaction), self.tot_item_num, device=self.device)
        rows, items = pairs or torch.ones(scores.shape).nonzero(as_tuple=True)
        for some_rows, some_items in zip(rows.split(8192), items.split(8192), strict=True):
            batch = interaction[some_rows]
            batch.update(self.item_tensor[some_items])
            scores[some_rows, some_items] = self.model.predict(batch).flatten().float()
        return scores
