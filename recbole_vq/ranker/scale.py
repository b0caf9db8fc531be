"""Standardising features for fitting, by changing the weights and not the features."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from recbole_vq.ranker.group import group_of
from recbole_vq.ranker.network import RankerNetwork

_SAMPLE = 50_000


class Scale(NamedTuple):
    """[features] each. `inverse` is 0 for a feature that never varies."""

    low: Tensor
    high: Tensor
    mean: Tensor
    inverse: Tensor

    @classmethod
    def of(cls, matrix: np.ndarray) -> Self:
        blocks = torch.from_numpy(matrix).split(2**14)
        low = torch.stack([block.float().amin(0) for block in blocks]).amin(0)
        high = torch.stack([block.float().amax(0) for block in blocks]).amax(0)
        stride = 1 + len(matrix) // _SAMPLE
        sample = torch.from_numpy(matrix[::stride]).float()
        # A rare feature would have a tiny spread, and so huge values.
        spread = torch.maximum(sample.std(0, correction=0), (high - low) / 30)
        return cls(low, high, sample.mean(0), torch.where(high > low, 1 / spread, 0))

    def without(self, groups: Sequence[str], names: tuple[str, ...]) -> Self:
        """Under which the features of these `groups` have no effect."""
        known = torch.tensor([group_of(name) not in groups for name in names])
        return self._replace(inverse=self.inverse * known)

    def network(self, weights: list[Tensor]) -> RankerNetwork:
        return RankerNetwork(*(part.numpy() for part in (self.low, self.high, *self.raw(*weights))))

    def raw(self, linear: Tensor, inner: Tensor, bias: Tensor, outer: Tensor) -> list[Tensor]:
        """From weights on standardised features to the same on the features as they are, up to a constant."""
        inner = inner * self.inverse
        return [linear * self.inverse, inner, bias - inner @ self.mean, outer]

    def pulled_back(self, linear: Tensor, inner: Tensor, bias: Tensor, outer: Tensor) -> list[Tensor]:
        """From gradients by the `raw` weights to those by the weights that `raw` was given."""
        return [linear * self.inverse, torch.addr(inner, bias, self.mean, alpha=-1) * self.inverse, bias, outer]

    def standardised(self, network: RankerNetwork) -> list[Tensor]:
        """The reverse of `raw`."""
        linear, inner, bias, outer = (torch.tensor(part) for part in network[2:])
        spread = torch.where(self.inverse > 0, 1 / self.inverse, 0)
        return [linear * spread, inner * spread, bias + inner @ self.mean, outer]
