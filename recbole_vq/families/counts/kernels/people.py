"""The loops that count a user once for each item."""

import numpy as np

from recbole_vq.corpus.links import BEFORE, ITEM, NONE, USER
from recbole_vq.kernels.jit import kernel

PASSED_OVER, LATEST, RETURNED = range(3)
"""An event's mark. A user's latest liked event with an item stands for them all. It is `RETURNED` if another of them
was in another basket, and else `LATEST`. The others, and dislikes, are `PASSED_OVER`."""
EVERY_EVENT = np.zeros(0, dtype=np.uint8)
"""In place of the marks, where events are counted and not people."""


@kernel(error_model="numpy")
def mark_latest(
    log: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    users: np.ndarray,
    marks: np.ndarray,
    counts: tuple[np.ndarray, np.ndarray, np.ndarray],
    latest: np.ndarray,
) -> None:
    """Mark these users' events anew, and keep `counts`, which are those of `People`, in step with the marks.

    `latest` [items] is scratch. While a user is read, it holds 1 + the number of their latest event with each item.
    """
    nodes, baskets, weights, last = log
    people, returned, items_of_user = counts
    for user in users:
        event = last[user]
        while event != NONE:
            item = nodes[event, ITEM]
            people[item] -= marks[event] != PASSED_OVER
            returned[item] -= marks[event] == RETURNED
            marks[event] = PASSED_OVER
            if weights[event] >= 0:
                standing = latest[item] - 1
                if standing == NONE:
                    latest[item] = event + 1
                    marks[event] = LATEST
                elif len(baskets) == 0 or baskets[event] != baskets[standing]:
                    marks[standing] = RETURNED
            event = nodes[event, BEFORE]
        items_of_user[user] = 0
        event = last[user]
        while event != NONE:
            item = nodes[event, ITEM]
            people[item] += marks[event] != PASSED_OVER
            returned[item] += marks[event] == RETURNED
            items_of_user[user] += marks[event] != PASSED_OVER
            latest[item] = 0
            event = nodes[event, BEFORE]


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
def gains_of(
    nodes: np.ndarray, events: np.ndarray, times: np.ndarray, weights: np.ndarray, half_life: float, slots: np.ndarray
) -> np.ndarray:
    """What each event adds to a fading count in which a user stands for the strongest of their events with an item.

    A repeat only tops up what has faded of the earlier ones. `events` are whole histories, as `liked_events_of` gives
    them, and `times` and `weights` are theirs. `slots` [items] is scratch.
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
