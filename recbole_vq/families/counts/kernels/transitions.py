"""PCTM's term: how often other items came soon after a history's items, the sources, counted by walking the log.

Only the newest events of a source are walked, and its counts are scaled up for the rest. By people, only the marked
events count, on both sides. Nothing can then follow itself, so a user who came back to a source counts for that too.
"""

import numpy as np
from numba.extending import register_jitable

from recbole_vq.corpus.links import AFTER, BEFORE, FIELDS, ITEM, NONE
from recbole_vq.families.counts.kernels.people import PASSED_OVER, RETURNED
from recbole_vq.families.counts.kernels.postings import EVENT
from recbole_vq.families.counts.kernels.sparse_counts import SparseCounts, add, drained
from recbole_vq.kernels.ahead import ask_for_range
from recbole_vq.kernels.jit import kernel

_AHEAD = 3
"""The events around the one this many walks later are prefetched."""
_ONE = np.float32(1)


@kernel(error_model="numpy")
def transitions(
    log: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    newest: tuple[np.ndarray, np.ndarray],
    sources: np.ndarray,
    limit: int,
    shares: np.ndarray,
    lag_weights: np.ndarray,
    sums: np.ndarray,
    follows: np.ndarray,
) -> SparseCounts:
    """By item: log(1 + its events after a source, weighted by lag), summed over the sources by their `shares`.

    `newest` comes from `postings.newest_of`. `lag_weights` begins with that of the next event. `sums` and `follows`
    are scratch.
    """
    nodes, weights, item_counts, marks = log
    entries, firsts = newest
    met = np.empty(len(sums) + 1, np.int64)
    followers = np.empty(len(sums) + 1, np.int64)
    size = 0
    for place in range(len(sources)):
        walked = min(item_counts[sources[place]], limit)
        count = 0
        for entry in range(firsts[place], firsts[place] + walked):
            later = np.int64(entries[min(entry + _AHEAD, firsts[place] + walked - 1), EVENT])
            ask_for_range(nodes, FIELDS * later, FIELDS * (later + 10))
            ask_for_range(weights, later, later + 10)
            event = entries[entry, EVENT]
            if len(marks) and marks[event] == RETURNED:
                since = _lag_of_return(nodes, weights, event, len(lag_weights))
                if since:
                    count = add(follows, followers, count, sources[place], lag_weights[since - 1])
            other = nodes[event, AFTER]
            lag = 0
            while other != NONE and lag < len(lag_weights):
                at = np.uint32(other)
                if weights[at] >= 0:
                    if len(marks) == 0 or marks[at] != PASSED_OVER:
                        count = add(follows, followers, count, nodes[at, ITEM], lag_weights[lag])
                    lag += 1
                other = nodes[at, AFTER]
        scale = np.float32(item_counts[sources[place]] / max(walked, 1))
        size = add_transitions(sums, met, size, follows, followers[:count], scale, shares[place])
    return drained(sums, met, size)


@register_jitable
def _lag_of_return(nodes: np.ndarray, weights: np.ndarray, event: int, reach: int) -> int:
    """How many liked events ago its user last had the item of `event`. 0 if that is beyond `reach`."""
    other = nodes[event, BEFORE]
    lag = 0
    while other != NONE and lag < reach:
        if weights[other] >= 0:
            lag += 1
            if nodes[other, ITEM] == nodes[event, ITEM]:
                return lag
        other = nodes[other, BEFORE]
    return 0


@register_jitable
def add_transitions(
    sums: np.ndarray,
    met: np.ndarray,
    size: int,
    follows: np.ndarray,
    followers: np.ndarray,
    scale: np.float32,
    share: np.float32,
) -> int:
    """Add one source's terms to `sums`, as `sparse_counts.add` does, and clear its counts `follows`."""
    for at in range(len(followers)):
        item = followers[at]
        size = add(sums, met, size, item, share * np.log(_ONE + scale * follows[np.uint64(item)]))
        follows[np.uint64(item)] = 0
    return size
