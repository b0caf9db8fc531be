"""A folder's content in memory, to which changes apply at a cost that follows their size."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain

import numpy as np

from recbole_vq.corpus.attributes import empty_column, missing_values
from recbole_vq.corpus.columns import KindUsage, with_columns
from recbole_vq.corpus.corpus import REMEMBERED_EVENT_IDS, Corpus, Edit, SignIn, description_number
from recbole_vq.corpus.events import Events
from recbole_vq.corpus.items import Items
from recbole_vq.corpus.names import Names
from recbole_vq.corpus.pairing import Side
from recbole_vq.corpus.visitors import visitors_by_customer
from recbole_vq.store.change import Change, patched
from recbole_vq.store.content import ModelFolder, Version, with_new_ties
from recbole_vq.store.joined_log import JoinedLog
from recbole_vq.store.log import EventLog, padded


class State:
    """Nothing may read it while a change is applied. Arrays and `erasures` are replaced and never written to.

    `edition` rises whenever the items change in a way that a scorer would see. `users` finds the id of a visitor
    who has signed in under the customer's number.
    """

    def __init__(self, content: ModelFolder) -> None:
        corpus = content.corpus
        self.info = content.info
        self.arrays = content.arrays
        self.tie_order = content.version.tie_order
        self.provenance = corpus.provenance
        self.items = Names("item", corpus.items.ids)
        self.users = Names("user", corpus.user_ids)
        self.texts = list(corpus.items.texts)
        self.text_fields = corpus.items.text_fields
        self.has_text = any(self.texts)
        self.attributes = dict(corpus.items.attributes)
        self.attribute_types = dict(corpus.items.attribute_types)
        self.offered = ~corpus.retired
        self.erasures = dict(corpus.erasures)
        self.removals = corpus.removals
        self.sign_ins = dict(corpus.sign_ins)
        self.added = corpus.added
        self.log = JoinedLog(corpus.events, len(self.users), len(self.items))
        self.columns = tuple(corpus.events.columns())
        self.edition = 0
        # These two have spare rows beyond the log's end.
        self._origins = corpus.origins
        self._loose_times = corpus.loose_times
        self._offer_times = dict(corpus.offer_times)
        self._edits = dict(corpus.edits)
        self._stored_event_ids = corpus.event_ids
        self._new_event_ids: dict[int, None] = {}
        self._visitor_ids: dict[int, list[str]] = {}
        self._former_users: list[int] = []
        for customer, visitors in visitors_by_customer(self.sign_ins).items():
            for visitor in visitors:
                self._redirect(visitor, customer)

    def described_items(self) -> Items:
        ids = list(self.items.ids)
        return Items(ids, list(self.texts), self.text_fields, dict(self.attributes), dict(self.attribute_types))

    def content(self) -> ModelFolder:
        size = len(self.log)
        event_ids = np.append(self._stored_event_ids, np.fromiter(self._new_event_ids, np.int64))
        corpus = Corpus(
            user_ids=list(self.users.ids),
            items=self.described_items(),
            events=self.log.joined_events(),
            provenance=self.provenance,
            origins=self._origins[:size],
            retired=~self.offered,
            loose_times=None if self._loose_times is None else self._loose_times[:size],
            added=self.added,
            offer_times=dict(self._offer_times),
            edits=dict(self._edits),
            erasures=dict(self.erasures),
            removals=self.removals,
            sign_ins=dict(self.sign_ins),
            event_ids=event_ids[-REMEMBERED_EVENT_IDS:],
        )
        return ModelFolder(corpus, Version.of(corpus, self.info, self.arrays, self.tie_order))

    def user_numbers(self) -> np.ndarray:
        """Those of all users, but for visitors who have been merged into a customer."""
        return np.delete(np.arange(len(self.users)), self._former_users)

    def count_users(self) -> int:
        return len(self.users) - len(self._former_users)

    def ids_of(self, user: int) -> list[str]:
        """A user's own id, and those of the visitors who were merged into them."""
        return [self.users.ids[user], *self._visitor_ids.get(user, ())]

    def now(self) -> float:
        """By the clock, unless the log has a unit of its own, such as milliseconds, and so is far ahead of it."""
        now = time.time()
        return self.log.latest if self.log.latest > now + 86_400 else now

    def kind_usage(self) -> KindUsage:
        return self.log.view(_kind_usage)

    def with_own_columns(self, events: Events) -> Events:
        """`events` with the log's columns and kinds, and times in any case."""
        return with_columns(events, self.columns, self.log.kind_names, self.kind_usage(), self.now())

    def times_of(self, numbers: np.ndarray) -> np.ndarray:
        """The times of these events, NaN where one is not known."""
        if self.log.timed:
            return self.log.times[numbers]
        return np.full(len(numbers), np.nan) if self._loose_times is None else self._loose_times[numbers]

    def events_of(self, users: np.ndarray) -> np.ndarray:
        """The numbers of these users' events, each user's oldest first."""
        known = np.unique(users[users < len(self.users)]).tolist()
        return np.concatenate([np.zeros(0, dtype=np.int64), *map(self.log.numbers_of, known)])

    def events_since(self, moment: float) -> np.ndarray:
        """The numbers of the events that are known to be no earlier."""
        times = self.log.times if self.log.timed else self.times_of(np.arange(len(self.log)))
        return np.flatnonzero(times >= moment)

    def side_of(self, numbers: np.ndarray) -> Side:
        """These events, with times that are NaN where unknown, to pair with others."""
        return Side(replace(self.log.joined_events(numbers), times=self.times_of(numbers)), self._origins[numbers])

    def edited_items(self) -> list[int]:
        return [*self._edits]

    def count_untimed(self) -> int:
        return int(np.isnan(self.times_of(np.arange(len(self.log)))).sum())

    def has_event_id(self, number: int) -> bool:
        stored = self._sorted_event_ids
        place = stored.searchsorted(number)
        return number in self._new_event_ids or bool(place < len(stored) and stored[place] == number)

    def apply(self, changes: Sequence[Change]) -> None:
        if erased := [erasure for change in changes for erasure in change.erased]:
            self.erasures = self.erasures | dict(erased)
        for change in changes:
            self.users.extend(change.new_users)
            self._new_event_ids |= dict.fromkeys(change.event_ids)
            for visitor, customer, moment in change.sign_ins:
                self._sign_in(visitor, SignIn(customer, moment))
            if change.alters_items:
                self._alter_items(change)
            if change.retired or change.restored:
                self.offered = self.offered.copy()
                self.offered[change.retired] = False
                self.offered[change.restored] = True
                self._offer_times |= dict.fromkeys(change.retired + change.restored, change.time)
        self.log.grow(len(self.users), len(self.items))
        if with_events := [change for change in changes if change.events]:
            self._append(with_events)

    @cached_property
    def _sorted_event_ids(self) -> np.ndarray:
        return np.sort(self._stored_event_ids)

    def _sign_in(self, visitor: str, sign_in: SignIn) -> None:
        self.sign_ins[visitor] = sign_in
        places = self.users.places
        if visitor in places:
            self.log.join(places[visitor], places[sign_in.customer])
        self._redirect(visitor, sign_in.customer)

    def _redirect(self, visitor: str, customer: str) -> None:
        """Let the visitor's id, and those that were merged into it, find the customer."""
        former, number = self.users.find([visitor, customer]).tolist()
        ids = [visitor]
        if former not in (-1, number):
            self._former_users.append(former)
            ids = [self.users.ids[former], *self._visitor_ids.pop(former, ())]
        self._visitor_ids.setdefault(number, []).extend(ids)
        self.users.places.update(dict.fromkeys(ids, number))

    def _alter_items(self, change: Change) -> None:
        self.edition += 1
        if added := len(change.new_items):
            self.tie_order = with_new_ties(self.tie_order, added, self.info["settings"]["seed"])
            self.items.extend(change.new_items)
            self.texts += [""] * added
            self.offered = padded(self.offered, len(self.items), True)
        for name, values in self.attributes.items():
            if added or name in change.attributes:
                self.attributes[name] = np.append(values, missing_values(added, values.dtype))
        for name, kind in change.attribute_types.items():
            self.attribute_types[name] = kind
            self.attributes.setdefault(name, empty_column(len(self.items), kind))

        described = (item for pairs in (change.texts, *change.attributes.values()) for item, _ in pairs)
        for item in chain(described, change.encoded, range(len(self.items) - added, len(self.items))):
            earlier = self._edits.get(item)
            before = (
                earlier.before if earlier else description_number(self.texts, self.attributes, item, self.provenance)
            )
            self._edits[item] = Edit(change.time, before)

        for item, text in change.texts:
            self.texts[item] = text
            self.has_text |= bool(text)
        for name, pairs in change.attributes.items():
            for item, value in pairs:
                self.attributes[name][item] = value
        self.arrays = patched(self.arrays, change.patch)

    def _append(self, changes: Sequence[Change]) -> None:
        """One append for them all, which is what makes a journal of many small changes quick to read."""
        names = {*self.columns, "times"}
        columns: dict = {name: np.array([*chain(*(change.events[name] for change in changes))]) for name in names}
        sizes = [len(change.events["items"]) for change in changes]
        start = len(self.log)
        self._origins = _written(self._origins, start, np.repeat([change.origin for change in changes], sizes))
        if not self.log.timed:
            known = np.full(start, np.nan) if self._loose_times is None else self._loose_times
            self._loose_times = _written(known, start, columns["times"])
        self.added += sum(sizes)
        kind_names = max((tuple(change.kind_names) for change in changes), key=len)
        self.log.append(Events(**{name: columns[name] for name in self.columns}, kind_names=kind_names))


def _kind_usage(log: EventLog) -> KindUsage:
    return KindUsage(log.events())


def _written(array: np.ndarray, start: int, values: np.ndarray) -> np.ndarray:
    """`array` with `values` from `start` on. It grows by an eighth at a time, so most calls copy nothing."""
    stop = start + len(values)
    if stop > len(array):
        array = padded(array, stop + stop // 8, 0)
    array[start:stop] = values
    return array
