"""Telling which events of two logs are one and the same, so that none is counted twice or lost.

Events are alike in user, item, kind and the sign of the weight. Each is paired with one other at most, so of three
equal rows where one is held, two are new.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from recbole_vq.corpus.corpus import LIVE
from recbole_vq.corpus.events import Events

UNPAIRED = -1
_SECONDS_APART = 120
"""A shop's own clock and the server's give one order two times, which are taken to be this close."""
_DAY = 86_400
_EARLIEST_DATE = 1e8
"""Smaller times are positions, which nothing rounds."""


class Side(NamedTuple):
    """Events whose users, items and kinds have the other side's numbers, and the door by which each came."""

    events: Events
    origins: np.ndarray

    def take(self, rows: np.ndarray) -> "Side":
        return Side(self.events.take(rows), self.origins[rows])


def pair_events(held: Side, given: Side, *, by_time: bool) -> np.ndarray:
    """For each given event, the held one that it is, or `UNPAIRED`.

    Without `by_time`, only the basket tells alike events apart. A column that either side lacks is not compared.
    """
    pairing = _Pairing(held, given)
    is_live = (pairing.origins & LIVE) > 0
    times = pairing.column("times")
    baskets = pairing.column("baskets")
    exact = times if by_time else baskets
    # Live events find each other first, so that a repeat is not taken for the purchase before it.
    pairing.pair_equals(times, is_live, is_live)
    pairing.pair_unless_both(exact, is_live)
    if not by_time:
        pairing.pair_across(None, is_live & np.isnan(pairing.known_times), is_live)
        return pairing.partners()

    if step := max(_time_step(held.events), _time_step(given.events)):
        pairing.pair_unless_both(pairing.known_times // step, is_live)
    if step == 1:
        pairing.pair_unless_both(pairing.known_times.round(), is_live)
    is_imported = pairing.origins != LIVE
    if baskets is not None:
        pairing.pair_across(baskets, is_live, is_imported)
    pairing.pair_close_times(is_live, is_imported)
    return pairing.partners()


def first_of_their_kind(held: Events, given: Events) -> np.ndarray:
    """[given] of bool: the events whose user never had the item before, in an event of that kind."""
    return _places_in_groups(_by_pair_and_kind(held, given))[len(held) :] == 0


def last_of_their_kind(held: Events, given: Events) -> tuple[np.ndarray, np.ndarray]:
    """Where only a user's last event of a kind with an item counts: the held that must go, and the given that come.

    Both have times, which are NaN where unknown. An event that says what the held one says is no news.
    """
    assert held.times is not None and given.times is not None
    if not len(given):
        return np.zeros(len(held), dtype=bool), np.zeros(0, dtype=bool)
    groups = _by_pair_and_kind(held, given)
    times = np.append(np.nan_to_num(held.times, nan=-np.inf), np.nan_to_num(given.times, nan=np.inf))
    weights = np.concatenate([np.ones(len(side)) if side.weights is None else side.weights for side in (held, given)])
    order = np.lexsort((times, groups))
    is_last = np.append(groups[order[1:]] != groups[order[:-1]], True)
    last, before = order[is_last], np.roll(order, 1)[is_last]
    is_same_moment = (times[last] == times[before]) | np.isinf(times[last]) | np.isinf(times[before])
    is_repeat = (groups[last] == groups[before]) & (before < len(held)) & is_same_moment
    is_repeat &= weights[last] == weights[before]
    coming = last[(last >= len(held)) & ~is_repeat]
    is_new = np.zeros(len(given), dtype=bool)
    is_new[coming - len(held)] = True
    return np.isin(groups[: len(held)], groups[coming]), is_new


def _by_pair_and_kind(held: Events, given: Events) -> np.ndarray:
    names = [name for name in ("users", "items", "kinds") if name in held.columns()]
    return _groups([np.append(getattr(held, name), getattr(given, name)) for name in names])


class _Pairing:
    """Both sides' events in one row, the held ones first, with the pairs that have been found so far."""

    def __init__(self, held: Side, given: Side) -> None:
        self._held = held.events
        self._given = given.events
        self.origins = np.append(held.origins, given.origins)
        self._is_given = np.arange(len(self.origins)) >= len(held.events)
        self._partners = np.full(len(self.origins), UNPAIRED)
        times = self.column("times")
        self.known_times = np.full(len(self.origins), np.nan) if times is None else times
        weights = self.column("weights")
        alike = [self.column("users"), self.column("items"), self.column("kinds")]
        alike.append(None if weights is None else weights < 0)
        self._alike = _groups([column for column in alike if column is not None])

    def column(self, name: str) -> np.ndarray | None:
        both = [getattr(events, name) for events in (self._held, self._given)]
        return None if any(column is None for column in both) else np.concatenate(both)

    def partners(self) -> np.ndarray:
        return self._partners[self._is_given]

    def pair_unless_both(self, key: np.ndarray | None, is_live: np.ndarray) -> None:
        """Pair imported events with each other, and then with live ones."""
        self.pair_equals(key, ~is_live, ~is_live)
        self.pair_across(key, ~is_live, is_live)

    def pair_across(self, key: np.ndarray | None, one: np.ndarray, other: np.ndarray) -> None:
        self.pair_equals(key, one, other)
        self.pair_equals(key, other, one)

    def pair_close_times(self, one: np.ndarray, other: np.ndarray) -> None:
        """Pair an event of `one` with the alike one of `other` that is nearest in time, if that is near."""
        times = self.known_times
        for of_held, of_given in ((one, other), (other, one)):
            held, given = self._candidates(of_held, of_given)
            waiting = defaultdict(list)
            for row in held.tolist():
                waiting[self._alike[row]].append(row)
            for row in given.tolist():
                if rows := waiting[self._alike[row]]:
                    gaps = np.abs(times[rows] - times[row])
                    if gaps.min() <= _SECONDS_APART and times[row] > _EARLIEST_DATE:
                        self._link(rows.pop(int(gaps.argmin())), row)

    def _candidates(self, of_held: np.ndarray, of_given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The unpaired rows of each side that have an alike one on the other."""
        is_free = self._partners == UNPAIRED
        held = np.flatnonzero(is_free & of_held & ~self._is_given)
        given = np.flatnonzero(is_free & of_given & self._is_given)
        held = held[np.isin(self._alike[held], self._alike[given])]
        return held, given[np.isin(self._alike[given], self._alike[held])]

    def pair_equals(self, key: np.ndarray | None, of_held: np.ndarray, of_given: np.ndarray) -> None:
        """Among these rows of each side, the n-th alike held event with a `key` is the n-th such given one."""
        held, given = self._candidates(of_held, of_given)
        if not len(held):
            return
        rows = np.append(held, given)
        groups = self._alike[rows]
        if key is not None:
            groups = _groups([groups, np.nan_to_num(key[rows], nan=-np.inf)])
        seats = [side * len(rows) + _places_in_groups(side) for side in np.split(groups, [len(held)])]
        _, in_held, in_given = np.intersect1d(seats[0], seats[1], assume_unique=True, return_indices=True)
        self._link(held[in_held], given[in_given])

    def _link(self, held: np.ndarray | int, given: np.ndarray | int) -> None:
        self._partners[held] = given
        self._partners[given] = held


def _time_step(events: Events) -> int:
    """The unit that all the times are whole in, as after a spreadsheet has dropped their seconds. 0 for none."""
    times = np.unique(events.times[events.times > _EARLIEST_DATE]) if events.times is not None else np.zeros(0)
    # One or two times may fall on midnight by chance.
    steps = (_DAY, 60, 1) if len(times) > 2 else (60, 1)
    return next((step for step in steps if len(times) and not (times % step).any()), 0)


def _groups(columns: list[np.ndarray]) -> np.ndarray:
    """A number for each row, which is equal for rows that are equal in every column."""
    order = np.lexsort(columns)
    differs = np.zeros(len(order), dtype=bool)
    for column in columns:
        differs[1:] |= column[order[1:]] != column[order[:-1]]
    groups = np.empty_like(order)
    groups[order] = differs.cumsum()
    return groups


def _places_in_groups(groups: np.ndarray) -> np.ndarray:
    """For each row, how many rows of its group come before it."""
    order = np.argsort(groups, kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order)) - groups[order].searchsorted(groups[order])
    return places
