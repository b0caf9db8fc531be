"""The gradient of the ranker's loss, written out so that a step builds no graph and pads no list."""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from recbole_vq.families.sequence.nn.packing import spans
from recbole_vq.ranker.lists import TrainingLists


class Batch(NamedTuple):
    """Some lists, end to end. `inputs` is float32 [candidates, features], and the targets' `shares` sum to 1."""

    inputs: Tensor
    offsets: np.ndarray
    shares: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, lists: TrainingLists, rows: np.ndarray) -> Self:
        lengths = lists.lengths[rows]
        places = spans(lists.starts[rows], lengths)
        inputs = torch.from_numpy(lists.features).index_select(0, torch.from_numpy(places)).float()
        # A basket's targets share a weight of the square root of their number.
        shares = lists.wanted[places] * np.repeat(lists.targets[rows] ** -0.5, lengths)
        return cls(inputs, lists.offsets[places], (shares / shares.sum()).astype(np.float32), lengths)

    def slopes(self, scores: np.ndarray) -> np.ndarray:
        """By each score, the derivative of -Σ share · log softmax, with a softmax for each list."""
        starts = self.lengths.cumsum() - self.lengths
        scores = scores + self.offsets
        gaps = scores - np.maximum.reduceat(scores, starts).repeat(self.lengths)
        # The floor keeps the slopes clear of denormal numbers, on which CPUs crawl.
        odds = np.exp(gaps.clip(-30))
        factors = np.add.reduceat(self.shares, starts) / np.add.reduceat(odds, starts)
        return odds * factors.repeat(self.lengths) - self.shares


def gradients(batch: Batch, linear: Tensor, inner: Tensor, bias: Tensor, outer: Tensor) -> list[Tensor]:
    """Of the batch's loss, by each of a `RankerNetwork`'s four weights."""
    hidden = torch.addmm(bias[:, None], inner, batch.inputs.T).relu_()
    scores = torch.addmv(batch.inputs @ linear, hidden.T, outer)
    slopes = torch.from_numpy(batch.slopes(scores.numpy()))
    by_outer = hidden @ slopes
    passed = hidden.sign_().mul_(slopes)
    return [slopes @ batch.inputs, outer[:, None] * (passed @ batch.inputs), outer * passed.sum(1), by_outer]
