"""Events in memory, by user and by item. Counts are read from here when a list is made, so they are always current."""

import copy
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np

from recbole_vq.corpus import links
from recbole_vq.corpus.events import Events
from recbole_vq.corpus.links import FIELDS, ITEM, NONE, USER

View = TypeVar("View")

COLUMN_TYPES = {"times": np.float64, "baskets": np.int64, "kinds": np.int16, "weights": np.float32}
HEADS = ("last_of_user", "newest_of_item", "user_counts", "item_counts")


@dataclass(frozen=True)
class LinkedEvents(Events):
    """Events that bring the `arrays` of their log. A log writes to its links, so only the first to come gets them."""

    unclaimed: list[dict[str, np.ndarray]] = field(init=False, default_factory=list)

    @classmethod
    def of(cls, arrays: dict[str, np.ndarray], size: int, given: tuple[str, ...], kind_names: tuple[str, ...]) -> Self:
        nodes, columns = arrays["nodes"], {name: arrays[name][:size] for name in given}
        events = cls(nodes[:size, USER], nodes[:size, ITEM], **columns, kind_names=kind_names)
        events.unclaimed.append(arrays)
        return events


class EventLog:
    """Only grows, at a cost that follows the new events. Nothing may read it while it does.

    An event keeps its number for good. A user's events are ordered by time, and else as they came. A dislike is in its
    user's history, and in no item's chain or count. Where the log lacks them, `times` are 0 and `weights` 1.
    """

    def __init__(self, events: Events, users: int, items: int) -> None:
        self.timed = events.times is not None
        self.weighted = events.weights is not None
        self.kind_names = events.kind_names
        self.latest = -np.inf
        """The latest time of any event."""
        self._views: dict[Hashable, Any] = {}
        self._given = tuple(name for name in COLUMN_TYPES if name in events.columns())
        self._size = 0
        self._nodes = np.empty((0, FIELDS), dtype=np.int32)
        self._columns = {name: np.empty(0, COLUMN_TYPES[name]) for name in {*self._given, "times", "weights"}}
        self.last_of_user = np.empty(0, dtype=np.int32)
        self.user_counts = np.empty(0, dtype=np.int32)
        self.newest_of_item = np.empty(0, dtype=np.int32)
        self.item_counts = np.empty(0, dtype=np.int32)
        if isinstance(events, LinkedEvents) and events.unclaimed:
            self._take_over(events.unclaimed.pop(), len(events))
        self.grow(users, items)
        if not self._size:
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

    def kinds_of(self, numbers: np.ndarray) -> np.ndarray:
        """The kinds of these events. Where the log has none, all are of kind 0."""
        if "kinds" in self._given:
            return self._columns["kinds"][numbers]
        return np.zeros(len(numbers), dtype=COLUMN_TYPES["kinds"])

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

        nodes, times = self.nodes, self.times
        self.latest = float(times[start:].max(initial=self.latest))
        order = links.in_chain_order(nodes[:, USER], times, np.arange(start, stop, dtype=np.int32))
        links.link_to_users(nodes, times, self.last_of_user, order)
        order = links.in_chain_order(nodes[:, ITEM], times, order[self.weights[order] >= 0])
        links.link_to_items(nodes, times, self.newest_of_item, order)
        links.count_liked(nodes[start:], self.weights[start:], self.user_counts, self.item_counts)

    def arrays(self) -> dict[str, np.ndarray]:
        """All that the log holds, spare rows included."""
        columns = {name: self._columns[name] for name in sorted(self._columns)}
        return {"nodes": self._nodes, **columns, **{name: getattr(self, name) for name in HEADS}}

    def handed_over(self) -> LinkedEvents:
        """All events, for a log that need not link them again. This one must not be used afterwards."""
        return LinkedEvents.of(self.arrays(), self._size, self._given, self.kind_names)

    def _take_over(self, arrays: dict[str, np.ndarray], size: int) -> None:
        self._size, self._nodes = size, arrays["nodes"]
        self._columns = {name: arrays[name] for name in self._columns}
        self.last_of_user, self.newest_of_item, self.user_counts, self.item_counts = (
            arrays[name].copy() for name in HEADS
        )
        self.latest = float(self.times.max(initial=self.latest))

    def view(self, kind: Callable[..., View], *arguments: Hashable) -> View:
        """`kind(self, *arguments)`, made once: what is derived from the log outlives the scorers that use it."""
        if (kind, arguments) not in self._views:
            self._views[kind, arguments] = kind(self, *arguments)
        return self._views[kind, arguments]

    def twin(self) -> Self:
        """The same arrays with views of its own, for another thread to read. Neither may grow while that does."""
        other = copy.copy(self)
        other._views = {}
        return other

    def numbers_of(self, user: int) -> np.ndarray:
        """The numbers of a user's events, oldest first."""
        return links.events_up_to(self._nodes, int(self.last_of_user[user]))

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
