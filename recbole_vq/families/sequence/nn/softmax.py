"""Cross-entropy over many items, with one [targets, items] matrix and no copy of it."""

from typing import Any, NamedTuple

import torch
from torch import Tensor


class Corrections(NamedTuple):
    """Sparse terms of a score matrix: `values` are added at (`rows`, `columns`), and repeats add up."""

    rows: Tensor
    columns: Tensor
    values: Tensor

    def add_to(self, scores: Tensor) -> Tensor:
        """Change `scores` [rows, columns] in place, summing repeats in the same order on any number of threads."""
        # Each operation is the one whose order is fixed on its device.
        if scores.device.type != "cpu":
            return scores.index_put_((self.rows, self.columns), self.values, accumulate=True)
        scores.view(-1).index_add_(0, self.rows * scores.shape[1] + self.columns, self.values)
        return scores


def cross_entropy(queries: Tensor, items: Tensor, bias: Tensor, targets: Tensor, *extra: Corrections) -> Tensor:
    """Return [T]: -log softmax(queries @ items.T + bias + extra) at each row's target column.

    queries: [T, hidden], items: [N, hidden], bias: [N], targets: [T].
    """
    device = queries.device.type
    if torch.is_autocast_enabled(device):
        queries, items, bias = (part.to(torch.get_autocast_dtype(device)) for part in (queries, items, bias))
    nothing = Corrections(targets[:0], targets[:0], bias.new_zeros(0))
    rows, columns, values = (torch.cat(parts) for parts in zip(nothing, *extra, strict=True))
    with torch.autocast(device, enabled=False):
        return _CrossEntropy.apply(queries, items, bias, values.to(queries.dtype), rows, columns, targets)


class _CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *inputs: Tensor) -> Tensor:
        queries, items, bias, values, rows, columns, targets = inputs
        logits = Corrections(rows, columns, values).add_to(torch.addmm(bias, queries, items.T))
        shares = torch.softmax(logits, 1, out=logits)
        own = torch.arange(len(targets), device=targets.device), targets
        losses = -shares[own].float().clamp_min(1e-37).log()
        shares[own] -= 1
        context.save_for_backward(queries, items, rows, columns, shares)
        return losses

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        queries, items, rows, columns, errors = context.saved_tensors
        weights = gradient.to(errors.dtype)[:, None]
        return (
            (errors @ items) * weights,
            errors.T @ (queries * weights) if context.needs_input_grad[1] else None,
            (weights.T @ errors)[0] if context.needs_input_grad[2] else None,
            errors[rows, columns] * weights[rows, 0],
            None,
            None,
            None,
        )
