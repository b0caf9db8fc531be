"""TIFU-KNN's mean of the nearest users' vectors. They are nearest by cosine, in which rare items count for more."""

import numpy as np

from recbole_vq.families.counts.kernels.postings import Chains, Postings, newest_of
from recbole_vq.families.counts.kernels.profiles import products_with, sum_of_vectors
from recbole_vq.families.counts.kernels.sparse_counts import SparseCounts, any_key, damped, leaders, values_of
from recbole_vq.families.counts.reading import dense
from recbole_vq.families.counts.tifuknn import TIFUKNNSettings, profiles_of
from recbole_vq.families.counts.wording import alike
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.kernels.jit import kernel
from recbole_vq.ranker.evidence import Evidence
from recbole_vq.ranker.fast_math import log1p
from recbole_vq.ranker.group import FeatureGroup, Names, Reasons, named
from recbole_vq.ranker.spec import RankerSpec

_NEIGHBOURS = 100
_EVENTS_PER_NEIGHBOUR = 200
_SEARCHED_USERS = 12_000
"""The search for neighbours reads about this many users, shared among the history's items."""
_TINY = np.float32(1e-12)


class Neighbours(FeatureGroup):
    name = "neighbours"
    features = named(name, "mean")
    candidate_shares = (0.2,)
    explains = ("neighbours.",)

    def __init__(self, inputs: ScorerInputs, spec: RankerSpec) -> None:
        super().__init__(inputs, spec)
        self._profiles = profiles_of(self.log, TIFUKNNSettings.of(spec.rules_by_people()))

    def refresh(self) -> None:
        self._arrays = self.log.last_of_user, *self._profiles.weighed()

    def propose(self, evidence: Evidence, barred: int) -> tuple[SparseCounts, ...]:
        return (self._means(evidence),)

    def fill(self, evidence: Evidence, items: np.ndarray, out: np.ndarray) -> Names:
        _fill(self._means(evidence), items, evidence.slots, out)
        return self.features

    def reasons(self, evidence: Evidence, items: np.ndarray) -> Reasons:
        means = dense(self._means(evidence), len(self.log.item_counts))
        return [alike(self.log) if mean > 0 else None for mean in means[items]]

    def _means(self, evidence: Evidence) -> SparseCounts:
        if self.name not in evidence.counted:
            counters = evidence.counters
            slots, sums, _ = counters.scratch
            means = _mean_of_nearest(
                self._arrays, counters.chains, counters.postings, evidence.profile, evidence.user, slots, sums
            )
            evidence.counted[self.name] = means
        return evidence.counted[self.name]


@kernel(error_model="numpy")
def _mean_of_nearest(
    log: tuple[np.ndarray, ...],
    chains: Chains,
    postings: Postings,
    profile: SparseCounts,
    user: int,
    slots: np.ndarray,
    sums: np.ndarray,
) -> SparseCounts:
    """By item: the mean of the nearest other users' unit vectors, weighted by their cosines."""
    last_of_user, shares, squares = log
    items, values = damped(profile, chains.counts)
    limit = min(max(_SEARCHED_USERS // len(items), 10), 500)
    newest = newest_of(items, limit, chains, postings)
    users, cosines = products_with(newest, chains.counts, shares, items, values, limit, sums)
    for at in range(len(users)):
        length = np.sqrt(squares[np.uint64(users[at])] + _TINY)
        cosines[at] = cosines[at] / length if users[at] != user else 0
    nearest = leaders((users, cosines), np.int64(_NEIGHBOURS), any_key(), slots)
    factors = values_of((users, cosines), nearest, slots)
    total = 0.0
    for at in range(len(nearest)):
        total += factors[at]
    divisor = max(np.float32(total), _TINY)
    for at in range(len(nearest)):
        factors[at] = factors[at] / np.sqrt(squares[nearest[at]] + _TINY) / divisor
    return sum_of_vectors(chains.nodes, last_of_user, shares, nearest, factors, np.int64(_EVENTS_PER_NEIGHBOUR), sums)


@kernel(error_model="numpy")
def _fill(means: SparseCounts, items: np.ndarray, slots: np.ndarray, out: np.ndarray) -> None:
    values = values_of(means, items, slots)
    for column in range(len(items)):
        out[0, column] = log1p(100 * values[column])
