"""A folder's content in memory, to which changes apply at a cost that follows their size."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from recbole_vq.schema.events import Events
from recbole_vq.schema.items import Items
from recbole_vq.store.change import Change, patched
from recbole_vq.store.content import ModelFolder
from recbole_vq.store.log import EventLog, padded
from recbole_vq.store.names import Names, name_number

REMEMBERED_EVENT_IDS = 1_000_000


class State:
    """Nothing may read it while a change is applied. Arrays are replaced and never written to, so they can be kept.

    `edition` rises whenever the items change in a way that a scorer would see.
    """

    def __init__(self, content: ModelFolder) -> None:
        self.info, self.arrays, self.changed = content.info, content.arrays, content.changed
        self.items, self.users = Names("item", content.items.ids), Names("user", content.user_ids)
        self.texts, self.text_fields = list(content.items.texts), content.items.text_fields
        self.has_text = any(self.texts)
        self.attributes = dict(content.items.attributes)
        self.tie_order, self.offered = content.tie_order, ~content.retired
        self.log = EventLog(content.events, len(self.users), len(self.items))
        self.columns = tuple(content.events.columns())
        self.trained_events = len(content.events) - len(content.later.times)
        self.edition = 0
        self.erased = content.later.erasures()
        self._later = content.later
        self._later_times = content.later.times.copy()
        self._edited = content.later.edits()
        self._new_event_ids: dict[int, None] = {}

    def described_items(self) -> Items:
        return Items(list(self.items.ids), list(self.texts), self.text_fields, dict(self.attributes))

    def content(self) -> ModelFolder:
        events = self.log.events()
        new_ids = np.fromiter(self._new_event_ids, np.int64)
        later = replace(
            self._later,
            times=self._later_times[: len(events) - self.trained_events].copy(),
            event_ids=np.append(self._later.event_ids, new_ids)[-REMEMBERED_EVENT_IDS:],
            edited_items=np.fromiter(self._edited, np.int64),
            edited_from=np.fromiter(self._edited.values(), np.int64),
        )
        items, users = self.described_items(), list(self.users.ids)
        return ModelFolder(
            self.info, items, users, events, self.arrays, self.tie_order, ~self.offered, later, self.changed
        )

    def times_of(self, numbers: np.ndarray) -> np.ndarray:
        """The times of these events, NaN where one is not known."""
        if self.log.timed:
            return self.log.times[numbers]
        times, later = np.full(len(numbers), np.nan), numbers >= self.trained_events
        times[later] = self._later_times[numbers[later] - self.trained_events]
        return times

    def description_number(self, item: int) -> int:
        """Stands for an item's text and attributes."""
        values = {name: column[item : item + 1].item() for name, column in self.attributes.items()}
        return name_number(json.dumps([self.texts[item], values], sort_keys=True))

    def has_event_id(self, number: int) -> bool:
        stored = self._sorted_event_ids
        place = stored.searchsorted(number)
        return number in self._new_event_ids or bool(place < len(stored) and stored[place] == number)

    def apply(self, changes: Sequence[Change]) -> None:
        for change in changes:
            self.changed = True
            self.users.extend(change.new_users)
            self._new_event_ids |= dict.fromkeys(change.event_ids)
            if change.alters_items:
                self._alter_items(change)
            if change.retired or change.restored:
                self.offered = self.offered.copy()
                self.offered[change.retired], self.offered[change.restored] = False, True
        self.log.grow(len(self.users), len(self.items))
        if with_events := [change for change in changes if change.events]:
            self._append(with_events)

    @cached_property
    def _sorted_event_ids(self) -> np.ndarray:
        return np.sort(self._later.event_ids)

    def _alter_items(self, change: Change) -> None:
        self.edition += 1
        described = (item for pairs in (change.texts, *change.attributes.values()) for item, _ in pairs)
        for item in chain(described, change.encoded):
            if item < len(self.items) and item not in self._edited:
                self._edited[item] = self.description_number(item)
        if change.new_items:
            self.tie_order = _with_places(self.tie_order, len(change.new_items), self.info["settings"]["seed"])
            self.items.extend(change.new_items)
            self.texts += [""] * len(change.new_items)
            self.offered = padded(self.offered, len(self.items), True)
        for number, text in change.texts:
            self.texts[number] = text
            self.has_text |= bool(text)
        for name, values in self.attributes.items():
            pairs = change.attributes.get(name, [])
            if pairs or change.new_items:
                missing: Any = "" if values.dtype == object else np.nan
                values = np.append(values, np.full(len(change.new_items), missing, dtype=values.dtype))
                for number, value in pairs:
                    values[number] = value
                self.attributes[name] = values
        self.arrays = patched(self.arrays, change.patch)

    def _append(self, changes: Sequence[Change]) -> None:
        """One append for them all, which is what makes a journal of many small changes quick to read."""
        names = {*self.columns, "times"}
        columns: dict = {name: np.array([*chain(*(change.events[name] for change in changes))]) for name in names}
        start = len(self.log) - self.trained_events
        stop = start + len(columns["times"])
        if stop > len(self._later_times):
            self._later_times = padded(self._later_times, 2 * stop, np.nan)
        self._later_times[start:stop] = columns["times"]
        kind_names = max((tuple(change.kind_names) for change in changes), key=len)
        self.log.append(Events(**{name: columns[name] for name in self.columns}, kind_names=kind_names))


def _with_places(tie_order: np.ndarray, count: int, seed: int) -> np.ndarray:
    """New items take random places in the tie order, so that ties favour neither them nor the old ones."""
    before = len(tie_order)
    places = np.random.default_rng([seed, before]).uniform(-1, before, count)
    old_ahead = np.ceil(places).astype(np.int64)
    new_ahead = np.bincount(old_ahead, minlength=before + 1).cumsum()
    return np.append(tie_order + new_ahead[tie_order], old_ahead + places.argsort().argsort())
