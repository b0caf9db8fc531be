"""Events in memory, by user and by item. Counts are read from here when a list is made, so they are always current."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from recbole_vq.kernels.links import FIELDS, ITEM, NONE, USER, events_up_to, link_to_items, link_to_users, newest_events
from recbole_vq.schema.events import Events

View = TypeVar("View")

_TYPES = {"times": np.float64, "baskets": np.int64, "kinds": np.int16, "weights": np.float32}


class EventLog:
    """Only grows, at a cost that follows the new events. Nothing may read it while it does.

    An event keeps its number for good. A user's events are ordered by time, and else as they came. A dislike is in its
    user's history, and in no item's chain or count. Where the log lacks them, `times` are 0 and `weights` 1.
    """

    def __init__(self, events: Events, users: int, items: int) -> None:
        self.timed = events.times is not None
        self.kind_names = events.kind_names
        self.latest = -np.inf
        """The latest time of any event."""
        self._views: dict[Hashable, Any] = {}
        self._given = tuple(name for name in _TYPES if name in events.columns())
        self._size = 0
        self._nodes = np.empty((0, FIELDS), dtype=np.int32)
        self._columns = {name: np.empty(0, _TYPES[name]) for name in {*self._given, "times", "weights"}}
        self.last_of_user = np.empty(0, dtype=np.int32)
        self.user_counts = np.empty(0, dtype=np.int32)
        self.newest_of_item = np.empty(0, dtype=np.int32)
        self.item_counts = np.empty(0, dtype=np.int32)
        self.grow(users, items)
        self.append(events)

    def __len__(self) -> int:
        return self._size

    @property
    def capacity(self) -> int:
        """The events that fit before the arrays are copied to larger ones."""
        return len(self._nodes)

    @property
    def nodes(self) -> np.ndarray:
        return self._nodes[: self._size]

    @property
    def times(self) -> np.ndarray:
        return self._columns["times"][: self._size]

    @property
    def weights(self) -> np.ndarray:
        return self._columns["weights"][: self._size]

    @property
    def baskets(self) -> np.ndarray:
        """Equal for one user's events that happened together. Empty if the log cannot tell."""
        if "baskets" in self._given:
            return self._columns["baskets"][: self._size]
        return self.times.view(np.int64)[: self._size if self.timed else 0]

    def grow(self, users: int, items: int) -> None:
        """Make room for this many users and items in all."""
        self.last_of_user = padded(self.last_of_user, users, NONE)
        self.user_counts = padded(self.user_counts, users, 0)
        self.newest_of_item = padded(self.newest_of_item, items, NONE)
        self.item_counts = padded(self.item_counts, items, 0)

    def append(self, events: Events) -> None:
        """`events` must have the log's own columns, and users and items that it has room for."""
        start, stop = self._size, self._size + len(events)
        if stop > len(self._nodes):
            # The spare rows take no memory until they are written, and spare the first live event a copy of the log.
            capacity = stop + stop // 4
            self._nodes = _with_room(self.nodes, capacity)
            self._columns = {name: _with_room(column[:start], capacity) for name, column in self._columns.items()}
        self._nodes[start:stop] = NONE
        self._nodes[start:stop, USER], self._nodes[start:stop, ITEM] = events.users, events.items
        for name, column in self._columns.items():
            column[start:stop] = getattr(events, name) if name in self._given else name == "weights"
        self._size = stop
        self.kind_names = max(self.kind_names, events.kind_names, key=len)

        times = self.times[start:]
        self.latest = float(times.max(initial=self.latest))
        in_order = start + np.lexsort((events.users, times))
        liked = in_order[self.weights[in_order] >= 0]
        link_to_users(self.nodes, self.times, self.last_of_user, in_order)
        link_to_items(self.nodes, self.times, self.newest_of_item, liked)
        np.add.at(self.user_counts, self.nodes[liked, USER], np.int32(1))
        np.add.at(self.item_counts, self.nodes[liked, ITEM], np.int32(1))

    def view(self, kind: Callable[..., View], *arguments: Hashable) -> View:
        """`kind(self, *arguments)`, made once: what is derived from the log outlives the scorers that use it."""
        if (kind, arguments) not in self._views:
            self._views[kind, arguments] = kind(self, *arguments)
        return self._views[kind, arguments]

    def numbers_of(self, user: int) -> np.ndarray:
        """The numbers of a user's events, oldest first."""
        return events_up_to(self._nodes, int(self.last_of_user[user]))

    def newest_events(self, items: np.ndarray, limits: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of each item's newest events, at most `limits`, end to end; and where each item's begin."""
        counts = np.minimum(self.item_counts[items].astype(np.int64), limits)
        return newest_events(self._nodes, self.newest_of_item[items], counts)

    def history(self, user: int) -> Events:
        return self.events(self.numbers_of(user))

    def events(self, numbers: np.ndarray | slice = slice(None)) -> Events:
        """The events of these numbers; by default all, as they came."""
        columns: dict = {name: self._columns[name][: self._size][numbers] for name in self._given}
        bare = Events(self.nodes[numbers, USER], self.nodes[numbers, ITEM], kind_names=self.kind_names)
        return replace(bare, **columns)


def _with_room(array: np.ndarray, rows: int) -> np.ndarray:
    larger = np.empty((rows, *array.shape[1:]), dtype=array.dtype)
    larger[: len(array)] = array
    return larger


def padded(array: np.ndarray, rows: int, fill: float) -> np.ndarray:
    """`array` with at least `rows` rows."""
    if rows <= len(array):
        return array
    return np.concatenate([array, np.full((rows - len(array), *array.shape[1:]), fill, dtype=array.dtype)])
