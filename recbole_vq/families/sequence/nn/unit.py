"""Unit vectors, with a backward pass of three sweeps over the data where autograd's takes ten."""

from typing import Any

import torch
from torch import Tensor


def unit(vectors: Tensor) -> Tensor:
    """Each row of [rows, hidden] over its length, in float32 at least."""
    return _Unit.apply(vectors.to(torch.promote_types(vectors.dtype, torch.float32)))


class _Unit(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, vectors: Tensor) -> Tensor:
        inverse = 1 / vectors.norm(dim=1, keepdim=True).clamp_min(1e-12)
        units = vectors * inverse
        context.save_for_backward(units, inverse)
        return units

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        units, inverse = context.saved_tensors
        along = (gradient * units).sum(1, keepdim=True)
        return torch.addcmul(gradient, units, along, value=-1).mul_(inverse)
