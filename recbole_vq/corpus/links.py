"""The two chains through a log's events: each user's in order, and each item's from the newest back.

`nodes` is int32 [events, FIELDS], so that a walk reads one cache line an event. `NONE` ends a chain.
"""

import numpy as np

from recbole_vq.kernels.jit import kernel

ITEM, USER, BEFORE, AFTER, OLDER = range(5)
"""`BEFORE` and `AFTER` are the user's neighbouring events, and `OLDER` the item's preceding one."""
FIELDS = 5
NONE = -1


def in_chain_order(keys: np.ndarray, times: np.ndarray, events: np.ndarray) -> np.ndarray:
    """int32: `events` by their `keys`, then by their `times`, and then as they come."""
    # NumPy sorts values many times faster than it finds their order.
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
            own = order[start:stop]
            if len(own) > 1:
                own[:] = own[np.argsort(times[own], kind="mergesort")]
            start = stop
    return order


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
