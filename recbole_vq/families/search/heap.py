"""The best k items met so far in a scan, as a binary heap with the worst at its root.

An entry is a score and a tag. The tag holds the item's priority above its number, so it also settles ties.
"""

import numpy as np
from numpy.typing import DTypeLike

from recbole_vq.kernels.jit import kernel

ITEM_BITS = 32
NO_TAG = np.iinfo(np.int64).max


def empty_heaps(count: int, k: int, dtype: DTypeLike = np.float32) -> tuple[np.ndarray, np.ndarray]:
    """Scores and tags [count, k], filled with entries that any item beats."""
    return np.full((count, k), -np.inf, dtype=dtype), np.full((count, k), NO_TAG)


def best_first(scores: np.ndarray, tags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The heaps' items and scores. A place that no item took names the first, with a score of -inf."""
    order = np.arange(len(scores))[:, None], np.lexsort((tags, -scores))
    tags = tags[order]
    return np.where(tags == NO_TAG, 0, tags & (2**ITEM_BITS - 1)), scores[order]


@kernel
def offer(scores: np.ndarray, tags: np.ndarray, score: np.float32, item: int, priority: int) -> None:
    """Put the item in place of the heap's worst, if it is better."""
    tag = (np.int64(priority) << ITEM_BITS) | item
    if not _worse(scores[0], tags[0], score, tag):
        return
    at = 0
    while 2 * at + 1 < len(scores):
        child = 2 * at + 1
        if child + 1 < len(scores) and _worse(scores[child + 1], tags[child + 1], scores[child], tags[child]):
            child += 1
        if not _worse(scores[child], tags[child], score, tag):
            break
        scores[at], tags[at] = scores[child], tags[child]
        at = child
    scores[at] = score
    tags[at] = tag


@kernel
def _worse(score: np.float32, tag: np.int64, other_score: np.float32, other_tag: np.int64) -> np.bool_:
    return (score < other_score) | ((score == other_score) & (tag > other_tag))
