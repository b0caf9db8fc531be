"""Events that come one by one, over HTTP or as plain mappings."""

import math
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from numbers import Real
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PlainValidator, ValidationError

from recbole_vq.corpus.corpus import LIVE, Corpus
from recbole_vq.corpus.erasure import user_number
from recbole_vq.corpus.events import Events
from recbole_vq.corpus.items import Items
from recbole_vq.corpus.names import name_number
from recbole_vq.corpus.readers.ids import basket_numbers
from recbole_vq.corpus.removal import first_free_moment, removed_rows
from recbole_vq.corpus.rows import BadTime, admit
from recbole_vq.errors import DataError
from recbole_vq.serving.changes.draft import Draft
from recbole_vq.serving.ids import check_new_ids, one_id, some
from recbole_vq.serving.impact.records import Response, Viewer
from recbole_vq.serving.limits import MAX_RECORDED_EVENTS
from recbole_vq.store.shown import NO_PLACEMENT, Record
from recbole_vq.store.state import State

_MAX_WEIGHT = 1e12


class Moment(NamedTuple):
    """A time that had no zone `is_local`, and is taken for UTC."""

    seconds: float
    is_local: bool = False


def _id(value: Any) -> str:
    return one_id(value, "It")


def _new_id(value: Any) -> str:
    check_new_ids([text := _id(value)], "It")
    return text


def moment_of(value: Any) -> Moment:
    given = value
    with suppress(ValueError, OverflowError):
        if isinstance(value, str):
            # Eight digits are a date in ISO 8601, as they are for `prepare`.
            is_number = value.replace(".", "", 1).isdigit() and len(value) != len("20240315")
            value = float(value) if is_number else datetime.fromisoformat(value)
        if isinstance(value, datetime):
            return Moment(value.replace(tzinfo=value.tzinfo or UTC).timestamp(), value.tzinfo is None)
        if isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value):
            return Moment(float(value))
    raise ValueError(f"It cannot be {given!r:.60}. Give Unix seconds, or ISO 8601 such as 2024-03-15T10:30Z")


_Id = Annotated[str, PlainValidator(_id, json_schema_input_type=str | int)]
_NewId = Annotated[str, PlainValidator(_new_id, json_schema_input_type=str | int)]
_Time = Annotated[Moment, PlainValidator(moment_of, json_schema_input_type=str | float)]
_Weight = Annotated[float, Field(ge=-_MAX_WEIGHT, le=_MAX_WEIGHT, allow_inf_nan=False)]


class Event(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", defer_build=True)

    user_id: _NewId = Field(description="An unknown user is added")
    item_id: _NewId = Field(description="An unknown item is added")
    time: _Time | None = Field(
        None, description="Unix seconds, or ISO 8601, which is UTC with no zone. By default, now"
    )
    kind: str | None = Field(None, description="One of the kinds in /info. By default, the most frequent")
    basket: _Id | None = Field(None, description="The order or visit that the event belongs to")
    weight: _Weight | None = Field(None, description="For a model that was trained with weights. 0 drops the event")
    id: _NewId | None = Field(None, description="An event whose id was stored before is left out, so a repeat is safe")
    list_id: _NewId | None = Field(None, description="That of the list which led to the event")
    value: _Weight | None = Field(None, description="What a purchase brought in. A refund's is negative")


class Recorded(NamedTuple):
    """Of a batch's events: the new ones, those whose id was seen before, and those that mean nothing."""

    stored: int
    repeated: int
    dropped: int


Batch = Sequence[Event | Mapping[str, Any]]


class _Row(NamedTuple):
    """An event in which what was left out is filled in. It is the `place`-th of its `batch`."""

    batch: int
    place: int
    user: str
    item: str
    moment: Moment
    kind: str
    basket: str
    weight: float
    id: int | None
    list_id: str | None
    value: float | None


def record(draft: Draft, batches: Sequence[Batch], call: str) -> tuple[list[Recorded | DataError], list[Record]]:
    """For each batch its receipt, or the error for which it adds nothing. And the records of the responses.

    `call` is a name of this call's own, for the records of events that have no id.
    """
    state = draft.state
    defaults = _Defaults(state)
    errors: dict[int, DataError] = {}
    rows: list[_Row] = []
    for number, batch in enumerate(batches):
        try:
            rows += defaults.rows(number, batch)
        except DataError as error:
            errors[number] = error

    while True:
        new = _without_repeats(state, [row for row in rows if row.batch not in errors])
        try:
            admitted = _admitted(state, new)
            break
        except BadTime as error:
            errors[new[error.row].batch] = DataError(f"events[{new[error.row].place}].time: {error}")
    stored = [new[place] for place in admitted.events.items.tolist()]
    draft.add_events(admitted)
    draft.change.event_ids = [row.id for row in stored if row.id is not None]

    new_counts, stored_counts = (Counter(row.batch for row in each) for each in (new, stored))
    receipts: list[Recorded | DataError] = [
        errors.get(number)
        or Recorded(stored_counts[number], len(batch) - new_counts[number], new_counts[number] - stored_counts[number])
        for number, batch in enumerate(batches)
    ]
    return receipts, _responses(state, new, call)


def _responses(state: State, rows: list[_Row], call: str) -> list[Record]:
    """Of the rows that have a list's id or a value. One of weight 0 counts here, though no model learns from it."""
    rows = [row for row in rows if row.list_id is not None or row.value is not None]
    if not rows:
        return []
    admitted = _admitted(state, [row._replace(weight=1.0) for row in rows])
    now = time.time()
    records = []
    for place in admitted.events.items.tolist():
        row = rows[place]
        name = f"{call}-{row.batch}-{row.place}" if row.id is None else f"event-{row.id:x}"
        response = Response(row.item, row.kind, row.weight, row.list_id, row.value or 0.0)
        records.append(Viewer.of(state, row.user).record(name, min(row.moment.seconds, now), NO_PLACEMENT, response))
    return records


def _without_repeats(state: State, rows: list[_Row]) -> list[_Row]:
    new, ids = [], set()
    for row in rows:
        if row.id is None or not (row.id in ids or state.has_event_id(row.id)):
            new.append(row)
            ids.add(row.id)
    return new


def _admitted(state: State, rows: list[_Row]) -> Corpus:
    """Each row has an item number of its own, which is its place."""
    places = np.arange(len(rows))
    times = np.array([row.moment.seconds for row in rows], dtype=np.float64)
    baskets = basket_numbers([row.basket for row in rows], times)
    events = Events(places, places, times, baskets, weights=np.array([row.weight for row in rows], dtype=np.float32))
    if state.log.kind_names:
        names = tuple(dict.fromkeys(row.kind for row in rows))
        kinds = np.array([names.index(row.kind) for row in rows], dtype=np.int16)
        events = replace(events, kinds=kinds, kind_names=names)
    items = Items([row.item for row in rows], [""] * len(rows))
    corpus = Corpus.of([row.user for row in rows], items, events, state.provenance, LIVE)
    is_local = np.array([row.moment.is_local for row in rows], dtype=bool)
    admitted = admit(corpus, state.erasures, latest=state.log.latest, is_local=is_local)
    return admitted.take(~removed_rows(admitted, state.removals)) if state.removals else admitted


class _Defaults:
    """What the model makes of the fields that an event leaves out, and which kinds and weights it takes."""

    def __init__(self, state: State) -> None:
        log = state.log
        self._now = first_free_moment(state.removals, state.now())
        self._erasures = state.erasures
        self._is_weighted = "weights" in state.columns
        self._weights = {"": 1.0}
        self._usual_kind = ""
        if log.kind_names:
            usage = state.kind_usage()
            prepared = dict(state.provenance.options.get("weights") or {})
            self._weights = dict.fromkeys(log.kind_names, 1.0) | usage.weights | prepared
            self._usual_kind = log.kind_names[usage.usual]

    def rows(self, number: int, batch: Batch) -> list[_Row]:
        if len(batch) > MAX_RECORDED_EVENTS:
            raise DataError(f"events holds at most {MAX_RECORDED_EVENTS:,} at a time. Send fewer, or use update.")
        return [self._row(number, place, _checked(event, place)) for place, event in enumerate(batch)]

    def _row(self, batch: int, place: int, event: Event) -> _Row:
        kind = self._usual_kind if event.kind is None else self._kind(event.kind, place)
        weight = self._weights[kind] if event.weight is None else event.weight
        if not self._is_weighted and weight not in (0, 1):
            raise DataError(f"events[{place}].weight cannot be {weight!r}. The model has no weights, so leave it out.")
        moment = event.time or self._present(event.user_id, event.item_id)
        number = None if event.id is None else name_number(event.id)
        basket = event.basket or ""
        return _Row(
            batch, place, event.user_id, event.item_id, moment, kind, basket, weight, number, event.list_id, event.value
        )

    def _present(self, user: str, item: str) -> Moment:
        """After the user's erasure and any removal, even where the log is ahead of the clock."""
        erased = self._erasures.get(user_number(user), -math.inf) if self._erasures else -math.inf
        return Moment(max(self._now(user, item), math.nextafter(erased, math.inf)))

    def _kind(self, given: str, place: int) -> str:
        for name in (given, *self._weights):
            if name in self._weights and name.casefold() == given.casefold():
                return name
        cure = "The model has no kinds, so leave it out."
        if self._usual_kind:
            cure = f"Use one of {some([*self._weights])}."
        raise DataError(f"events[{place}].kind cannot be {given!r:.60}. {cure}")


def _checked(event: Event | Mapping[str, Any], place: int) -> Event:
    try:
        return Event.model_validate(event)
    except ValidationError as error:
        fault = error.errors()[0]
        field = ".".join([f"events[{place}]", *map(str, fault["loc"])])
        raise DataError(f"{field}: {fault['msg'].removeprefix('Value error, ')}") from None
