"""Who buys a candidate of late: new buyers, returning ones, or those with small baskets.

A user counts once in each of these counts. Its reason is that of `clock`.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from recbole_vq.corpus.corpus import LARGE_LOG_ABOVE
from recbole_vq.corpus.links import ITEM, USER
from recbole_vq.families.counts.people import share_of_repeats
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
_SHARES, _RATES, _BUYERS, _YOUNG = 9, 21, 24, 25
"""The rows at which these features begin."""


class Demand(FeatureGroup):
    name = "demand"
    features = (*(f"{each}{place}" for each in _FADING for place in range(3)), "demand.buyers", "demand.young")
    log_specific = features
    reads_history = False

    @classmethod
    def suits(cls, log: EventLog) -> bool:
        """Whether enough of the events are repeats to tell new buyers from returning ones."""
        return log.timed and len(log) <= _MOST_EVENTS and share_of_repeats(log) >= _FEWEST_REPEATS

    def refresh(self) -> None:
        self._now: _Moment | None = None

    def fill(self, evidence: Evidence, items: np.ndarray, out: np.ndarray) -> Names:
        if not self.log.timed:
            return ()
        moment = self._moment(evidence.time)
        _fill(moment.counts, moment.totals, items, out)
        # NumPy's logarithm is far quicker than a kernel's.
        np.log(out[:_YOUNG], out=out[:_YOUNG])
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
    """First purchases, repeats and small baskets, each [half-lives, items], at one time.

    `totals` are their sums over all items, and then those of first purchases and repeats together.
    """

    def __init__(self, sales: Sequence[Sales], time: float | None) -> None:
        first, again, small = (each.at(time) for each in sales)
        self.counts = first, again, small
        totals = [first[:-1].sum(1), again.sum(1), small.sum(1)]
        self.totals = np.concatenate([*totals, totals[0] + totals[1]]).clip(1)


@kernel(error_model="numpy")
def _fill(counts: tuple[np.ndarray, ...], totals: np.ndarray, items: np.ndarray, out: np.ndarray) -> None:
    """The features, before the logarithm that all but the last go through."""
    # When an event's weight changes, its old weight is subtracted. Rounding can then leave a count below zero.
    zero = np.float32(0)
    size = len(items)
    own = np.empty((len(totals) + 1, size), np.float32)
    buyers = own[-1]
    for column in range(size):
        item = np.uint64(items[column])
        for row in range(3):
            for weighting in range(3):
                own[3 * weighting + row, column] = max(counts[weighting][row, item], zero)
            own[9 + row, column] = own[row, column] + own[3 + row, column]
        buyers[column] = max(counts[0][3, item], zero)
    for row in range(_SHARES):
        for column in range(size):
            out[row, column] = np.float32(1) + own[row, column]
    for row in range(len(totals)):
        per_mille = np.float32(1000) / totals[row]
        for column in range(size):
            out[_SHARES + row, column] = np.float32(1) + per_mille * own[row, column]
    for row in range(3):
        for column in range(size):
            out[_RATES + row, column] = (own[3 + row, column] + np.float32(0.3)) / (buyers[column] + np.float32(5))
    for column in range(size):
        out[_BUYERS, column] = np.float32(1) + buyers[column]
        out[_YOUNG, column] = (own[2, column] + np.float32(0.1)) / (buyers[column] + np.float32(0.3))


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
