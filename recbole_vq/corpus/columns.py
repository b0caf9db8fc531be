"""Giving events the columns of the log that they join."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from recbole_vq.corpus.events import Events
from recbole_vq.corpus.readers.ids import basket_numbers
from recbole_vq.errors import DataError


class KindUsage:
    """What a log shows of its kinds.

    Attributes:
        weights: Each kind's mean weight.
        usual: The commonest kind that is no dislike, which an event has unless it names another.
        usual_weight: The weight of an event that names none.
    """

    def __init__(self, events: Events) -> None:
        self.weights: dict[str, float] = {}
        self.usual = 0
        self.usual_weight = 1.0
        if events.kinds is None:
            return
        counts = np.bincount(events.kinds, minlength=1)
        sums = np.bincount(events.kinds, events.weights, minlength=1)
        self.weights = {events.kind_names[kind]: float(sums[kind] / counts[kind]) for kind in np.flatnonzero(counts)}
        self.usual = int(np.where(sums >= 0, counts, -1).argmax())
        self.usual_weight = abs(self.weights.get(events.kind_names[self.usual], 1.0))


def with_columns(
    events: Events, columns: Collection[str], kind_names: tuple[str, ...], usage: KindUsage, now: float
) -> Events:
    """`events` with a log's `columns` and kinds, and with times in any case. What they lack is filled in."""
    count = len(events)
    times = np.full(count, np.nan) if events.times is None else events.times
    if "times" in columns:
        times = np.where(np.isnan(times), now, times)
    result = Events(events.users, events.items, times, kind_names=kind_names)

    if "baskets" in columns:
        baskets = basket_numbers([""] * count, times) if events.baskets is None else events.baskets
        result = replace(result, baskets=baskets)

    if "kinds" in columns and events.kinds is None:
        result = replace(result, kinds=np.full(count, usage.usual, dtype=np.int16))
    elif "kinds" in columns:
        names = tuple(dict.fromkeys([*kind_names, *events.kind_names]))
        places = np.array([names.index(name) for name in events.kind_names], dtype=np.int16)
        result = replace(result, kinds=places[events.kinds], kind_names=names)

    if "weights" in columns and events.weights is None:
        return replace(result, weights=np.full(count, usage.usual_weight, dtype=np.float32))
    if "weights" in columns:
        return replace(result, weights=np.asarray(events.weights, dtype=np.float32))
    if len(events.disliked_items()):
        raise DataError("This model was trained without weights, so it cannot hold a dislike. Train it with --weights.")
    return result
