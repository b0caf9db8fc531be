"""Events on their way into a log: fitting them to its columns, and telling which it already has."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from recbole_vq.errors import DataError
from recbole_vq.schema.events import Events
from recbole_vq.store.log import EventLog
from recbole_vq.store.state import State
from recbole_vq.tables.ids import basket_numbers

_DAY = 86_400


@dataclass(frozen=True)
class Arrivals:
    """The users and items of `events` are places in these lists. Its kinds are places in its own `kind_names`."""

    user_ids: Sequence[str]
    item_ids: Sequence[str]
    events: Events


class Kinds:
    """What the log itself shows of its kinds. Use it as a view of the log."""

    def __init__(self, log: EventLog) -> None:
        events = log.events() if log.kind_names else None
        self.weights: dict[str, float] = {}
        self.usual, self.usual_weight = 0, 1.0
        """The commonest kind that is no dislike, which an event has unless it names another."""
        if events is not None and events.kinds is not None:
            counts, sums = np.bincount(events.kinds, minlength=1), np.bincount(events.kinds, log.weights, minlength=1)
            self.weights = {log.kind_names[kind]: float(sums[kind] / counts[kind]) for kind in np.flatnonzero(counts)}
            self.usual = int(np.where(sums >= 0, counts, -1).argmax())
            self.usual_weight = abs(self.weights.get(log.kind_names[self.usual], 1.0))


def now(log: EventLog) -> float:
    """Never before the log's end, whatever the clock or the log's unit."""
    return max(time.time(), log.latest)


def latest_allowed(log: EventLog) -> float:
    """A time far ahead would stop the counts' clock for good. A log that is ahead already has a unit of its own."""
    tomorrow = time.time() + _DAY
    return tomorrow if log.latest <= tomorrow else np.inf


def fitted(state: State, events: Events) -> Events:
    """With the log's columns and kinds, and times in any case. What `events` lack is filled in."""
    log, count = state.log, len(events)
    times = np.full(count, np.nan) if events.times is None else events.times
    if log.timed:
        times = np.where(np.isnan(times), now(log), times)
    result = Events(events.users, events.items, times, kind_names=log.kind_names)
    if "baskets" in state.columns:
        baskets = basket_numbers([""] * count, times) if events.baskets is None else events.baskets
        result = replace(result, baskets=baskets)
    if "kinds" in state.columns and events.kinds is None:
        result = replace(result, kinds=np.full(count, log.view(Kinds).usual, dtype=np.int16))
    elif "kinds" in state.columns:
        names = tuple(dict.fromkeys([*log.kind_names, *events.kind_names]))
        places = np.array([names.index(name) for name in events.kind_names], dtype=np.int16)
        result = replace(result, kinds=places[events.kinds], kind_names=names)
    if "weights" in state.columns:
        usual = np.full(count, log.view(Kinds).usual_weight, dtype=np.float32)
        return replace(result, weights=usual if events.weights is None else events.weights.astype(np.float32))
    if len(events.disliked_items()):
        raise DataError("This model was trained without weights, so it cannot hold a dislike. Train it with --weights.")
    return result


def held_by(state: State, users: np.ndarray) -> tuple[Events, np.ndarray]:
    """The events that the log has of these users, with times that are NaN where unknown, and their numbers."""
    known = np.unique(users[users < len(state.users)]).tolist()
    numbers = np.concatenate([np.zeros(0, dtype=np.int64), *map(state.log.numbers_of, known)])
    return replace(state.log.events(numbers), times=state.times_of(numbers)), numbers


def surplus(held: Events, given: Events, *, by_time: bool) -> np.ndarray:
    """[given] of bool. Of n equal events in `given`, where m are held, the last n - m are new.

    Events are equal in user, item, kind, the sign of the weight, and the time or else the basket.
    """

    def key(events: Events) -> list[np.ndarray]:
        moment = np.nan_to_num(events.times, nan=-np.inf) if by_time and events.times is not None else events.baskets
        sign = None if events.weights is None else events.weights < 0
        return [column for column in (events.users, events.items, moment, events.kinds, sign) if column is not None]

    places, copies_held = _places_among_equals(key(held), key(given))
    return places >= 2 * copies_held


def first_of_pairs(held: Events, given: Events) -> np.ndarray:
    """[given] of bool: those whose user never had the item before, in an event of that kind."""

    def key(events: Events) -> list[np.ndarray]:
        return [column for column in (events.users, events.items, events.kinds) if column is not None]

    places, _ = _places_among_equals(key(held), key(given))
    return places == 0


def _places_among_equals(held: list[np.ndarray], given: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """For each given row: how many equal rows come before it, the held ones first, and how many of them are held."""
    columns = [np.concatenate(pair) for pair in zip(held, given, strict=True)]
    order, count = np.lexsort(columns), len(held[0])
    starts = np.ones(len(order), dtype=bool)
    starts[1:] = np.any([np.not_equal(column[order[1:]], column[order[:-1]]) for column in columns], axis=0)
    groups = starts.cumsum() - 1
    places, copies_held = np.empty_like(order), np.empty_like(order)
    places[order] = np.arange(len(order)) - np.flatnonzero(starts)[groups]
    copies_held[order] = np.bincount(groups[order < count], minlength=len(order))[groups]
    return places[count:], copies_held[count:]
