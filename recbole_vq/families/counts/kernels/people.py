"""The loops that count a user once for each item.

They read events in blocks. In a block, a user's events lie together. If it has one of a user's liked events with an
item, it has them all, oldest first. It has no dislikes.
"""

import numpy as np

from recbole_vq.corpus.links import BEFORE, ITEM, NONE, OLDER, USER
from recbole_vq.kernels.jit import kernel

PASSED_OVER, LATEST, RETURNED = range(3)
"""An event's mark. A user's latest liked event with an item stands for them all. It is `RETURNED` if another of them
was in another basket, and else `LATEST`. The others, and dislikes, are `PASSED_OVER`."""
EVERY_EVENT = np.zeros(0, dtype=np.uint8)
"""In place of the marks, where events are counted and not people."""

TimedEvents = tuple[np.ndarray, np.ndarray, np.ndarray]
"""A block of events, and their times and weights."""


@kernel(error_model="numpy")
def mark_latest(
    nodes: np.ndarray,
    baskets: np.ndarray,
    events: np.ndarray,
    marks: np.ndarray,
    counts: tuple[np.ndarray, np.ndarray, np.ndarray],
    latest: np.ndarray,
) -> None:
    """Mark a block of `events` anew, and keep `counts`, which are those of `People`, in step with the marks.

    `latest` [items] is scratch. It holds 1 + the number of the latest event with each item, of the user being read.
    """
    people, returned, items_of_user = counts
    for event in events[::-1]:
        item = nodes[event, ITEM]
        user = nodes[event, USER]
        people[item] -= marks[event] != PASSED_OVER
        items_of_user[user] -= marks[event] != PASSED_OVER
        returned[item] -= marks[event] == RETURNED
        marks[event] = PASSED_OVER
        standing = latest[item] - 1
        if standing == NONE or nodes[standing, USER] != user:
            latest[item] = event + 1
            marks[event] = LATEST
            people[item] += 1
            items_of_user[user] += 1
        elif marks[standing] == LATEST and (len(baskets) == 0 or baskets[event] != baskets[standing]):
            marks[standing] = RETURNED
            returned[item] += 1
    for event in events:
        latest[nodes[event, ITEM]] = 0


@kernel(error_model="numpy")
def liked_events_of(
    nodes: np.ndarray, weights: np.ndarray, last: np.ndarray, user_counts: np.ndarray, users: np.ndarray
) -> np.ndarray:
    """The numbers of these users' liked events, by user and then oldest first."""
    end = 0
    for user in users:
        end += user_counts[user]
    events = np.empty(end, np.int64)
    for place in range(len(users) - 1, -1, -1):
        event = last[users[place]]
        while event != NONE:
            if weights[event] >= 0:
                end -= 1
                events[end] = event
            event = nodes[event, BEFORE]
    return events


@kernel(error_model="numpy")
def liked_repeats(
    nodes: np.ndarray, weights: np.ndarray, chains: tuple[np.ndarray, ...], events: np.ndarray, wanted: np.ndarray
) -> np.ndarray:
    """A block of the liked events whose user and item are those of one of `events`, in which each user's lie together.

    A guest id can have millions of events. Its repeats are then found sooner among the events of the items.
    `wanted` [items] of bool is scratch.
    """
    last_of_user, user_counts, newest_of_item, item_counts = chains
    found = []
    start = 0
    while start < len(events):
        user = nodes[events[start], USER]
        stop = start
        steps = 0
        while stop < len(events) and nodes[events[stop], USER] == user:
            item = nodes[events[stop], ITEM]
            steps += item_counts[item] * (not wanted[item])
            wanted[item] = True
            stop += 1
        by_user = user_counts[user] <= steps
        event = last_of_user[user] if by_user else NONE
        while event != NONE:
            if wanted[nodes[event, ITEM]] and weights[event] >= 0:
                found.append(np.int64(event))
            event = nodes[event, BEFORE]
        for place in range(start, stop):
            item = nodes[events[place], ITEM]
            event = newest_of_item[item] if wanted[item] and not by_user else NONE
            wanted[item] = False
            while event != NONE:
                if nodes[event, USER] == user:
                    found.append(np.int64(event))
                event = nodes[event, OLDER]
        start = stop
    block = np.empty(len(found), np.int64)
    for place, number in enumerate(found):
        block[len(found) - 1 - place] = number
    return block


@kernel(error_model="numpy")
def events_after(nodes: np.ndarray, times: np.ndarray, lasts: np.ndarray, time: float) -> np.ndarray:
    """The events later than `time` of the users whose last are `lasts`."""
    events = []
    for event in lasts:
        while event != NONE and times[event] > time:
            events.append(np.int64(event))
            event = nodes[event, BEFORE]
    return np.array(events, dtype=np.int64)


@kernel(error_model="numpy")
def gains_of(
    nodes: np.ndarray, events: np.ndarray, times: np.ndarray, weights: np.ndarray, half_life: float, slots: np.ndarray
) -> np.ndarray:
    """What each event adds to a fading count in which a user stands for the strongest of their events with an item.

    A repeat only tops up what has faded of the earlier ones. `times` and `weights` are those of the block
    `events`. `slots` [items] is scratch.
    """
    gains = np.empty(len(events), np.float32)
    levels = np.empty(len(events), np.float64)
    first_of_user = 0
    for place in range(len(events)):
        if nodes[events[place], USER] != nodes[events[first_of_user], USER]:
            first_of_user = place
        item = nodes[events[place], ITEM]
        earlier = slots[item] - 1
        left = 0.0
        if earlier >= first_of_user:
            left = levels[earlier] * np.exp2((times[earlier] - times[place]) / half_life)
        levels[place] = max(left, weights[place])
        gains[place] = levels[place] - left
        slots[item] = place + 1
    for event in events:
        slots[nodes[event, ITEM]] = 0
    return gains


@kernel(error_model="numpy")
def changes_between(
    nodes: np.ndarray, old: TimedEvents, new: TimedEvents, half_life: float, slots: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Items, times and gains that take a fading count from the block `old` to `new`, which has its events and more.

    A new event can change what its user's others add, as by coming before them or enlarging their basket.
    """
    old_events, old_times, old_weights = old
    events, times, weights = new
    old_gains = gains_of(nodes, old_events, old_times, old_weights, half_life, slots)
    gains = gains_of(nodes, events, times, weights, half_life, slots)
    room = len(old_events) + len(events)
    items = np.empty(room, np.int32)
    moments = np.empty(room, np.float64)
    changes = np.empty(room, np.float32)
    size = 0
    passed = 0
    for place, event in enumerate(events):
        is_old = passed < len(old_events) and old_events[passed] == event
        if not is_old or old_gains[passed] != gains[place] or old_times[passed] != times[place]:
            items[size] = nodes[event, ITEM]
            moments[size] = times[place]
            changes[size] = gains[place]
            size += 1
            if is_old:
                items[size] = nodes[event, ITEM]
                moments[size] = old_times[passed]
                changes[size] = -old_gains[passed]
                size += 1
        passed += is_old
    return items[:size], moments[:size], changes[:size]
