"""Cross-entropy of a softmax over the catalogue, for binary codes.

On binary codes a logit is a popcount and its exponential a table look-up, so the loss is exact at under a nanosecond
an item. Only the gradient needs float vectors, and it is a sum over items weighted by (softmax - target), nearly all
of which are tiny. A few items drawn in proportion to that weight estimate it without bias.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
import torch

from recbole_vq.codes.bits import as_planes, as_words, distance_to, pack, scan
from recbole_vq.kernels.threads import over_rows
from recbole_vq.nn.ragged import as_array, dot_gradients

_BLOCK = 32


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
        _loss_and_draws,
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


@numba.njit(cache=True, nogil=True)
def _list_targets(user: int, targets: tuple, ids: np.ndarray, shares: np.ndarray) -> int:
    """Write the user's target items and their probabilities, and return how many there are."""
    indptr, history, ranked, rank_weights, own_share = targets
    own, taught, mass = indptr[user + 1] - indptr[user], 0, 0.0
    while taught < ranked.shape[1] and ranked[user, taught] >= 0:
        mass += rank_weights[taught]
        taught += 1
    share = own_share if taught else 1.0
    for a in range(own):
        ids[a], shares[a] = history[indptr[user] + a], share / own
    for a in range(taught):
        ids[own + a], shares[own + a] = ranked[user, a], (1 - share) / mass * rank_weights[a]
    return own + taught if own else 0


@numba.njit(cache=True, nogil=True, fastmath=True)
def _block_sums(row: np.ndarray, table: np.ndarray, out: np.ndarray) -> float:
    total = 0.0
    for block in range(len(out)):
        mass = np.float32(0)
        for j in range(_BLOCK):
            mass += table[row[np.uint64(block * _BLOCK + j)]]
        out[block] = mass
        total += float(mass)
    return total


@numba.njit(cache=True, nogil=True)
def _loss_and_draws(
    start: int,
    stop: int,
    users: np.ndarray,
    queries: np.ndarray,
    planes: np.ndarray,
    scanned_planes: np.ndarray,
    scanned: np.ndarray,
    slot: np.ndarray,
    stands_for: float,
    targets: tuple,
    bits: int,
    temperature: float,
    phases: np.ndarray,
    losses: np.ndarray,
    ids: np.ndarray,
    slopes: np.ndarray,
) -> None:
    logit = (1 - 2 * np.arange(bits + 1) / bits) / temperature
    table = np.zeros(bits + 2, np.float32)  # by distance; the last entry takes an item out of the sum
    table[:-1] = np.exp(logit)
    blocks = np.empty(-(-len(scanned) // _BLOCK), np.float32)
    row = np.full(len(blocks) * _BLOCK, bits + 1, np.int16)
    unsigned = row.view(np.uint16)  # spares numba its test for negative indices
    longest = np.diff(targets[0]).max() + targets[2].shape[1]
    listed, shares, errors = np.empty(longest, np.int64), np.empty(longest), np.empty(longest)
    draws = ids.shape[1]

    for q in range(start, stop):
        count = _list_targets(users[q], targets, listed, shares)
        if count == 0:
            continue
        query = queries[q]
        scan(query, scanned_planes, row[: len(scanned)])
        partition = aimed = 0.0
        for a in range(count):
            distance = distance_to(query, planes, listed[a])
            errors[a] = table[distance]
            partition += table[distance]
            aimed += shares[a] * logit[distance]
            if slot[listed[a]] >= 0:
                row[slot[listed[a]]] = bits + 1
        rest = stands_for * _block_sums(unsigned, table, blocks)
        partition += rest
        losses[q] = np.log(partition) - aimed

        # Systematic sampling: lay the |softmax - target| end to end and take the items under evenly spaced marks.
        total = rest / partition
        for a in range(count):
            errors[a] = errors[a] / partition - shares[a]
            total += abs(errors[a])
        spacing = total / draws
        slope = spacing / (bits * temperature)
        mark, reached, drawn = phases[q] * spacing, 0.0, 0
        for a in range(count):
            reached += abs(errors[a])
            if reached > mark and drawn < draws:
                hits = int((reached - mark) / spacing) + 1
                mark += hits * spacing
                ids[q, drawn], slopes[q, drawn] = listed[a], hits * slope * np.sign(errors[a])
                drawn += 1
        unit = stands_for / partition
        for block in range(len(blocks)):
            end = reached + unit * blocks[block]
            j = block * _BLOCK
            while mark < end and j < min((block + 1) * _BLOCK, len(scanned)) and drawn < draws:
                reached += unit * table[unsigned[j]]
                if reached > mark:
                    hits = int((reached - mark) / spacing) + 1
                    mark += hits * spacing
                    ids[q, drawn], slopes[q, drawn] = scanned[j], hits * slope
                    drawn += 1
                j += 1
            reached = end
