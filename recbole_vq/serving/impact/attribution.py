"""Joining events to the lists that led to them, and summing them up by user."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from recbole_vq.corpus.corpus import LIVE
from recbole_vq.corpus.erasure import user_number
from recbole_vq.corpus.removal import is_removed_event
from recbole_vq.corpus.visitors import customer_of
from recbole_vq.families.counts.wording import names_a_purchase
from recbole_vq.serving.impact.records import Response, ShownList
from recbole_vq.store.opened import Opened
from recbole_vq.store.shown import NO_USER, Record, ShownFile

SECONDS_TO_RESPOND = 86_400
"""An event that quotes no list belongs to the user's latest one with its item, if that is no older than this."""


@dataclass(slots=True)
class Outcome:
    """One user at one placement. `clicks` and `purchases` count the lists that led to any.

    The `group` is that of the first list. Signing in can move a user to the other, and those who sign in are those
    who buy, so to leave them out or to move them would bias the test. `total_value` is of all that they bought since.
    """

    group: str
    first_time: float
    has_switched: bool = False
    lists: int = 0
    clicks: int = 0
    purchases: int = 0
    value: float = 0.0
    total_value: float = 0.0


@dataclass
class Trial:
    """One placement, while one `control` or none was set. `outcomes` are by `user_number`."""

    placement: str
    control: str | None
    first_time: float = math.inf
    last_time: float = -math.inf
    lists_without_user: int = 0
    outcomes: dict[int, Outcome] = field(default_factory=dict)


class _Credit(NamedTuple):
    """The list that an event belongs to. A list that it quotes outranks any other, and then a later list does."""

    rank: tuple[bool, float]
    list_id: str
    user: int
    outcome: Outcome | None


@dataclass(slots=True)
class _Event:
    user: int
    item: str
    time: float
    is_liking: bool
    is_purchase: bool
    value: float = 0.0
    list_id: str | None = None
    is_live: bool = True
    credit: _Credit | None = None

    def offer(self, credit: _Credit) -> None:
        if self.credit is None or credit.rank > self.credit.rank:
            self.credit = credit


def trials_of(opened: Opened, file: ShownFile) -> list[Trial]:
    """Memory follows the users and the events, since the lists are read a page at a time."""
    reader = _Reader(opened, file)
    events = reader.events()
    by_user: dict[int, dict[str, list[_Event]]] = defaultdict(lambda: defaultdict(list))
    by_list = defaultdict(list)
    for event in events:
        by_user[event.user][event.item].append(event)
        by_list[event.list_id].append(event)

    trials: dict[tuple[str, str | None], Trial] = {}
    for record in reader.records(lists=True):
        shown = ShownList.of(record)
        key = record.placement, shown.control
        if key not in trials:
            trials[key] = Trial(*key)
        user = reader.customer(record.user)
        outcome = _count_list(trials[key], user, shown.group, record.time)
        for event in by_list.get(record.id, ()):
            event.offer(_Credit((True, record.time), record.id, user, outcome))
        own = by_user.get(user, {})
        for item in own.keys() & shown.items if own else ():
            for event in own[item]:
                if 0 <= event.time - record.time <= SECONDS_TO_RESPOND:
                    event.offer(_Credit((False, record.time), record.id, user, outcome))

    _count_responses(events)
    valued = [event for event in events if event.value]
    for trial in trials.values():
        _sum_total_values(trial, valued)
    return sorted(trials.values(), key=lambda trial: (trial.placement, -trial.last_time))


def _count_list(trial: Trial, user: int, group: str, time: float) -> Outcome | None:
    trial.first_time = min(trial.first_time, time)
    trial.last_time = max(trial.last_time, time)
    if user == NO_USER:
        trial.lists_without_user += 1
        return None
    if user not in trial.outcomes:
        trial.outcomes[user] = Outcome(group, time)
    outcome = trial.outcomes[user]
    outcome.lists += 1
    outcome.has_switched |= group != outcome.group
    if time < outcome.first_time:
        outcome.first_time = time
        outcome.group = group
    return outcome


def _count_responses(events: list[_Event]) -> None:
    clicked = set()
    bought = set()
    for event in events:
        if not event.credit or not (outcome := event.credit.outcome):
            continue
        list_id = event.credit.list_id
        outcome.value += event.value
        if event.is_liking and list_id not in clicked:
            clicked.add(list_id)
            outcome.clicks += 1
        if event.is_purchase and list_id not in bought:
            bought.add(list_id)
            outcome.purchases += 1


def _sum_total_values(trial: Trial, events: list[_Event]) -> None:
    for event in events:
        credit = event.credit
        user = credit.user if credit and credit.outcome else event.user
        if outcome := trial.outcomes.get(user):
            is_credited = credit is not None and credit.outcome is outcome
            if is_credited or outcome.first_time <= event.time <= trial.last_time + SECONDS_TO_RESPOND:
                outcome.total_value += event.value


class _Reader:
    """The records and the events, after the folder's erasures, removals and sign-ins."""

    def __init__(self, opened: Opened, file: ShownFile) -> None:
        self._opened = opened
        self._file = file
        with opened.lock:
            sign_ins = dict(opened.state.sign_ins)
        self._customers = {user_number(visitor): user_number(customer_of(visitor, sign_ins)) for visitor in sign_ins}

    def customer(self, user: int) -> int:
        return self._customers.get(user, user)

    def records(self, *, lists: bool) -> Iterator[Record]:
        erasures = self._opened.state.erasures
        for page in self._file.pages(lists=lists, responses=not lists):
            yield from (record for record in page if not record.is_erased(erasures))

    def events(self) -> list[_Event]:
        """The corpus has most responses too, but without their list or value. There, they are passed over."""
        logged = defaultdict(list)
        for event in self._logged_events(self._file.first_time()):
            logged[event.user, event.item].append(event)
        events = []
        doubles = set()
        for event, is_logged in self._responses():
            events.append(event)
            live = [other.time for other in logged.get((event.user, event.item), ()) if other.is_live]
            if is_logged and live:
                # An export that has the same event may have given it another time.
                doubles.add((event.user, event.item, live[np.abs(np.subtract(live, event.time)).argmin()]))
        return events + [event for key, own in logged.items() for event in own if (*key, event.time) not in doubles]

    def _responses(self) -> Iterator[tuple[_Event, bool]]:
        state = self._opened.state
        for record in self.records(lists=False):
            item, kind, weight, list_id, value = Response.of(record)
            if is_removed_event(record.user, item, record.time, state.removals):
                continue
            if weight < 0:
                value = -abs(value)
            is_liking = weight >= 0 and value >= 0
            is_purchase = is_liking and (value > 0 or names_a_purchase(kind))
            [place] = state.items.find([item]).tolist()
            if 0 <= place < len(state.items):
                item = state.items.ids[place]
            user = self.customer(record.user)
            yield _Event(user, item, record.time, is_liking, is_purchase, value, list_id), weight != 0

    def _logged_events(self, since: float) -> Iterator[_Event]:
        state = self._opened.state
        with self._opened.lock:
            events, origins = state.side_of(state.events_since(since - SECONDS_TO_RESPOND))
        assert events.times is not None
        is_liking = np.ones(len(events), dtype=bool) if events.weights is None else events.weights >= 0
        is_purchase = np.zeros(len(events), dtype=bool)
        if events.kinds is not None:
            is_purchase = is_liking & np.array([*map(names_a_purchase, events.kind_names)])[events.kinds]
        columns = events.users, events.items, events.times, is_liking, is_purchase, (origins & LIVE) > 0
        for user, item, time, likes, buys, is_live in zip(*(column.tolist() for column in columns), strict=True):
            number = self.customer(user_number(state.users.ids[user]))
            yield _Event(number, state.items.ids[item], time, likes, buys, is_live=is_live)
