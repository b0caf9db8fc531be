"""A candidate's sales before the request, at three half-lives, and the gaps between the user's own events.

A log without times has none of these features, but its best-sellers are still candidates.
"""

from functools import cached_property

import numpy as np

from recbole_vq.families.counts.kernels.sparse_counts import EVERY_KEY, NO_COUNTS, SparseCounts, any_key, leaders
from recbole_vq.families.counts.reading import Reader
from recbole_vq.families.counts.selling import Sales, SalesByPeople
from recbole_vq.families.counts.wording import selling
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.kernels.jit import kernel
from recbole_vq.ranker.evidence import HALF_LIVES, Evidence, Times
from recbole_vq.ranker.fast_math import fill_row, log1p
from recbole_vq.ranker.group import FeatureGroup, Names, Reasons, named
from recbole_vq.ranker.spec import RankerSpec

_BEST_SELLERS = 1024
"""In a large catalogue, this many are set apart, so that choosing candidates need not read every item."""


class Timing(FeatureGroup):
    name = "clock"
    features = named(name, "sales0 sales1 sales2 all_sales idle last_gap usual_gap")
    reads_history = False
    candidate_shares = (0.1, 0.2)
    explains = ("clock.sales", "trend.sales", "trend.age", "trend.unsold", "demand.", "context.popularity")

    def __init__(self, inputs: ScorerInputs, spec: RankerSpec) -> None:
        super().__init__(inputs, spec)
        shares = HALF_LIVES if self.log.timed else HALF_LIVES[:1]
        longest_silence = spec.span * HALF_LIVES[-1]
        self._sales = self.log.view(SalesByPeople, tuple(spec.span * share for share in shares), longest_silence)

    def refresh(self) -> None:
        self._now: _Moment | None = None

    def propose(self, evidence: Evidence, barred: int) -> tuple[SparseCounts, ...]:
        moment = self._moment(evidence)
        if barred + self.spec.candidates <= _BEST_SELLERS:
            return moment.best_sellers
        return moment.all_items

    def fill(self, evidence: Evidence, items: np.ndarray, out: np.ndarray) -> Names:
        if not self.log.timed:
            return ()
        moment = self._moment(evidence)
        _fill(moment.sales, moment.total, evidence.times, evidence.ages, items, out)
        return self.features

    def reasons(self, evidence: Evidence, items: np.ndarray) -> Reasons:
        """Only for an item that sells better than the average one."""
        sales = self.selling(evidence)
        reason = selling(self.log)
        return [reason if above else None for above in sales[items] > sales.mean()]

    def selling(self, evidence: Evidence) -> np.ndarray:
        """[items]: their sales at the middle half-life."""
        sales = self._moment(evidence).sales
        return sales[len(sales) // 2]

    def _moment(self, evidence: Evidence) -> "_Moment":
        log = self.log
        if log.timed and evidence.time is not None and evidence.time < log.latest:
            if self.name not in evidence.counted:
                evidence.counted[self.name] = _Moment(self._sales, evidence.time)
            return evidence.counted[self.name]
        if self._now is None:
            self._now = _Moment(self._sales, None)
            # Many lists share this moment, so the search pays.
            if len(log.item_counts) > 8 * _BEST_SELLERS:
                self._now.find_best_sellers(log.view(Reader).scratch().slots)
        return self._now


class _Moment:
    """What sells at one time. `sales` is [half-lives, items], and the two shortest give candidates."""

    def __init__(self, sales: Sales, time: float | None) -> None:
        self.sales = sales.at(time)
        counts = [(EVERY_KEY, sold) for sold in self.sales[:2]]
        self.all_items: tuple[SparseCounts, ...] = (*counts, NO_COUNTS)[:2]
        self.best_sellers = self.all_items

    def find_best_sellers(self, slots: np.ndarray) -> None:
        self.best_sellers = ()
        for counts in self.all_items:
            best = leaders(counts, _BEST_SELLERS, any_key(), slots)
            self.best_sellers += ((best, counts[1][best]),)

    @cached_property
    def total(self) -> float:
        return float(self.sales[1].sum())


@kernel(error_model="numpy")
def _fill(
    sales: np.ndarray, all_sales: float, clock: Times, ages: np.ndarray, items: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(sales)):
        for column in range(len(items)):
            out[row, column] = log1p(sales[row, items[column]])
    fill_row(out, 3, log1p(all_sales))
    if not len(ages):
        return
    times, now, unit = clock
    earlier = len(ages) - 1
    while earlier >= 0 and ages[earlier] == 0:
        earlier -= 1
    last_gap = np.float32(-1)  # For a history of one basket.
    if earlier >= 0:
        last_gap = log1p(abs(times[-1] - times[earlier]) / unit)
    fill_row(out, 4, log1p((now - times[-1]) / unit))
    fill_row(out, 5, last_gap)
    fill_row(out, 6, log1p(abs(times[-1] - times[0]) / unit / max(ages[0], 1)))
