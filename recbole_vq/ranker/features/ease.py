"""SparseEASE's score of a candidate: from the whole history, from its latest items, and from what pairs suggest.

Its reason is that of `pairs`, which can name the item of the history that counted most.
"""

from dataclasses import replace

import numpy as np
from numba.extending import register_jitable

from recbole_vq.families.counts.ease import SparseEASE
from recbole_vq.families.counts.kernels.rows import Matrix, sum_of_rows
from recbole_vq.families.counts.kernels.sparse_counts import (
    SparseCounts,
    any_key,
    damped,
    leaders,
    mark,
    unmark,
    values_of,
)
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.kernels.jit import kernel
from recbole_vq.ranker.evidence import Evidence
from recbole_vq.ranker.fast_math import arcsinh
from recbole_vq.ranker.features.pairs import Pairs
from recbole_vq.ranker.group import FeatureGroup, Names, named
from recbole_vq.ranker.spec import RankerSpec

_MOST_SOURCES = 500
_RECENT_SOURCES = 50
_HOP_SOURCES = 10
_RECENT_SHARES = (0.8 ** np.arange(_RECENT_SOURCES)).astype(np.float32)


class Ease(FeatureGroup):
    name = "ease"
    features = named(name, "all recent hop")
    is_fitted = True
    candidate_shares = (0.25, 0.2)

    def __init__(self, inputs: ScorerInputs, spec: RankerSpec) -> None:
        super().__init__(inputs, spec)
        self._weights = SparseEASE(replace(inputs, settings=spec.rules)).weights

    def propose(self, evidence: Evidence, barred: int) -> tuple[SparseCounts, ...]:
        return self._scores(evidence)

    def fill(self, evidence: Evidence, items: np.ndarray, out: np.ndarray) -> Names:
        counters = evidence.counters
        scores = self._scores(evidence)
        strengths = counters.group(Pairs).counts(evidence).strengths
        seen = evidence.profile[0]
        slots, sums, _ = counters.scratch
        _fill(self._weights, counters.chains.counts, scores, strengths, seen, items, slots, sums, out)
        return self.features

    def _scores(self, evidence: Evidence) -> tuple[SparseCounts, SparseCounts]:
        if self.name not in evidence.counted:
            slots, sums, _ = evidence.counters.scratch
            scores = _score(self._weights, evidence.events, evidence.ages, evidence.profile, slots, sums)
            evidence.counted[self.name] = scores
        return evidence.counted[self.name]


@kernel(error_model="numpy")
def _score(
    weights: Matrix, events: np.ndarray, ages: np.ndarray, profile: SparseCounts, slots: np.ndarray, sums: np.ndarray
) -> tuple[SparseCounts, SparseCounts]:
    """The scores from the whole history, and from its latest items."""
    items = profile[0]
    if len(items) > _MOST_SOURCES:
        items = leaders(profile, np.int64(_MOST_SOURCES), any_key(), slots)
    whole = sum_of_rows(weights, items, _ones(len(items)), sums)
    first = max(len(events) - _RECENT_SOURCES, 0)
    shares = np.empty(len(events) - first, np.float32)
    for at in range(len(shares)):
        shares[at] = _RECENT_SHARES[ages[first + at]]
    return whole, sum_of_rows(weights, events[first:], shares, sums)


@kernel(error_model="numpy")
def _fill(
    weights: Matrix,
    people: np.ndarray,
    scores: tuple[SparseCounts, SparseCounts],
    pair_strengths: SparseCounts,
    seen: np.ndarray,
    items: np.ndarray,
    slots: np.ndarray,
    sums: np.ndarray,
    out: np.ndarray,
) -> None:
    # The second hop starts from the unseen items that the pairs most speak for.
    mark(slots, seen)
    suggested = leaders(damped(pair_strengths, people), np.int64(_HOP_SOURCES), any_key(), slots)
    unmark(slots, seen)
    hop = sum_of_rows(weights, suggested, _ones(len(suggested)), sums)
    for row, counts in enumerate((scores[0], scores[1], hop)):
        values = values_of(counts, items, slots)
        for column in range(len(items)):
            out[row, column] = arcsinh(10 * values[column])


@register_jitable
def _ones(count: int) -> np.ndarray:
    ones = np.empty(count, np.float32)
    for at in range(count):
        ones[at] = 1
    return ones
