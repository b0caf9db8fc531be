"""Events that come one by one, as plain mappings."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from recbole_vq.errors import DataError
from recbole_vq.schema.events import Events
from recbole_vq.serving.arrivals import Arrivals, Kinds, latest_allowed, now
from recbole_vq.serving.catalogue import check_new_ids, one_id, some
from recbole_vq.serving.draft import Draft
from recbole_vq.serving.limits import MAX_RECORDED_EVENTS
from recbole_vq.store.names import name_number
from recbole_vq.store.state import State
from recbole_vq.tables.ids import basket_numbers

_KEYS = ("user_id", "item_id", "time", "kind", "basket", "weight", "id")
_MAX_WEIGHT = 1e12


class _Event(NamedTuple):
    user: str
    item: str
    time: float
    kind: str
    basket: str
    weight: float
    id: int | None


def record(draft: Draft, batches: Sequence[Sequence[Mapping[str, Any]]]) -> list[int | DataError]:
    """For each batch, how many of its events are new, or the error for which it adds none.

    An event whose id was seen before is not new.
    """
    state, reader = draft.state, _Reader(draft.state)
    new: list[_Event] = []
    outcomes: list[int | DataError] = []
    ids: dict[int, None] = {}
    for batch in batches:
        try:
            events = reader.read_all(batch)
        except DataError as error:
            outcomes.append(error)
            continue
        before = len(new)
        for event in events:
            if event.id is None:
                new.append(event)
            elif event.id not in ids and not state.has_event_id(event.id):
                new.append(event)
                ids[event.id] = None
        outcomes.append(len(new) - before)
    if new:
        draft.change.event_ids = [*ids]
        _add(draft, new)
    return outcomes


def _add(draft: Draft, new: Sequence[_Event]) -> None:
    users, items, times, kinds, baskets, weights, _ = zip(*new, strict=True)
    rows, seconds = np.arange(len(new)), np.array(times)
    columns = Events(rows, rows, seconds, basket_numbers(baskets, seconds), weights=np.array(weights))
    if draft.state.log.kind_names:
        names = tuple(dict.fromkeys(kinds))
        columns = replace(columns, kinds=np.array([*map(names.index, kinds)]), kind_names=names)
    draft.add_events(Arrivals(users, items, columns))


class _Reader:
    def __init__(self, state: State) -> None:
        log = state.log
        self._now, self._latest, self._weighted = now(log), latest_allowed(log), "weights" in state.columns
        self._weights, self._usual = {"": 1.0}, ""
        if log.kind_names:
            options = (state.info.get("recipe") or {}).get("options") or {}
            kinds = log.view(Kinds)
            self._weights = dict.fromkeys(log.kind_names, 1.0) | kinds.weights | dict(options.get("weights") or {})
            self._usual = log.kind_names[kinds.usual]

    def read_all(self, events: Sequence[Mapping[str, Any]]) -> list[_Event]:
        if len(events) > MAX_RECORDED_EVENTS:
            raise DataError(f"events holds at most {MAX_RECORDED_EVENTS:,} at a time. Send fewer, or use update.")
        return [self._read(event, f"events[{place}]") for place, event in enumerate(events)]

    def _read(self, event: Mapping[str, Any], place: str) -> _Event:
        if not isinstance(event, Mapping):
            raise DataError(f"{place} is {event!r:.60}. Give a mapping with user_id and item_id.")
        if odd := [str(key) for key in event if key not in _KEYS]:
            raise DataError(f"{place} has the field {some(odd)}. An event has {', '.join(_KEYS)}.")
        given = {key: value for key, value in event.items() if value is not None}
        user, item = (self._id(given, key, place) for key in ("user_id", "item_id"))
        time = self._time(given["time"], f"{place}.time") if "time" in given else self._now
        kind = self._kind(given["kind"], f"{place}.kind") if "kind" in given else self._usual
        basket = one_id(given.get("basket", ""), f"{place}.basket")
        weight = self._weight(given["weight"], f"{place}.weight") if "weight" in given else self._weights[kind]
        number = name_number(self._id(given, "id", place)) if "id" in given else None
        return _Event(user, item, time, kind, basket, weight, number)

    @staticmethod
    def _id(given: Mapping[str, Any], key: str, place: str) -> str:
        if key not in given:
            raise DataError(f"{place}.{key} is missing. Every event needs one.")
        text = one_id(given[key], f"{place}.{key}")
        check_new_ids([text], f"{place}.{key}")
        return text

    def _time(self, value: Any, place: str) -> float:
        seconds = _seconds(value)
        if not math.isfinite(seconds):
            raise DataError(
                f"{place} cannot be {value!r:.60}. Give Unix seconds, or ISO 8601 such as 2024-03-15T10:30Z."
            )
        if seconds > self._latest:
            raise DataError(f"{place}, {value!r:.60}, lies more than a day ahead. Give seconds, not milliseconds.")
        return seconds

    def _kind(self, value: Any, place: str) -> str:
        for name in (value, *self._weights):
            if isinstance(value, str) and name in self._weights and name.casefold() == value.casefold():
                return name
        cure = f"Use one of {some([*self._weights])}." if self._usual else "The model has no kinds, so leave it out."
        raise DataError(f"{place} cannot be {value!r:.60}. {cure}")

    def _weight(self, value: Any, place: str) -> float:
        is_number = isinstance(value, int | float | np.number) and not isinstance(value, bool)
        if not is_number or not abs(value) <= _MAX_WEIGHT:
            raise DataError(f"{place} cannot be {value!r:.60}. Give a number.")
        if not self._weighted and value != 1:
            raise DataError(f"{place} cannot be {value!r}. The model has no weights, so leave it out.")
        return float(value)


def _seconds(value: Any) -> float:
    """NaN for what is no time. One with no zone is taken as UTC."""
    with suppress(ValueError, OverflowError):
        if isinstance(value, str):
            # Eight digits are a date in ISO 8601, as they are for `prepare`.
            is_number = value.replace(".", "", 1).isdigit() and len(value) != len("20240315")
            value = float(value) if is_number else datetime.fromisoformat(value)
        if isinstance(value, datetime):
            return value.replace(tzinfo=value.tzinfo or UTC).timestamp()
        if isinstance(value, Real) and not isinstance(value, bool):
            return float(value)
    return math.nan
