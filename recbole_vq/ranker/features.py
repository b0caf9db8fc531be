"""What the ranker knows of each candidate. No feature names an item, so all mean the same in every catalogue.

A feature is named GROUP.NAME. Each group fills the first rows of the zeros `out` [features, candidates], and returns
their names. `tests/ranker_formulas.py` has every feature as a plain formula.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from recbole_vq.kernels import features as kernels
from recbole_vq.kernels.evidence import FADINGS
from recbole_vq.kernels.pairs import CHANNELS, TRANSITION
from recbole_vq.ranker.evidence import HALF_LIVES, Evidence

Names = tuple[str, ...]


def _named(group: str, names: str) -> Names:
    return tuple(f"{group}.{name}" for name in names.split())


_CONTEXT = _named("context", "popularity bought_again last_popularity length baskets last_basket repeats")
POPULARITY = _CONTEXT[0]
"""It counts other users' events alone."""
_MODEL = _named("model", "standing score rank unit")
_PAIRS = tuple(f"pairs.{channel}{mix}" for mix in range(4) for channel in CHANNELS)
_EASE = _named("ease", "all recent hop")
_NEIGHBOURS = _named("neighbours", "mean")
_WORDS = _named("words", "0 1 2")
_CLOCK = _named("clock", "sales0 sales1 sales2 all_sales idle last_gap usual_gap")
_FADING_DEMAND = _named("demand", "first again small share_first share_again share_small share_all rate")
_DEMAND = (*(f"{name}{place}" for name in _FADING_DEMAND for place in range(3)), "demand.buyers", "demand.young")
_OWN = _named("own", "any count share in_last faded slowly_faded profile age recency")
_OWN_TIMES = _named("own", "since_last since_first of_late of_old")
_OWN_WEIGHTS = _named("own", "weight last_weight")
_OF_OTHERS = _PAIRS + _EASE + _NEIGHBOURS + _CLOCK
_FIXED = len(_CONTEXT + _MODEL + _OF_OTHERS + _WORDS + _OWN + _OWN_TIMES + _OWN_WEIGHTS)
_FADED_MEANS = [FADINGS / total[:, None] for total in FADINGS.cumsum(1).T]
"""By the number of items, less one."""


class Features(NamedTuple):
    """`matrix` is float32, with a row for each of `names`, then one of zeros, and a column for each candidate."""

    names: Names
    matrix: np.ndarray


class ModelView(NamedTuple):
    """The first stage's scores of the candidates, and of its own best unseen items, best first."""

    scores: np.ndarray
    best: np.ndarray

    def scale(self) -> tuple[float, float]:
        """The zero and the unit of a scale that any model shares: 1 for its best item, and 0 for its last."""
        first, last = (self.best[0], self.best[-1]) if len(self.best) else (0.0, 0.0)
        return float(last), float(first - last) or 1.0


def describe(evidence: Evidence, items: np.ndarray, model: ModelView | None) -> Features:
    """The features of the distinct int64 `items`. Those that this log or list has nothing for are left out."""
    plan = evidence.counters.plan
    varying = 2 * len(plan.kinds) + len(plan.attributes) + (0 if "demand" in plan.without else len(_DEMAND))
    matrix = np.zeros((_FIXED + varying + 1, len(items)), dtype=np.float32)
    names = _context(evidence, items, matrix)
    if model is not None and "model" not in plan.without:
        kernels.fill_model(*model, *model.scale(), matrix[len(names) :])
        names += _MODEL
    for name, group in _GROUPS.items():
        if name not in plan.without:
            names += group(evidence, items, matrix[len(names) :])
    return Features(names, matrix[: len(names) + 1])


def as_matrix(features: Features, names: Names) -> np.ndarray:
    """float32 [names, candidates], with 0 for a feature that is left out. It may be a view of `features`."""
    return features.matrix[:-1] if names == features.names else features.matrix[_rows(features.names, names)]


@lru_cache(maxsize=256)
def _rows(given: Names, wanted: Names) -> np.ndarray:
    return np.array([given.index(name) if name in given else len(given) for name in wanted], dtype=np.int64)


def _context(evidence: Evidence, items: np.ndarray, out: np.ndarray) -> Names:
    reading, history = evidence.reading, (evidence.events, evidence.ages, len(evidence.profile[0]))
    kernels.fill_context(reading.for_context, evidence.user, *history, items, reading.slots, out)
    return _CONTEXT


def _pairs(evidence: Evidence, items: np.ndarray, out: np.ndarray) -> Names:
    counts = out[: len(_PAIRS)].reshape(len(evidence.mixes), len(CHANNELS), len(items))
    evidence.count_pairs(evidence.mixes, items, counts)
    # The transition term, which comes last, is a logarithm already. NumPy's log is far quicker than its log1p.
    plain = counts[:, :TRANSITION]
    np.log(plain + 1, out=plain)
    return _PAIRS


def _ease(evidence: Evidence, items: np.ndarray, out: np.ndarray) -> Names:
    reading, tallies = evidence.reading, (evidence.ease, evidence.recent_ease, evidence.pair_strengths)
    counts = evidence.counters.ease, reading.item_counts, tallies, evidence.profile[0]
    kernels.fill_ease(*counts, items, reading.slots, reading.sums, out)
    return _EASE


def _neighbours(evidence: Evidence, items: np.ndarray, out: np.ndarray) -> Names:
    kernels.fill_neighbours(evidence.neighbours, items, evidence.reading.slots, out)
    return _NEIGHBOURS


def _words(evidence: Evidence, items: np.ndarray, out: np.ndarray) -> Names:
    if not (words := evidence.counters.words):
        return ()
    np.sqrt(words.cosines(evidence.latest, _FADED_MEANS[len(evidence.latest) - 1], items), out=out[:3])
    return _WORDS


def _clock(evidence: Evidence, items: np.ndarray, out: np.ndarray) -> Names:
    if not evidence.log.timed:
        return ()
    selling = evidence.selling
    kernels.fill_clock(selling.sales, selling.total, _clock_of(evidence), evidence.ages, items, out)
    return _CLOCK


def _demand(evidence: Evidence, items: np.ndarray, out: np.ndarray) -> Names:
    if not evidence.log.timed:
        return ()
    evidence.reading.demand(evidence.time).fill(items, out)
    return _DEMAND


def _own(evidence: Evidence, items: np.ndarray, out: np.ndarray) -> Names:
    """Over the whole history, however long."""
    places, columns = kernels.columns_of(evidence.events, items, evidence.reading.slots)
    if not len(places):
        return ()
    history, names = evidence.history, _OWN
    kernels.fill_own(places, columns, evidence.ages, evidence.shares, out)
    if evidence.log.timed:
        kernels.fill_own_times(places, columns, _clock_of(evidence), out[len(names) :])
        names += _OWN_TIMES

    def add(own_names: Names, values: np.ndarray, latest: np.ndarray) -> Names:
        out[len(names)] = np.log1p(np.bincount(columns, values, len(items)))
        out[len(names) + 1, columns] = latest
        return names + own_names

    if history.weights is not None:
        weights = history.weights[places]
        names = add(_OWN_WEIGHTS, weights, np.log1p(weights))
    if history.kinds is not None:
        for kind, name in enumerate(history.kind_names):
            if name in evidence.counters.plan.kinds:
                matches = history.kinds[places] == kind
                names = add((f"own.count_of.{name}", f"own.last_is.{name}"), matches, matches)
    return names


def _attributes(evidence: Evidence, items: np.ndarray, out: np.ndarray) -> Names:
    """How near a candidate's price, brand or the like is to those of the history's latest items."""
    names: Names = ()
    sources = evidence.latest
    for name, values in evidence.counters.attributes.items():
        if values.dtype == object:
            shares: dict[str, float] = {}
            for value, share in zip(values[sources].tolist(), _FADED_MEANS[len(sources) - 1][2].tolist(), strict=False):
                shares[value] = shares.get(value, 0.0) + share * bool(value)
            out[len(names)] = [shares.get(value, 0.0) for value in values[items].tolist()]
            names += (f"attributes.same.{name}",)
        elif kernels.fill_above(values, sources, items, out[len(names) :]):
            names += (f"attributes.above.{name}",)
    return names


def _clock_of(evidence: Evidence) -> kernels.Clock:
    return *evidence.times, evidence.counters.plan.span * HALF_LIVES[0]


_GROUPS: dict[str, Callable[[Evidence, np.ndarray, np.ndarray], Names]] = {
    "pairs": _pairs,
    "ease": _ease,
    "neighbours": _neighbours,
    "words": _words,
    "clock": _clock,
    "demand": _demand,
    "own": _own,
    "attributes": _attributes,
}
