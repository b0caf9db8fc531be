"""Hiding and ranking in a matrix of scores, ties included. Training, evaluation and serving all use these."""

from collections.abc import Sequence

import numpy as np

from recbole_vq.errors import RecboleVQError
from recbole_vq.families.search.heap import ITEM_BITS, NO_TAG, empty_heaps, offer
from recbole_vq.kernels.jit import kernel

Pairs = tuple[np.ndarray, np.ndarray]
"""Rows of a matrix of scores, and an item for each."""

UNRANKED = 2**40
"""The `above` of an item that is no candidate, or is known only to lie beyond every cut-off."""
_LONG_LIST = 32
_GROUPS_PER_PLACE = 4


def tie_counts(scores: np.ndarray, rows: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each (row, item): how many of the row's scores are higher, and how many are equal, its own included.

    A score of -inf marks an item that is no candidate.
    """
    above, tied, below = _compare(np.ascontiguousarray(scores), rows, items)
    require_numbers((above + tied + below == scores.shape[1]).all())
    return np.where(np.isneginf(scores[rows, items]), UNRANKED, above), tied


def require_numbers(all_are: bool | np.bool_) -> None:
    if not all_are:
        raise RecboleVQError("The model gave a NaN score, so its training diverged. Lower --learning_rate.")


def tie_order(items: int, seed: int) -> np.ndarray:
    """[items]: a seeded priority. Ids follow first appearance, so breaking ties by id would favour popular items."""
    return np.random.default_rng(seed).permutation(items)


def pairs_of(lists: Sequence[np.ndarray]) -> Pairs:
    """From a list of items for each row."""
    if len(lists) == 1:
        return np.zeros(len(lists[0]), dtype=np.int64), lists[0].astype(np.int64)
    rows = np.arange(len(lists)).repeat([len(items) for items in lists])
    return rows, np.concatenate([rows[:0], *lists], dtype=np.int64, casting="unsafe")


def hide(scores: np.ndarray, allowed: np.ndarray, hidden: Pairs) -> None:
    """Give -inf to the items that are not `allowed` [items] of bool, and to the `hidden` ones in their own rows."""
    np.copyto(scores, -np.inf, where=~allowed)
    scores[hidden] = -np.inf


def top_rows(scores: np.ndarray, k: int, priority: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Items and scores [rows, k]: each row's best, best first; among equals, the lowest `priority` first."""
    heaps = empty_heaps(len(scores), min(k, scores.shape[1]), scores.dtype)
    if heaps[0].size:
        _offer_all(np.ascontiguousarray(scores), priority, _floors(scores, k), *heaps)
    return heaps[1], heaps[0]


def top_k(scores: np.ndarray, k: int, priority: np.ndarray) -> np.ndarray:
    """The columns of `top_rows`, for one row."""
    return top_rows(np.asarray(scores, np.promote_types(scores.dtype, np.float32))[None], k, priority)[0][0]


def top_allowed(
    scores: np.ndarray, k: int, allowed: np.ndarray, hidden: Sequence[np.ndarray], priority: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`top_rows`, in which the items that are not `allowed`, or are `hidden` from a row, score -inf."""
    masked = scores.astype(np.promote_types(scores.dtype, np.float32))
    hide(masked, allowed, pairs_of(hidden))
    return top_rows(masked, k, priority)


def _floors(scores: np.ndarray, k: int) -> np.ndarray:
    """[rows]: a score that k of the row reach, and few more. It spares a long list's heap most of its changes.

    It is the k-th highest of the maxima of disjoint groups of columns.
    """
    groups = _GROUPS_PER_PLACE * k
    size = scores.shape[1] // groups
    if k < _LONG_LIST or size < 2:
        return np.full(len(scores), -np.inf, dtype=scores.dtype)
    grouped = scores[:, : size * groups].reshape(len(scores), size, groups)
    maxima = np.fmax.reduce(grouped, axis=1, initial=-np.inf)
    return np.partition(maxima, -k)[:, -k].copy()


@kernel
def _offer_all(
    scores: np.ndarray, priority: np.ndarray, floors: np.ndarray, heap_scores: np.ndarray, heap_tags: np.ndarray
) -> None:
    """Leaves each heap sorted, best first, with items in place of its tags."""
    for number in range(len(scores)):
        row = scores[number]
        best = heap_scores[number]
        tags = heap_tags[number]
        worst = floors[number]
        for item in range(len(row)):
            if row[item] >= worst:
                offer(best, tags, row[item], item, priority[item])
                worst = max(worst, best[0])
        for last in range(len(best) - 1, -1, -1):
            worst = best[0]
            tag = tags[0]
            offer(best[: max(last, 1)], tags[: max(last, 1)], best[last], tags[last], np.int32(0))  # type: ignore[arg-type]
            best[last] = worst
            tags[last] = tag & (2**ITEM_BITS - 1) if tag != NO_TAG else 0


@kernel
def _compare(scores: np.ndarray, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
    counts = np.empty((3, len(rows)), dtype=np.int64)
    for pair in range(len(rows)):
        row = scores[rows[pair]]
        own = row[items[pair]]
        above = tied = below = 0
        for column in range(len(row)):
            above += row[column] > own
            tied += row[column] == own
            below += row[column] < own
        counts[0, pair] = above
        counts[1, pair] = tied
        counts[2, pair] = below
    return counts
