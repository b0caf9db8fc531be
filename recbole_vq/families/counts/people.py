"""Counting by people: however often a user had an item, one event stands for them all, and its weight has a limit.

So no robot, guest id or wholesale order moves other users' lists by more than one person would.
"""

from collections.abc import Iterator

import numpy as np

from recbole_vq.corpus.links import USER
from recbole_vq.families.counts.kernels.people import liked_events_of, liked_repeats, mark_latest
from recbole_vq.store.log import EventLog, padded

_EVENTS_PER_BLOCK = 2**20
_SAMPLED_EVENTS = 2**18
_FEWEST_PEOPLE = 3
"""It takes this many for no one of them to decide a median."""


class People:
    """A view of a log: who had each item. Only what new events bear on is read again.

    Attributes:
        marks: uint8 for each event, and for the log's spare rows. `kernels/people.py` has their meaning.
        of_item: [items]: how many users had each.
        returned: [items]: how many of those had it in more than one basket.
        items_of_user: [users]: how many different items each had.
    """

    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._counted = 0
        self.marks = np.zeros(0, dtype=np.uint8)
        self.of_item = np.zeros(0, dtype=np.int32)
        self.returned = np.zeros(0, dtype=np.int32)
        self.items_of_user = np.zeros(0, dtype=np.int32)
        self._latest = np.zeros(0, dtype=np.int32)

    def catch_up(self) -> None:
        log = self._log
        items = len(log.item_counts)
        self.of_item = padded(self.of_item, items, 0)
        self.returned = padded(self.returned, items, 0)
        self.items_of_user = padded(self.items_of_user, len(log.user_counts), 0)
        if self._counted == len(log):
            return
        self.marks = padded(self.marks, log.capacity, 0)
        self._latest = padded(self._latest, items, 0)
        counts = self.of_item, self.returned, self.items_of_user
        blocks = repeats_of(log, np.arange(self._counted, len(log))) if self._counted else all_histories(log)
        for events in blocks:
            mark_latest(log.nodes, log.baskets, events, self.marks, counts, self._latest)
        self._counted = len(log)


def people_in(log: EventLog) -> People:
    people = log.view(People)
    people.catch_up()
    return people


def share_of_repeats(log: EventLog) -> float:
    """Of the events that count for an item: those whose user had it before."""
    events = int(log.item_counts.sum())
    return (events - int(people_in(log).of_item.sum())) / max(events, 1)


def popularity(log: EventLog, *, by_people: bool) -> np.ndarray:
    """int32 [items]: each item's users, or else its events."""
    return people_in(log).of_item if by_people else log.item_counts


def users_since(log: EventLog, start: int) -> np.ndarray:
    """int32: those with an event numbered `start` or higher. For 0, every user."""
    if not start:
        return np.arange(len(log.last_of_user), dtype=np.int32)
    return np.unique(log.nodes[start:, USER])


def histories_of(log: EventLog, users: np.ndarray) -> Iterator[np.ndarray]:
    """The numbers of these users' liked events, by user and then oldest first, in blocks of whole histories."""
    ends = log.user_counts[users].cumsum()
    first = 0
    while first < len(users):
        stop = int(ends.searchsorted(ends[first] + _EVENTS_PER_BLOCK, side="right"))
        yield liked_events_of(log.nodes, log.weights, log.last_of_user, log.user_counts, users[first:stop])
        first = stop


def all_histories(log: EventLog) -> Iterator[np.ndarray]:
    return histories_of(log, users_since(log, 0))


def repeats_of(log: EventLog, events: np.ndarray) -> Iterator[np.ndarray]:
    """Blocks that hold every liked event whose user and item are those of one of `events`."""
    by_user = events[log.nodes[events, USER].argsort()]
    chains = log.last_of_user, log.user_counts, log.newest_of_item, log.item_counts
    yield liked_repeats(log.nodes, log.weights, chains, by_user, log.view(_Wanted).items())


class _Wanted:
    """A view of a log: scratch for `liked_repeats`."""

    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._items = np.zeros(0, dtype=bool)

    def items(self) -> np.ndarray:
        self._items = padded(self._items, len(self._log.item_counts), False)
        return self._items


class WeightLimits:
    """A view of a log: the most that an event of each kind weighs in other users' lists.

    That is the kind's usual weight: the median over its users, each of whom has one vote. So a purchase still outweighs
    a view, but an order of a thousand is one order. A kind that too few have used gets the highest limit of the others.
    """

    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._read = -1
        self._limits = np.ones(1, dtype=np.float32)

    def by_kind(self) -> np.ndarray:
        """float32. The last holds for all further kinds. It is the same object for as long as they are the same."""
        # The log's length is rounded down to five binary digits. So the limits are found again only once it has grown
        # by a few per cent, and yet do not depend on how its events arrived.
        size = rounded_down(len(self._log), digits=5)
        if size != self._read:
            limits = self._among_first(size)
            if not np.array_equal(limits, self._limits):
                self._limits = limits
            self._read = size
        return self._limits

    def _among_first(self, size: int) -> np.ndarray:
        log = self._log
        if not log.weighted:
            return self._limits
        events = np.arange(size)
        if size > _SAMPLED_EVENTS:
            events = np.random.default_rng(0).integers(size, size=_SAMPLED_EVENTS)
        events = events[log.weights[events] > 0]
        kinds = log.kinds_of(events)
        limits = np.zeros(kinds.max(initial=0) + 2, dtype=np.float32)
        for kind in np.unique(kinds):
            own = events[kinds == kind]
            votes = _medians(log.nodes[own, USER], log.weights[own])
            if len(votes) >= _FEWEST_PEOPLE:
                limits[kind] = np.sort(votes)[(len(votes) - 1) // 2]
        limits[limits == 0] = limits.max() or 1
        return limits


def rounded_down(count: int, *, digits: int) -> int:
    """`count` with only its leading binary `digits`."""
    spare_digits = max(count.bit_length() - digits, 0)
    return count >> spare_digits << spare_digits


def limited_weights(log: EventLog, events: np.ndarray) -> np.ndarray:
    """float32: the weights of these liked events, each within the limit of its kind."""
    if not log.weighted:
        return np.ones(len(events), dtype=np.float32)
    limits = log.view(WeightLimits).by_kind()
    return np.minimum(log.weights[events], limits.take(log.kinds_of(events), mode="clip"))


def _medians(users: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each user's median weight. Of two middle ones, the lower."""
    order = np.lexsort((weights, users))
    _, starts, sizes = np.unique(users[order], return_index=True, return_counts=True)
    return weights[order[starts + (sizes - 1) // 2]]
