"""What is new and what is rising: a candidate's age and its latest sales, and the user's last minutes.

It goes on where `clock` ends, down to the log's own step. Its counts are those of the present, so only a ranker that
is fitted by replay reads it. Its reason is that of `clock`.
"""

import numpy as np

from recbole_vq.corpus.links import ITEM, NONE
from recbole_vq.families.counts.kernels.sparse_counts import EVERY_KEY, SparseCounts, mark, unmark
from recbole_vq.families.counts.selling import SalesByPeople
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.kernels.jit import kernel
from recbole_vq.ranker.evidence import HALF_LIVES, Evidence, Times
from recbole_vq.ranker.fast_math import fill_row, log1p
from recbole_vq.ranker.group import FeatureGroup, Names, named
from recbole_vq.ranker.spec import RankerSpec
from recbole_vq.store.log import EventLog, padded

_OF_THE_ITEM = named("trend", "sales0 sales1 sales2 all_sales age unsold_for")
_OF_THE_USER = named("trend", "idle last_gap session own_since own_of_late")
_FORGOTTEN = 30
_FINEST = 10
"""Sales are multiplied by this under the logarithm, so that one that has mostly faded still shows."""


class Trend(FeatureGroup):
    name = "trend"
    features = _OF_THE_ITEM + _OF_THE_USER
    log_specific = features
    reads_history = False
    needs_replay = True
    candidate_shares = (0.2,)

    def __init__(self, inputs: ScorerInputs, spec: RankerSpec) -> None:
        super().__init__(inputs, spec)
        slowest = spec.span * HALF_LIVES[0]
        self._step = min(spec.step or slowest, slowest / 8)
        half_lives = np.geomspace(self._step, slowest, 4)[:-1].tolist()
        self._half_life = half_lives[1]
        silence = spec.span * HALF_LIVES[-1]
        self._sales = self.log.view(SalesByPeople, tuple(half_lives), silence)

    def propose(self, evidence: Evidence, barred: int) -> tuple[SparseCounts, ...]:
        return ((EVERY_KEY, self._sales.at(None)[1]),)

    def fill(self, evidence: Evidence, items: np.ndarray, out: np.ndarray) -> Names:
        log = self.log
        clock = evidence.counters.clock
        sold = self._sales.at(None)
        now = clock.present().reading
        firsts = clock.read(log.view(_FirstTimes).of(items))
        newest = log.newest_of_item[items]
        lasts = clock.read(log.times[newest])
        _fill_of_items(sold, float(sold[1].sum()), firsts, lasts, newest, now, self._step, items, out)
        if not len(evidence.events):
            return _OF_THE_ITEM
        rows = out[len(_OF_THE_ITEM) :]
        history = evidence.events, evidence.ages
        _fill_of_user(history, evidence.times, self._step, self._half_life, items, evidence.slots, rows)
        return self.features


class _FirstTimes:
    """A view of a log: the time of each item's first liking."""

    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._counted = 0
        self._times = np.zeros(0)

    def of(self, items: np.ndarray) -> np.ndarray:
        log = self._log
        self._times = padded(self._times, len(log.item_counts), np.inf)
        if self._counted < len(log):
            _lower(self._times, log.nodes, log.times, log.weights, self._counted)
            self._counted = len(log)
        return self._times[items]


@kernel
def _lower(firsts: np.ndarray, nodes: np.ndarray, times: np.ndarray, weights: np.ndarray, start: int) -> None:
    for event in range(start, len(nodes)):
        if weights[event] >= 0:
            firsts[nodes[event, ITEM]] = min(firsts[nodes[event, ITEM]], times[event])


@kernel(error_model="numpy")
def _fill_of_items(
    sales: np.ndarray,
    all_sales: float,
    firsts: np.ndarray,
    lasts: np.ndarray,
    newest: np.ndarray,
    now: float,
    step: float,
    items: np.ndarray,
    out: np.ndarray,
) -> None:
    """`firsts`, `lasts` and `newest` are of the `items`. One with no event has zeros."""
    for row in range(len(sales)):
        for column in range(len(items)):
            out[row, column] = log1p(_FINEST * sales[row, items[column]])
    fill_row(out, 3, log1p(all_sales))
    for column in range(len(items)):
        if newest[column] != NONE:
            out[4, column] = log1p(max(now - firsts[column], 0.0) / step)
            out[5, column] = log1p(max(now - lasts[column], 0.0) / step)


@kernel(error_model="numpy")
def _fill_of_user(
    history: tuple[np.ndarray, np.ndarray],
    clock: Times,
    step: float,
    half_life: float,
    items: np.ndarray,
    slots: np.ndarray,
    out: np.ndarray,
) -> None:
    events, ages = history
    times, now, _ = clock
    last_gap = np.float32(-1)  # For a history of one basket.
    session = 0.0
    mark(slots, items)
    for place in range(len(events)):
        since = max(now - times[place], 0.0)
        share = 0.0
        if since < _FORGOTTEN * half_life:
            share = np.exp2(-since / half_life)
        session = session + share
        if ages[place] == 1:
            last_gap = log1p(abs(times[-1] - times[place]) / step)
        marked = slots[events[place]]
        if marked:
            out[3, marked - 1] = 1 / (1 + log1p(since / step))
            out[4, marked - 1] += share
    unmark(slots, items)
    fill_row(out, 0, log1p(_FINEST * (now - times[-1]) / step))
    fill_row(out, 1, last_gap)
    fill_row(out, 2, log1p(session))
    for column in range(len(items)):
        out[4, column] = log1p(out[4, column])
