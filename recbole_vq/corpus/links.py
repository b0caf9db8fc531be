"""The two chains through a log's events: each user's in order, and each item's from the newest back.

`nodes` is int32 [events, FIELDS], so that a walk reads one cache line an event. `NONE` ends a chain.
"""

import numpy as np
from numba.extending import register_jitable

from recbole_vq.kernels.jit import kernel

ITEM, USER, BEFORE, AFTER, OLDER = range(5)
"""`BEFORE` and `AFTER` are the user's neighbouring events, and `OLDER` the item's preceding one."""
FIELDS = 5
NONE = -1


def in_chain_order(keys: np.ndarray, times: np.ndarray, events: np.ndarray) -> np.ndarray:
    """int32: `events` by their `keys`, then by their `times`, and then as they come."""
    # NumPy sorts values many times faster than it finds their order.
    events = events.astype(np.int32, copy=False)
    packed = _packed(keys, events)
    packed.sort()
    return _unpacked_by_time(packed, times, events)


@kernel
def _packed(keys: np.ndarray, events: np.ndarray) -> np.ndarray:
    packed = np.empty(len(events), dtype=np.int64)
    for place, event in enumerate(events):
        packed[place] = np.int64(keys[event]) << 32 | place
    return packed


@kernel
def _unpacked_by_time(packed: np.ndarray, times: np.ndarray, events: np.ndarray) -> np.ndarray:
    order = np.empty(len(packed), dtype=np.int32)
    start = 0
    for place, pair in enumerate(packed):
        order[place] = events[pair & 0xFFFFFFFF]
    for stop in range(1, len(packed) + 1):
        if stop == len(packed) or packed[stop] >> 32 != packed[start] >> 32:
            _sort_by_time(order[start:stop], times)
            start = stop
    return order


@register_jitable
def _sort_by_time(events: np.ndarray, times: np.ndarray) -> None:
    """A stable merge sort in place. numba's own takes seconds to compile, and most events come in order anyway."""
    is_sorted = True
    for place in range(1, len(events)):
        is_sorted &= times[events[place - 1]] <= times[events[place]]
    if is_sorted:
        return
    spare = np.empty(len(events), np.int32)
    width = 1
    while width < len(events):
        for start in range(0, len(events), 2 * width):
            middle = min(start + width, len(events))
            stop = min(middle + width, len(events))
            left = start
            right = middle
            for place in range(start, stop):
                if right == stop or (left < middle and times[events[left]] <= times[events[right]]):
                    spare[place] = events[left]
                    left += 1
                else:
                    spare[place] = events[right]
                    right += 1
        for place in range(len(events)):
            events[place] = spare[place]
        width *= 2


@kernel
def link_to_users(nodes: np.ndarray, times: np.ndarray, last: np.ndarray, events: np.ndarray) -> None:
    """Put each of `events` after the user's latest event that is no later. `last` [users] ends each chain."""
    for event in events:
        user = nodes[event, USER]
        before = last[user]
        after = NONE
        while before != NONE and times[before] > times[event]:
            after = before
            before = nodes[before, BEFORE]
        nodes[event, BEFORE] = before
        nodes[event, AFTER] = after
        if before != NONE:
            nodes[before, AFTER] = event
        if after != NONE:
            nodes[after, BEFORE] = event
        else:
            last[user] = event


@kernel
def link_to_items(nodes: np.ndarray, times: np.ndarray, newest: np.ndarray, events: np.ndarray) -> None:
    """Put each of `events` in its item's chain, which is ordered by time and then user, however events arrive."""
    for event in events:
        item = nodes[event, ITEM]
        place = times[event], nodes[event, USER]
        older = newest[item]
        newer = NONE
        while older != NONE and (times[older], nodes[older, USER]) > place:
            newer = older
            older = nodes[older, OLDER]
        nodes[event, OLDER] = older
        if newer != NONE:
            nodes[newer, OLDER] = event
        else:
            newest[item] = event


@kernel
def count_liked(nodes: np.ndarray, weights: np.ndarray, user_counts: np.ndarray, item_counts: np.ndarray) -> None:
    for event in range(len(nodes)):
        if weights[event] >= 0:
            user_counts[nodes[event, USER]] += 1
            item_counts[nodes[event, ITEM]] += 1


@kernel
def events_up_to(nodes: np.ndarray, last: int) -> np.ndarray:
    """A user's events, oldest first, given the last."""
    count = 0
    event = last
    while event != NONE:
        count = count + 1
        event = nodes[event, BEFORE]
    events = np.empty(count, dtype=np.int64)
    event = last
    for place in range(count - 1, -1, -1):
        events[place] = event
        event = nodes[event, BEFORE]
    return events
