"""Who buys a candidate of late: new buyers, returning ones, or those with small baskets.

Its reason is that of `clock`.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import product

import numpy as np

from recbole_vq.corpus.corpus import LARGE_LOG_ABOVE
from recbole_vq.corpus.links import ITEM, USER, events_up_to
from recbole_vq.families.counts.reading import Reader
from recbole_vq.families.counts.selling import Sales
from recbole_vq.kernels.jit import kernel
from recbole_vq.ranker.buyers import Buyers
from recbole_vq.ranker.evidence import HALF_LIVES, Evidence
from recbole_vq.ranker.group import FeatureGroup, Names, named
from recbole_vq.store.log import EventLog

_FIRST, _AGAIN, _SMALL = range(3)
"""Ways to weight an event: 1 for a user's first with an item; 1 for any later one; and 1/√(the size of its basket)."""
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

    @classmethod
    def suits(cls, log: EventLog) -> bool:
        """Whether enough of the events are repeats to tell new buyers from returning ones."""
        if not log.timed or len(log) > _MOST_EVENTS:
            return False
        first_purchases = log.view(Buyers).counts().sum()
        return bool(first_purchases <= (1 - _FEWEST_REPEATS) * log.item_counts.sum())

    def refresh(self) -> None:
        self._now: _Moment | None = None

    def fill(self, evidence: Evidence, items: np.ndarray, out: np.ndarray) -> Names:
        if not self.log.timed:
            return ()
        moment = self._moment(evidence.time)
        # When an event's weight changes, its old weight is subtracted. Rounding can then leave a count below zero.
        counts = np.array([each[items] for each in moment.counts]).clip(0)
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
        """Each weighting at each half-life, and then the buyers."""
        log = self.log
        span = self.spec.span
        counts = [*product((_FIRST, _AGAIN, _SMALL), HALF_LIVES), (_FIRST, _LASTING)]
        return [log.view(Sales, span * share, span * HALF_LIVES[-1], log.view(_Weights, way)) for way, share in counts]

    def _moment(self, time: float | None) -> "_Moment":
        if time is not None and time < self.log.latest:
            return _Moment(self._sales, time)
        if self._now is None:
            self._now = _Moment(self._sales, None)
        return self._now


class _Moment:
    """Each count [items] at one time, and the fading ones' totals over all items."""

    def __init__(self, sales: Sequence[Sales], time: float | None) -> None:
        self.counts = [each.at(time) for each in sales]
        totals = np.array([[each.sum()] for each in self.counts[:-1]])
        self.totals = _with_sum(totals).clip(1)


def _with_sum(counts: np.ndarray) -> np.ndarray:
    """Three more rows, of first purchases and repeats together."""
    return np.concatenate([counts, counts[:3] + counts[3:6]])


class _Weights:
    """A `selling.EventWeights` for one way to weight. Every half-life asks the same, so it keeps its last answer."""

    def __init__(self, log: EventLog, way: int) -> None:
        self._way = way
        self._answers: dict[tuple[int, int], tuple[np.ndarray, np.ndarray]] = {}

    def __call__(self, log: EventLog, start: int) -> tuple[np.ndarray, np.ndarray]:
        if (start, len(log)) not in self._answers:
            self._answers = {(start, len(log)): self._gains(log, start)}
        return self._answers[start, len(log)]

    def _gains(self, log: EventLog, start: int) -> tuple[np.ndarray, np.ndarray]:
        arrays = log.nodes, log.baskets, log.weights
        slots = log.view(Reader).scratch().slots
        if not start:
            return _weigh(arrays, log.last_of_user, len(log), self._way, slots)
        # A new event can change the weights of its user's others, as by enlarging a basket. They gain the difference.
        lasts = log.last_of_user[np.unique(log.nodes[start:, USER])]
        events, weights = _weigh(arrays, lasts, len(log), self._way, slots)
        _, old_weights = _weigh(arrays, lasts, start, self._way, slots)
        weights[events < start] -= old_weights
        return events, weights


@kernel(error_model="numpy")
def _weigh(
    log: tuple[np.ndarray, np.ndarray, np.ndarray], lasts: np.ndarray, below: int, way: int, slots: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The liked events numbered under `below` of the users whose last events are `lasts`, and the weight of each."""
    nodes, baskets, logged_weights = log
    events = np.empty(1024, np.int32)
    weights = np.empty(1024, np.float32)
    size = 0
    for last in lasts:
        own = events_up_to(nodes, last)
        own = own[(own < below) & (logged_weights[own] >= 0)]
        if size + len(own) > len(events):
            events = np.resize(events, 2 * (size + len(own)))
            weights = np.resize(weights, len(events))
        basket_start = 0
        for place, event in enumerate(own):
            events[size + place] = event
            if way != _SMALL:
                is_repeat = slots[nodes[event, ITEM]] > 0
                weights[size + place] = is_repeat == (way == _AGAIN)
                slots[nodes[event, ITEM]] = 1
            elif place + 1 == len(own) or baskets[own[place + 1]] != baskets[event]:
                weights[size + basket_start : size + place + 1] = (place + 1 - basket_start) ** -0.5
                basket_start = place + 1
        for event in own:
            slots[nodes[event, ITEM]] = 0
        size += len(own)
    return events[:size], weights[:size]
