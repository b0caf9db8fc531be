"""Where items stand in a matrix of scores, ties included."""

from collections.abc import Sequence

import numba
import numpy as np

from recbole_vq.errors import RecboleVQError

UNRANKED = 2**40
"""The `above` of an item that is no candidate: beyond any cut-off."""


def tie_counts(scores: np.ndarray, rows: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each (row, item): how many of the row's scores are higher, and how many are equal, its own included.

    A score of -inf marks an item that is no candidate.
    """
    above, tied, below = _compare(np.ascontiguousarray(scores), rows, items)
    if (above + tied + below != scores.shape[1]).any():
        raise RecboleVQError("The model gave a NaN score, so its training diverged. Lower --learning_rate.")
    return np.where(np.isneginf(scores[rows, items]), UNRANKED, above), tied


def tie_order(items: int, seed: int) -> np.ndarray:
    """[items]: a seeded priority. Ids follow first appearance, so breaking ties by id would favour popular items."""
    return np.random.default_rng(seed).permutation(items)


def top_k(scores: np.ndarray, k: int, priority: np.ndarray) -> np.ndarray:
    """The columns of one row's k best scores, best first; among equals, the lowest `priority` first."""
    k = min(k, len(scores))
    contenders = np.flatnonzero(scores >= np.partition(scores, -k)[-k])
    return contenders[np.lexsort((priority[contenders], -scores[contenders]))[:k]]


def top_allowed(
    scores: np.ndarray, k: int, allowed: np.ndarray, hidden: Sequence[np.ndarray], priority: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Items and scores [rows, k]: `top_k` of each row, in which items not `allowed` or `hidden` score -inf."""
    masked = np.where(allowed, scores, np.float32(-np.inf))
    for row, items in enumerate(hidden):
        masked[row, items] = -np.inf
    best = np.stack([top_k(row, k, priority) for row in masked])
    return best, np.take_along_axis(masked, best, axis=1)


@numba.njit(cache=True, nogil=True)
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
        counts[0, pair], counts[1, pair], counts[2, pair] = above, tied, below
    return counts
