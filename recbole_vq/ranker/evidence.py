"""One query as the feature groups read it: what several of them need of its history, and what each has counted."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from recbole_vq.families.counts.kernels.profiles import basket_shares
from recbole_vq.families.counts.kernels.sparse_counts import SparseCounts, unmark
from recbole_vq.families.query import Query
from recbole_vq.families.scorer import Scorer, Scores
from recbole_vq.kernels.jit import kernel

if TYPE_CHECKING:
    from recbole_vq.ranker.counters import Counters
    from recbole_vq.ranker.group import FeatureGroup

HALF_LIVES = (1 / 256, 1 / 32, 1 / 4)
"""As shares of the log's span. The first is also the unit of gaps, and the last the longest silence that counts."""
FADINGS = np.array([[0], [0.6], [0.95]]) ** np.arange(50)
"""[fading, age]: three weightings of a history, which stress the latest item, the latest few, and the latest many."""
SOURCES = 20
"""Pairs are counted from this many of a history's latest items, and a reason names one of them."""
_FADED_MEANS = [FADINGS / total[:, None] for total in FADINGS.cumsum(1).T]
_NO_BASKETS = np.zeros(0, dtype=np.int64)

Times = tuple[np.ndarray, float, float]
"""The history's times, that of the request, and the unit in which gaps are measured."""


class FirstStage(NamedTuple):
    """The `model`'s answer: row `row` of `scores`. `best` holds the scores of its best unseen items, best first."""

    model: Scorer
    scores: Scores
    row: int
    best: np.ndarray

    def scale(self) -> tuple[float, float]:
        """The zero and the unit of a scale that any model shares: 1 for the first of `best`, and 0 for the last."""
        if not len(self.best):
            return 0.0, 1.0
        return float(self.best[-1]), float(self.best[0] - self.best[-1]) or 1.0


class Evidence:
    """Dislikes are dropped from the history. That of a new visitor is empty.

    Attributes:
        events: The history's items, oldest first, as int64.
        latest: Its 50 latest items, newest first.
        sources: The first `SOURCES` of those.
        ages: For each event, how many baskets followed it.
        shares: Each event's share of `profile`.
        profile: The user's TIFU-KNN vector. It has every item of the history, however faded.
        first_stage: None in a sliding-window example, whose target the model has seen.
        counted: By group, what it has counted for this query, so that candidates, features and reasons share it.
    """

    def __init__(self, counters: "Counters", query: Query, first_stage: FirstStage | None = None) -> None:
        counters.refresh()
        self.counters = counters
        self.slots = counters.scratch.slots
        self.query = query
        self.user = int(query.user)
        self.time = query.time
        self.first_stage = first_stage
        self.history = query.history.liked()
        self.events = self.history.items.astype(np.int64)
        history = _read_history(self.events, self._baskets(), counters.decays, self.slots)
        self.latest, self.ages, self.shares, self.profile = history
        self.sources = self.latest[:SOURCES]
        self.counted: dict[str, Any] = {}

    def informs(self, group: "FeatureGroup") -> bool:
        return len(self.events) > 0 or not group.reads_history

    @cached_property
    def unseen(self) -> np.ndarray:
        """[items] of bool."""
        unseen = np.ones(len(self.counters.log.item_counts), dtype=bool)
        unseen[self.events] = False
        return unseen

    @property
    def faded_means(self) -> np.ndarray:
        """`FADINGS`, each scaled to sum to 1 over the `latest` items."""
        return _FADED_MEANS[len(self.latest) - 1]

    @property
    def faded_means_of_sources(self) -> np.ndarray:
        return _FADED_MEANS[len(self.sources) - 1][:, : len(self.sources)]

    @cached_property
    def times(self) -> Times:
        """For a log with times, by the clock that skips its long silences."""
        counters = self.counters
        now = self.time
        if now is None:
            now = counters.clock.present().time
        times = self.history.times
        if times is None:
            times = np.full(len(self.events), now)
        now = times[-1:].max(initial=now)
        return counters.clock.read(times), float(counters.clock.at(now)), counters.spec.span * HALF_LIVES[0]

    def _baskets(self) -> np.ndarray:
        """Equal times stand in for baskets."""
        history = self.history
        if history.baskets is not None:
            return history.baskets.astype(np.int64)
        if history.times is not None:
            return history.times.astype(np.float64).view(np.int64)
        return _NO_BASKETS


@kernel(error_model="numpy")
def _read_history(
    events: np.ndarray, baskets: np.ndarray, decays: tuple[int, float, float], slots: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, SparseCounts]:
    """An `Evidence`'s `latest`, `ages`, `shares` and `profile`. Without `baskets`, each event is one."""
    count = len(events)
    latest = np.empty(min(count, FADINGS.shape[1]), np.int64)
    for age in range(len(latest)):
        latest[age] = events[count - 1 - age]
    ages = np.zeros(count, np.int64)
    for at in range(count - 2, -1, -1):
        ages[at] = ages[at + 1] + (len(baskets) == 0 or baskets[at] != baskets[at + 1])
    shares = basket_shares(ages, *decays)
    items = np.empty(count, np.int64)
    totals = np.zeros(count, np.float32)
    size = 0
    for at in range(count):
        if not slots[events[at]]:
            items[size] = events[at]
            size += 1
            slots[events[at]] = size
        totals[slots[events[at]] - 1] += shares[at]
    unmark(slots, items[:size])
    return latest, ages, shares, (items[:size], totals[:size])
