"""How often other items came near a history's items, the sources, counted by walking the log.

Only the newest events of a source are walked, and its counts are scaled up for the rest. `newest` is the entries of
`kernels/postings.py`, and where each source's begin.
"""

import numpy as np
from numba.extending import register_jitable

from recbole_vq.kernels.ahead import ask_for_range
from recbole_vq.kernels.jit import kernel
from recbole_vq.kernels.links import AFTER, BEFORE, FIELDS, ITEM, NONE
from recbole_vq.kernels.postings import BY, EVENT
from recbole_vq.kernels.tallies import Tally, add, drained, mark, unmark

CHANNELS = ("follows", "precedes", "beside", "shared", "next", "transition")
"""After and before a source, by lag; in its basket; in one history with it; straight after it; and log(1 + follows)."""
FOLLOWS, PRECEDES, BESIDE, SHARED, NEXT, TRANSITION = range(len(CHANNELS))
_CHANNELS = len(CHANNELS)
_SHARED_STRENGTH = np.float32(0.1)
_AHEAD = 3
_ONE = np.float32(1)

Steps = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""Where each source's steps begin, and its scale. Then for each step: the item, its lag, which is negative before the
source, 1/√(its user's number of events), and whether it shares the source's basket."""


@register_jitable
def walk_around(
    log: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    newest: tuple[np.ndarray, np.ndarray],
    sources: np.ndarray,
    limits: np.ndarray,
    reach: int,
    skipped_user: int,
) -> Steps:
    """The `reach` liked events after and before each of the sources' newest, of which each has its own limit."""
    (nodes, baskets, weights, user_counts, item_counts), (entries, firsts) = log, newest
    edges = np.zeros(len(sources) + 1, np.int64)
    for place in range(len(sources)):
        edges[place + 1] = edges[place] + min(item_counts[sources[place]], limits[place])
    events, users, room = np.empty(edges[-1], np.int64), np.empty(edges[-1], np.int64), 2 * reach * edges[-1]
    for place in range(len(sources)):
        for nth in range(edges[place], edges[place + 1]):
            entry = firsts[place] + nth - edges[place]
            events[nth], users[nth] = entries[entry, EVENT], entries[entry, BY]
    starts, scales = np.zeros(len(sources) + 1, np.int64), np.empty(len(sources), np.float32)
    items, lags = np.empty(room, np.uint32), np.empty(room, np.int8)
    closeness, beside = np.empty(room, np.float32), np.empty(room, np.bool_)
    size = 0
    for place in range(len(sources)):
        walked = edges[place + 1] - edges[place]
        for nth in range(edges[place], edges[place + 1]):
            # One user's events mostly lie together.
            soon = min(nth + _AHEAD, len(events) - 1)
            around = min(reach, user_counts[users[soon]] - 1)
            low, high = events[soon] - around, events[soon] + around + 1
            ask_for_range(nodes, FIELDS * low, FIELDS * high)
            ask_for_range(baskets, low, high)
            ask_for_range(weights, low, high)
            event, user = events[nth], users[nth]
            close = np.float32(1 / np.sqrt(user_counts[user]))
            for way in range(0 if user == skipped_user else 2):
                link, sign = (BEFORE, -1) if way else (AFTER, 1)
                other, lag = nodes[event, link], 0
                while other != NONE and lag < reach:
                    at, step = np.uint32(other), np.uint64(size)
                    if weights[at] >= 0:
                        lag, size = lag + 1, size + 1
                        items[step], lags[step], closeness[step] = nodes[at, ITEM], sign * lag, close
                        beside[step] = len(baskets) > 0 and baskets[at] == baskets[event]
                    other = nodes[at, np.uint64(link)]
        starts[place + 1], scales[place] = size, item_counts[sources[place]] / max(walked, 1)
    return starts, scales, items, lags, closeness, beside


@register_jitable
def pair_strengths(
    steps: Steps, shares: np.ndarray, lag_weights: np.ndarray, sums: np.ndarray, follows: np.ndarray
) -> Tally:
    """Of every item met: "transition" and a tenth of "shared", summed over the sources by their `shares`.

    `lag_weights` begins with a 0, for no lag. `follows` is scratch, as `sums` is.
    """
    starts, scales, items, lags, closeness, _ = steps
    room = min(starts[-1], len(sums)) + 1
    met, followers, size = np.empty(room, np.int64), np.empty(room, np.int64), 0
    for place in range(len(scales)):
        factor, count = _SHARED_STRENGTH * shares[place] * scales[place], 0
        for step in range(np.uint64(starts[place]), np.uint64(starts[place + 1])):
            size = add(sums, met, size, items[step], factor * closeness[step])
            count = add(follows, followers, count, items[step], lag_weights[np.uint8(max(lags[step], 0))])
        size = _add_transitions(sums, met, size, follows, followers[:count], scales[place], shares[place])
    return drained(sums, met, size)


@kernel(error_model="numpy")
def add_pair_counts(
    steps: Steps, shares: np.ndarray, lag_weights: np.ndarray, wanted: np.ndarray, slots: np.ndarray, out: np.ndarray
) -> None:
    """Add the counts of the distinct `wanted` to `out` [mixes, channel, wanted], by `shares` [mixes, sources]."""
    starts, scales, items, lags, closeness, beside = steps
    own, kept = np.zeros((_CHANNELS, len(wanted)), np.float32), np.empty(max(starts[-1], len(wanted)), np.uint32)
    mark(slots, wanted)
    for place in range(len(scales)):
        count, scale = 0, scales[place]
        for step in range(np.uint64(starts[place]), np.uint64(starts[place + 1])):
            kept[np.uint64(count)] = step
            count += slots[items[step]] != 0
        for at in range(count):
            step = kept[at]
            column, lag, close = np.uint32(slots[items[step]] - 1), lags[step], scale * closeness[step]
            own[np.uint8(lag < 0), column] += scale * lag_weights[np.uint8(abs(lag))]  # FOLLOWS or PRECEDES
            own[BESIDE, column] += close * np.float32(beside[step])
            own[SHARED, column] += close
            own[NEXT, column] += scale * np.float32(lag == 1)
        count = 0
        for at in range(len(wanted)):
            kept[np.uint64(count)] = at
            count += own[FOLLOWS, at] != 0
        for at in range(count):
            own[TRANSITION, kept[at]] = np.log(_ONE + own[FOLLOWS, kept[at]])
        _mix_in(own, shares, place, out)
    unmark(slots, wanted)


@kernel(error_model="numpy")
def transitions(
    log: tuple[np.ndarray, np.ndarray, np.ndarray],
    newest: tuple[np.ndarray, np.ndarray],
    sources: np.ndarray,
    limit: int,
    shares: np.ndarray,
    lag_weights: np.ndarray,
    sums: np.ndarray,
    follows: np.ndarray,
) -> Tally:
    """The channel "transition" alone, for walks too long to keep. `lag_weights` begins with that of the next event."""
    (nodes, weights, item_counts), (entries, firsts) = log, newest
    met, followers, size = np.empty(len(sums) + 1, np.int64), np.empty(len(sums) + 1, np.int64), 0
    for place in range(len(sources)):
        walked, count = min(item_counts[sources[place]], limit), 0
        for entry in range(firsts[place], firsts[place] + walked):
            later = np.int64(entries[min(entry + _AHEAD, firsts[place] + walked - 1), EVENT])
            ask_for_range(nodes, FIELDS * later, FIELDS * (later + 10))
            ask_for_range(weights, later, later + 10)
            other, lag = nodes[entries[entry, EVENT], AFTER], 0
            while other != NONE and lag < len(lag_weights):
                at = np.uint32(other)
                if weights[at] >= 0:
                    count = add(follows, followers, count, nodes[at, ITEM], lag_weights[lag])
                    lag += 1
                other = nodes[at, AFTER]
        scale = np.float32(item_counts[sources[place]] / max(walked, 1))
        size = _add_transitions(sums, met, size, follows, followers[:count], scale, shares[place])
    return drained(sums, met, size)


@register_jitable
def _add_transitions(
    sums: np.ndarray,
    met: np.ndarray,
    size: int,
    follows: np.ndarray,
    followers: np.ndarray,
    scale: np.float32,
    share: np.float32,
) -> int:
    """One source's, from its counts `follows`, which are cleared."""
    for at in range(len(followers)):
        item = followers[at]
        size = add(sums, met, size, item, share * np.log(_ONE + scale * follows[np.uint64(item)]))
        follows[np.uint64(item)] = 0
    return size


@register_jitable
def _mix_in(own: np.ndarray, shares: np.ndarray, source: int, out: np.ndarray) -> None:
    """Add one source's counts to those of each mix, and clear them."""
    for channel in range(len(own)):
        for mix in range(len(shares)):
            share = shares[mix, source]
            for column in range(own.shape[1] if share else 0):
                out[mix, channel, column] += share * own[channel, column]
        for column in range(own.shape[1]):
            own[channel, column] = 0
