"""Cross-entropy of a softmax over the catalogue, for binary codes.

On binary codes a logit is a popcount and its exponential a table look-up, so the loss is exact at under a nanosecond
an item. Only the gradient needs float vectors, and it is a sum over items weighted by (softmax - target), nearly all
of which are tiny. A few items drawn in proportion to that weight estimate it without bias.
"""

from typing import Any, NamedTuple

import numpy as np
import torch

from recbole_vq.codes.bits import as_planes, as_words, pack
from recbole_vq.families.binary.kernels.hamming_softmax import loss_and_draws
from recbole_vq.families.binary.nn.ragged import as_array, dot_gradients
from recbole_vq.kernels.threads import over_rows


class Targets(NamedTuple):
    """A target distribution per user: `own_share` evenly on the history, the rest on a ranked list of other items."""

    indptr: np.ndarray  # [U + 1]
    history: np.ndarray  # the CSR indices
    ranked: np.ndarray  # [U, K], padded with -1
    rank_weights: np.ndarray  # [K], in any scale
    own_share: float


def hamming_softmax_loss(
    queries: torch.Tensor,
    items: torch.Tensor,
    users: np.ndarray,
    targets: Targets,
    *,
    temperature: float,
    catalogue: np.ndarray,
    softmax_items: int,
    draws: int,
    rng: np.random.Generator,
) -> torch.Tensor:
    """The sum over `users` [Q] of -sum_i target_i log softmax_i(b.d / (f temperature)), over the ids in `catalogue`.

    b and d are the signs of `queries` [Q, f] and `items` [I, f], which should be +-1 already. Past `softmax_items`
    items, a uniform sample of that many stands for all but the user's own targets, which always count exactly.
    """
    scanned = catalogue
    if len(catalogue) > softmax_items:
        scanned = np.sort(rng.choice(catalogue, softmax_items, replace=False))
    slot = np.full(len(items), -1, dtype=np.int32)
    slot[scanned] = np.arange(len(scanned))
    packed = pack(as_array(items))
    losses = np.zeros(len(users))
    ids = np.zeros((len(users), draws), dtype=np.int32)
    slopes = np.zeros((len(users), draws), dtype=np.float32)
    over_rows(
        loss_and_draws,
        len(users),
        users,
        as_words(pack(as_array(queries))),
        as_planes(packed),
        as_planes(packed[scanned]),
        scanned,
        slot,
        len(catalogue) / len(scanned),
        tuple(targets),
        items.shape[1],
        float(temperature),
        rng.random(len(users)),
        losses,
        ids,
        slopes,
    )
    return _WithDrawnGradient.apply(queries, items, losses.sum(), ids, slopes)


class _WithDrawnGradient(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, queries: torch.Tensor, items: torch.Tensor, loss: float, ids: np.ndarray, slopes: np.ndarray
    ) -> torch.Tensor:
        context.save_for_backward(queries, items)
        context.draws = ids, slopes
        return queries.new_tensor(loss)

    @staticmethod
    def backward(context: Any, *scale: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        ids, slopes = context.draws
        offsets = np.arange(len(ids) + 1) * ids.shape[1]
        return *dot_gradients(context, offsets, ids.ravel(), slopes.ravel() * scale[0].item()), None, None, None
