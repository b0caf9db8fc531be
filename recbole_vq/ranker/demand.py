"""Who buys an item of late: new buyers, returning ones, or those with small baskets."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from recbole_vq.families.counts.reading import Reader
from recbole_vq.families.counts.selling import Sales
from recbole_vq.kernels.links import USER
from recbole_vq.kernels.worths import AGAIN, FIRST, SMALL, worths_of
from recbole_vq.ranker.buyers import Buyers
from recbole_vq.store.log import EventLog

_COUNTS = (
    (SMALL, 1 / 256),
    (SMALL, 1 / 32),
    (FIRST, 1 / 32),
    (AGAIN, 1 / 32),
    (AGAIN, 1 / 4),
    (FIRST, 1 / 4),
    (FIRST, 16),
)
"""Each kind of worth, with its half-life as a share of the log's span. The last hardly fades: it counts buyers."""
_SHARED_OUT = 4
"""So many of the counts are read as a share of all items'."""
_FEWEST_REPEATS = 0.1
_MOST_EVENTS = 3_000_000  # The counts' past takes about 200 bytes an event.


def has_demand(log: EventLog) -> bool:
    """Whether enough of a log's events are repeats to tell new buyers from returning ones."""
    if not log.timed or len(log) > _MOST_EVENTS:
        return False
    return bool(log.view(Buyers).counts().sum() <= (1 - _FEWEST_REPEATS) * log.item_counts.sum())


@dataclass(frozen=True)
class _Worth:
    """A new event can change what its user's others are worth, so their old worths are taken back."""

    kind: int

    def __call__(self, log: EventLog, start: int) -> tuple[np.ndarray, np.ndarray]:
        lasts = log.last_of_user[np.unique(log.nodes[start:, USER])] if start else log.last_of_user
        arrays, slots = (log.nodes, log.baskets, log.weights), log.view(Reader).scratch().slots
        events, worths = worths_of(arrays, lasts, len(log), self.kind, slots)
        if start:
            worths[events < start] -= worths_of(arrays, lasts, start, self.kind, slots)[1]
        return events, worths


def demand_counts(log: EventLog, span: float, longest_silence: float) -> list[Sales]:
    return [log.view(Sales, span * share, longest_silence, _Worth(kind)) for kind, share in _COUNTS]


class Demand(NamedTuple):
    """The `demand_counts` at one moment, each [items], and the totals of those that are read as shares."""

    counts: list[np.ndarray]
    totals: np.ndarray

    @classmethod
    def at(cls, sales: list[Sales], time: float | None) -> "Demand":
        counts = [each.at(time) for each in sales]
        return cls(counts, np.array([[each.sum()] for each in counts[:_SHARED_OUT]]))

    def fill(self, items: np.ndarray, out: np.ndarray) -> None:
        """Four shares, the rate of repeats at two half-lives, the buyers, and how many of those are new."""
        # Taking a worth back can leave a rounding error below zero.
        counts = np.array([each[items] for each in self.counts]).clip(0)
        again, new, buyers = counts[3:5], counts[5], counts[6]
        out[:4] = np.log(1 + 1000 * counts[:_SHARED_OUT] / self.totals.clip(1))
        out[4:6] = np.log((again + 0.3) / (buyers + 5))
        out[6] = np.log(1 + buyers)
        out[7] = (new + 0.1) / (buyers + 0.3)
