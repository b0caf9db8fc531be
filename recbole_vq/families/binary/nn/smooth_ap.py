"""DLPR's losses on ragged lists: smooth AP@K, and the pairwise loss of its ablation.

Lists lie end to end in `scores` [P], list q from `offsets[q]` to `offsets[q + 1]`, with its `positives[q]` relevant
items first. A list of l items costs O(l log l + K l) time and O(K l) memory, whatever the other lists' lengths.
"""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from recbole_vq.families.binary.kernels.smooth_ap import fill_ap
from recbole_vq.families.binary.nn.ragged import as_array
from recbole_vq.kernels.threads import over_rows


def smooth_ap(scores: torch.Tensor, offsets: np.ndarray, positives: np.ndarray, *, k: int, tau: float) -> torch.Tensor:
    """Smooth AP@k of each list, [L]. It tends to the true AP@k as `tau` tends to 0.

    Row n of the soft sort is Z_n = softmax(((l + 1 - 2n) s - A 1) / tau), where A_ij = |s_i - s_j|. With r_n = Z_n . y,
    AP = sum_n (r_n / n) (r_1 + ... + r_n) / sum_n r_n over n <= k.
    """
    return _SmoothAP.apply(scores, offsets, positives, k, float(tau))


def pairwise_loss(scores: torch.Tensor, offsets: np.ndarray, positives: np.ndarray, *, tau: float) -> torch.Tensor:
    """The mean of -log sigmoid((s_positive - s_negative) / tau) in each list, [L].

    Each negative is paired with one positive, in rotation, so the cost stays linear in the list's length.
    """
    negatives = np.diff(offsets) - positives
    owner = np.repeat(np.arange(len(negatives)), negatives)
    nth = np.arange(len(owner)) - (np.cumsum(negatives) - negatives)[owner]
    better, worse, owner_index, counts = (
        torch.from_numpy(array).to(scores.device)
        for array in (
            offsets[owner] + nth % positives[owner],
            offsets[owner] + positives[owner] + nth,
            owner,
            negatives,
        )
    )
    losses = F.softplus((scores.index_select(0, worse) - scores.index_select(0, better)) / tau)
    return scores.new_zeros(len(negatives)).index_add(0, owner_index, losses) / counts.clamp(min=1)


class _SmoothAP(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, scores: torch.Tensor, offsets: np.ndarray, positives: np.ndarray, k: int, tau: float
    ) -> torch.Tensor:
        # The gradient is worked out here, while a list's soft sort is in the cache, so that the sort is never stored.
        values = torch.empty(len(positives), dtype=scores.dtype)
        slopes = torch.empty(len(scores) if context.needs_input_grad[0] else 0, dtype=scores.dtype)
        over_rows(fill_ap, len(positives), as_array(scores), offsets, positives, k, tau, values.numpy(), slopes.numpy())
        context.slopes, context.lengths = slopes, np.diff(offsets)
        return values.to(scores.device)

    @staticmethod
    def backward(context: Any, *upstream: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        weights = torch.from_numpy(np.repeat(as_array(upstream[0]), context.lengths))
        return (context.slopes * weights).to(upstream[0].device), None, None, None, None
