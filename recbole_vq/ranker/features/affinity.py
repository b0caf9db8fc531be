"""How near a candidate lies to single items of the history, by the first stage's own vectors.

The first stage sums a history up in one query, which blurs a user's separate interests. Here each item speaks alone.
"""

import numpy as np

from recbole_vq.families.counts.people import share_of_repeats
from recbole_vq.families.scorer import Scorer
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.families.sequence.kernels import row_products
from recbole_vq.ranker.evidence import Evidence
from recbole_vq.ranker.group import FeatureGroup, Names, named
from recbole_vq.ranker.spec import RankerSpec
from recbole_vq.store.log import EventLog

_SHARPNESS = np.float32(10)
"""Two items' affinity is exp(this × their cosine)."""
_CROWD = 1024
_LARGE_CATALOGUE = 100_000
"""Above this many items, a list's candidates have seldom been met before, so the crowd is a quarter of the size."""
_MOST_REPEATS = 0.2


class Affinity(FeatureGroup):
    """Each feature is the log of a mean affinity: to the history under each of `FADINGS`, and to the crowd.

    The crowd is the items that were most popular in training. An item that is near to all of those is no sign of taste.
    """

    name = "affinity"
    features = named(name, "latest few many crowd")
    is_fitted = True

    def __init__(self, inputs: ScorerInputs, spec: RankerSpec) -> None:
        super().__init__(inputs, spec)
        self._inputs = inputs
        self._crowd: _Crowd | None = None

    @classmethod
    def suits(cls, log: EventLog) -> bool:
        """Where users keep returning to their own items, these features add a tenth to a list's time, and no hits."""
        return share_of_repeats(log) < _MOST_REPEATS

    def fill(self, evidence: Evidence, items: np.ndarray, out: np.ndarray) -> Names:
        first = evidence.first_stage
        if first is None or (vectors := first.model.learned_vectors(items)) is None:
            return ()
        sources = first.model.learned_vectors(evidence.sources)
        assert sources is not None
        if self._crowd is None:
            self._crowd = _Crowd(first.model, self._inputs)
        shares = evidence.faded_means_of_sources.astype(np.float32)
        out[: len(shares)] = np.log(np.einsum("fs,is->fi", shares, _affinities(vectors, sources)))
        out[len(shares)] = self._crowd.log_affinities(items, vectors)
        return self.features


class _Crowd:
    """An item's affinity to it is worked out when that is first a candidate, so a large catalogue loads no slower."""

    def __init__(self, model: Scorer, inputs: ScorerInputs) -> None:
        counts = inputs.arrays["items"]["training_counts"]
        size = _CROWD // 4 if len(counts) > _LARGE_CATALOGUE else _CROWD
        self._members = np.argsort(-counts, kind="stable")[:size]
        vectors = model.learned_vectors(self._members)
        assert vectors is not None
        self._vectors = vectors
        self._known = np.full(len(inputs.items), np.nan, dtype=np.float32)

    def log_affinities(self, items: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        is_new = np.isnan(self._known[items])
        if is_new.any():
            affinities = _affinities(vectors[is_new], self._vectors)
            # A member's affinity to itself would outweigh all the others.
            affinities[items[is_new, None] == self._members] = 1
            self._known[items[is_new]] = np.log(affinities.mean(1))
        return self._known[items]


def _affinities(vectors: np.ndarray, others: np.ndarray) -> np.ndarray:
    """[vectors, others], without BLAS, whose result for one item may change with the others in the call."""
    rows = others
    if missing := -len(others) % 4:
        rows = np.concatenate([others, np.zeros((missing, others.shape[1]), dtype=np.float32)])
    cosines = row_products(vectors, rows)
    return np.exp(_SHARPNESS * cosines[:, : len(others)])
