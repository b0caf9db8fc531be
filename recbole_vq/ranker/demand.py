"""Who buys an item of late: new buyers, returning ones, or those with small baskets."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from recbole_vq.families.counts.reading import Reader
from recbole_vq.families.counts.selling import Sales
from recbole_vq.kernels.links import USER
from recbole_vq.kernels.worths import AGAIN, FIRST, SMALL, worths_of
from recbole_vq.ranker.buyers import Buyers
from recbole_vq.store.log import EventLog

_LASTING = 16
"""At a half-life of this many spans, first purchases hardly fade, and so count an item's buyers."""
_FEWEST_REPEATS = 0.1
_MOST_EVENTS = 2_000_000  # The counts' past takes about 300 bytes an event.


def has_demand(log: EventLog) -> bool:
    """Whether enough of a log's events are repeats to tell new buyers from returning ones."""
    if not log.timed or len(log) > _MOST_EVENTS:
        return False
    return bool(log.view(Buyers).counts().sum() <= (1 - _FEWEST_REPEATS) * log.item_counts.sum())


class _Worth:
    """One kind of `selling.Worth`. Every half-life asks the same of it, so it keeps its last answer."""

    def __init__(self, log: EventLog, kind: int) -> None:
        self._kind = kind
        self._answers: dict[tuple[int, int], tuple[np.ndarray, np.ndarray]] = {}

    def __call__(self, log: EventLog, start: int) -> tuple[np.ndarray, np.ndarray]:
        if (start, len(log)) not in self._answers:
            self._answers = {(start, len(log)): self._gains(log, start)}
        return self._answers[start, len(log)]

    def _gains(self, log: EventLog, start: int) -> tuple[np.ndarray, np.ndarray]:
        """A new event can change what its user's others are worth, so their old worths are taken back."""
        lasts = log.last_of_user[np.unique(log.nodes[start:, USER])] if start else log.last_of_user
        arrays, slots = (log.nodes, log.baskets, log.weights), log.view(Reader).scratch().slots
        events, worths = worths_of(arrays, lasts, len(log), self._kind, slots)
        if start:
            worths[events < start] -= worths_of(arrays, lasts, start, self._kind, slots)[1]
        return events, worths


def demand_counts(log: EventLog, span: float, shares: Sequence[float], longest_silence: float) -> list[Sales]:
    """Each kind of worth at half-lives of three `shares` of the `span`, and then the buyers."""
    counts = [*product((FIRST, AGAIN, SMALL), shares), (FIRST, _LASTING)]
    return [log.view(Sales, span * share, longest_silence, log.view(_Worth, kind)) for kind, share in counts]


class Demand:
    """The `demand_counts` at one moment."""

    def __init__(self, sales: Sequence[Sales], time: float | None) -> None:
        self._counts = [each.at(time) for each in sales]
        self._totals = _with_sum(np.array([[each.sum()] for each in self._counts[:-1]])).clip(1)

    def fill(self, items: np.ndarray, out: np.ndarray) -> None:
        """Nine counts, twelve shares of all items', three rates of repeats, the buyers, and the new among them."""
        # Taking a worth back can leave a rounding error below zero.
        counts = np.array([each[items] for each in self._counts]).clip(0)
        faded, new, again, buyers = counts[:-1], counts[2], counts[3:6], counts[-1]
        out[:9] = np.log(1 + faded)
        out[9:21] = np.log(1 + 1000 * _with_sum(faded) / self._totals)
        out[21:24] = np.log((again + 0.3) / (buyers + 5))
        out[24] = np.log(1 + buyers)
        out[25] = (new + 0.1) / (buyers + 0.3)


def _with_sum(counts: np.ndarray) -> np.ndarray:
    """Three more rows, of first purchases and repeats together."""
    return np.concatenate([counts, counts[:3] + counts[3:6]])
