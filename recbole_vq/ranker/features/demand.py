"""Who buys a candidate of late: new buyers, returning ones, or those with small baskets.

A user counts once in each of these counts. Its reason is that of `clock`.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from recbole_vq.corpus.corpus import LARGE_LOG_ABOVE
from recbole_vq.corpus.links import ITEM, USER
from recbole_vq.families.counts.people import people_in
from recbole_vq.families.counts.reading import Reader
from recbole_vq.families.counts.selling import Sales, SalesByPeople
from recbole_vq.kernels.jit import kernel
from recbole_vq.ranker.evidence import HALF_LIVES, Evidence
from recbole_vq.ranker.group import FeatureGroup, Names, named
from recbole_vq.store.log import EventLog

_LASTING = 16
"""At a half-life of this many spans, first purchases hardly fade, and so count an item's buyers."""
_FEWEST_REPEATS = 0.1
_MOST_EVENTS = LARGE_LOG_ABOVE
"""The counts at earlier times take about 300 bytes an event."""
_FADING = named("demand", "first again small share_first share_again share_small share_all rate")
"""Each of these is a feature at each of the half-lives."""


class Demand(FeatureGroup):
    name = "demand"
    features = (*(f"{each}{place}" for each in _FADING for place in range(3)), "demand.buyers", "demand.young")
    log_specific = features
    reads_history = False

    @classmethod
    def suits(cls, log: EventLog) -> bool:
        """Whether enough of the events are repeats to tell new buyers from returning ones."""
        if not log.timed or len(log) > _MOST_EVENTS:
            return False
        first_purchases = people_in(log).of_item.sum()
        return bool(first_purchases <= (1 - _FEWEST_REPEATS) * log.item_counts.sum())

    def refresh(self) -> None:
        self._now: _Moment | None = None

    def fill(self, evidence: Evidence, items: np.ndarray, out: np.ndarray) -> Names:
        if not self.log.timed:
            return ()
        moment = self._moment(evidence.time)
        # When an event's weight changes, its old weight is subtracted. Rounding can then leave a count below zero.
        counts = np.concatenate([each.take(items, axis=1) for each in moment.counts]).clip(0)
        faded = counts[:-1]
        new = counts[2]
        again = counts[3:6]
        buyers = counts[-1]
        out[:9] = np.log(1 + faded)
        out[9:21] = np.log(1 + 1000 * _with_sum(faded) / moment.totals)
        out[21:24] = np.log((again + 0.3) / (buyers + 5))
        out[24] = np.log(1 + buyers)
        out[25] = (new + 0.1) / (buyers + 0.3)
        return self.features

    @cached_property
    def _sales(self) -> list[Sales]:
        """Each weighting at each half-life. The first also counts the buyers."""
        log = self.log
        span = self.spec.span
        half_lives = tuple(span * share for share in HALF_LIVES)
        silence = span * HALF_LIVES[-1]
        return [
            log.view(SalesByPeople, (*half_lives, span * _LASTING), silence, _first),
            log.view(SalesByPeople, half_lives, silence, _again),
            log.view(SalesByPeople, half_lives, silence, _small, True),
        ]

    def _moment(self, time: float | None) -> "_Moment":
        if time is not None and time < self.log.latest:
            return _Moment(self._sales, time)
        if self._now is None:
            self._now = _Moment(self._sales, None)
        return self._now


class _Moment:
    """Each count [half-lives, items] at one time, and the fading ones' totals over all items."""

    def __init__(self, sales: Sequence[Sales], time: float | None) -> None:
        first, again, small = (each.at(time) for each in sales)
        self.counts = first[:-1], again, small, first[-1:]
        totals = np.concatenate([each.sum(1, keepdims=True) for each in self.counts[:-1]])
        self.totals = _with_sum(totals).clip(1)


def _with_sum(counts: np.ndarray) -> np.ndarray:
    """Three more rows, of first purchases and repeats together."""
    return np.concatenate([counts, counts[:3] + counts[3:6]])


def _first(log: EventLog, events: np.ndarray) -> np.ndarray:
    """1 for the events in a user's first basket with an item."""
    return 1 - _again(log, events)


def _again(log: EventLog, events: np.ndarray) -> np.ndarray:
    """1 for those in any other basket."""
    return _in_later_baskets(log.nodes, log.baskets, events, log.view(Reader).scratch().slots)


def _small(log: EventLog, events: np.ndarray) -> np.ndarray:
    """1/√(the size of the event's basket)."""
    return _by_basket_size(log.nodes, log.baskets, events)


@kernel(error_model="numpy")
def _in_later_baskets(nodes: np.ndarray, baskets: np.ndarray, events: np.ndarray, slots: np.ndarray) -> np.ndarray:
    later = np.zeros(len(events), np.float32)
    for place, event in enumerate(events):
        first = slots[nodes[event, ITEM]] - 1
        if first < 0 or nodes[first, USER] != nodes[event, USER]:
            slots[nodes[event, ITEM]] = event + 1
        else:
            later[place] = baskets[event] != baskets[first]
    for event in events:
        slots[nodes[event, ITEM]] = 0
    return later


@kernel(error_model="numpy")
def _by_basket_size(nodes: np.ndarray, baskets: np.ndarray, events: np.ndarray) -> np.ndarray:
    weights = np.empty(len(events), np.float32)
    start = 0
    for stop in range(1, len(events) + 1):
        first = events[start]
        following = events[min(stop, len(events) - 1)]
        if stop == len(events) or baskets[following] != baskets[first] or nodes[following, USER] != nodes[first, USER]:
            for place in range(start, stop):
                weights[place] = 1 / np.sqrt(stop - start)
            start = stop
    return weights
