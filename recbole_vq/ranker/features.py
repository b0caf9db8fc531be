"""What the ranker knows of each candidate. No feature names an item, so all mean the same in every catalogue.

A feature is named GROUP.NAME. Its value is an array over the candidates, or one number for all of them.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from recbole_vq.kernels.pairs import CHANNELS, TRANSITION
from recbole_vq.kernels.rows import take_rows
from recbole_vq.ranker.evidence import FADINGS, HALF_LIVES, Evidence

Features = dict[str, Any]
_FURTHEST = 3.0
_PAIR_NAMES = [f"pairs.{channel}{mix}" for mix in range(4) for channel in CHANNELS]


class ModelView(NamedTuple):
    """The first stage's scores of the candidates, and of its own best unseen items, best first."""

    scores: np.ndarray
    best: np.ndarray

    def standing(self) -> tuple[np.ndarray, float]:
        """Scores on a scale that any model shares, 1 for its best item and 0 for its last; and the unit of that."""
        first, last = (self.best[0], self.best[-1]) if len(self.best) else (0.0, 0.0)
        unit = float(first - last) or 1.0
        return (self.scores - last) / np.float32(unit), unit


def describe(evidence: Evidence, items: np.ndarray, model: ModelView | None) -> Features:
    """The features of the sorted `items`. Those that this log or list has nothing for are left out."""
    without = evidence.counters.plan.without
    features = _context(evidence, items) | ({} if model is None or "model" in without else _model(model))
    for name, group in _GROUPS.items():
        if name not in without:
            features |= group(evidence, items)
    return features


def _model(model: ModelView) -> Features:
    standing, unit = model.standing()
    standing = standing.clip(-_FURTHEST, _FURTHEST)
    return {
        "model.standing": standing,
        "model.score": standing * unit,
        "model.rank": np.log1p(np.searchsorted(-model.best, -model.scores)),
        "model.unit": unit,
    }


def _context(evidence: Evidence, items: np.ndarray) -> Features:
    (counts, buyers), ages = evidence.of_others(items), evidence.ages
    return {
        "context.popularity": np.log1p(counts),
        "context.bought_again": np.log((counts + 2) / (buyers + 2)),
        "context.last_popularity": np.log1p(evidence.log.item_counts[evidence.events[-1]]),
        "context.length": np.log1p(len(ages)),
        "context.baskets": np.log1p(ages[0]),
        "context.last_basket": np.log1p(np.count_nonzero(ages == 0)),
        "context.repeats": 1 - len(evidence.own) / len(ages),
    }


def _pairs(evidence: Evidence, items: np.ndarray) -> Features:
    met, counts = evidence.pairs
    _, mixes, width = counts.shape
    counts = take_rows(met, counts.reshape(len(met), mixes * width), items)
    columns = counts.T.reshape(mixes, width, len(items))[:, : len(CHANNELS)].copy()
    # The transition term, which comes last, is a logarithm already. NumPy's log is far quicker than its log1p.
    columns[:, :TRANSITION] = np.log(1 + columns[:, :TRANSITION])
    return dict(zip(_PAIR_NAMES, columns.reshape(-1, len(items)), strict=True))


def _ease(evidence: Evidence, items: np.ndarray) -> Features:
    scores = {"ease.all": evidence.ease, "ease.recent": evidence.recent_ease, "ease.hop": evidence.second_hop}
    return {name: np.arcsinh(10 * values[items]) for name, values in scores.items()}


def _neighbours(evidence: Evidence, items: np.ndarray) -> Features:
    return {"neighbours.mean": np.log1p(100 * evidence.neighbours[items])}


def _words(evidence: Evidence, items: np.ndarray) -> Features:
    if not (words := evidence.counters.words):
        return {}
    sources = evidence.events[::-1][: len(FADINGS)].copy()
    shares = FADINGS[: len(sources)]
    cosines = np.sqrt(words.cosines(sources, shares / shares.sum(0), items))
    return {f"words.{mix}": column for mix, column in enumerate(cosines.T)}


def _clock(evidence: Evidence, items: np.ndarray) -> Features:
    if evidence.times is None:
        return {}
    features = {f"clock.sales{place}": np.log1p(sales[items]) for place, sales in enumerate(evidence.sales)}
    (times, now), ages, unit = evidence.times, evidence.ages, _unit(evidence)
    earlier = np.count_nonzero(ages)
    return features | {
        "clock.all_sales": np.log1p(evidence.sales[1].sum()),
        "clock.idle": np.log1p((now - times[-1]) / unit),
        "clock.last_gap": np.log1p(abs(times[-1] - times[earlier - 1]) / unit) if earlier else -1.0,
        "clock.usual_gap": np.log1p(abs(times[-1] - times[0]) / unit / max(ages[0], 1)),
    }


def _own(evidence: Evidence, items: np.ndarray) -> Features:
    """Over the whole history, however long."""
    history = evidence.history
    places = items.searchsorted(evidence.events).clip(max=len(items) - 1)
    events = np.flatnonzero(items[places] == evidence.events)
    places, ages = places[events], evidence.ages[events]

    def total(values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(places, values, len(items))

    def latest(values: np.ndarray, order: int = 1) -> np.ndarray:
        column = np.zeros(len(items))
        column[places[::order]] = values[::order]
        return column

    if not len(events):
        return {}
    count = total()
    features: Features = {
        "own.any": count > 0,
        "own.count": np.log1p(count),
        "own.share": count / (evidence.ages[0] + 1),
        "own.in_last": total(ages == 0),
        "own.faded": total(0.6**ages),
        "own.slowly_faded": np.log1p(total(0.9**ages)),
        "own.profile": np.sqrt(total(evidence.shares[events])),
        "own.age": latest(1 + np.log1p(ages)),
        "own.recency": latest(1 / (len(evidence.events) - events)),
    }
    if evidence.times is not None:
        times, now = evidence.times
        since = (now - times[events]).clip(0) / _unit(evidence)
        features |= {
            "own.since_last": latest(1 + np.log1p(since)),
            "own.since_first": latest(1 + np.log1p(since), -1),
            "own.of_late": np.log1p(total(np.exp2(-since / 16))),
            "own.of_old": np.log1p(total(np.exp2(-since / 64))),
        }
    if history.weights is not None:
        weights = history.weights[events]
        features |= {"own.weight": np.log1p(total(weights)), "own.last_weight": latest(np.log1p(weights))}
    if history.kinds is not None:
        for kind, name in enumerate(history.kind_names):
            if name in evidence.counters.plan.kinds:
                matches = history.kinds[events] == kind
                features |= {f"own.count_of.{name}": np.log1p(total(matches)), f"own.last_is.{name}": latest(matches)}
    return features


def _attributes(evidence: Evidence, items: np.ndarray) -> Features:
    """How near a candidate's price, brand or the like is to those of the history's latest items."""
    features: Features = {}
    sources = evidence.events[::-1][: len(FADINGS)]
    attributes = evidence.counters.items.attributes
    for name in filter(attributes.__contains__, evidence.counters.plan.attributes):
        had, values = attributes[name][sources], attributes[name][items]
        if values.dtype == object:
            shares: dict[str, float] = {}
            for value, share in zip(had.tolist(), FADINGS[:, 2].tolist(), strict=False):
                shares[value] = shares.get(value, 0.0) + share * bool(value)
            same = np.array([shares.get(value, 0.0) for value in values.tolist()])
            features[f"attributes.same.{name}"] = same / FADINGS[: len(had), 2].sum()
        elif len(had := had[~np.isnan(had)]):
            features[f"attributes.above.{name}"] = np.nan_to_num(np.arcsinh(values) - np.arcsinh(had).mean())
    return features


def _unit(evidence: Evidence) -> float:
    return evidence.counters.plan.span * HALF_LIVES[0]


_GROUPS: dict[str, Callable[[Evidence, np.ndarray], Features]] = {
    "pairs": _pairs,
    "ease": _ease,
    "neighbours": _neighbours,
    "words": _words,
    "clock": _clock,
    "own": _own,
    "attributes": _attributes,
}


def as_matrix(features: Features, names: tuple[str, ...], count: int) -> np.ndarray:
    """float32 [names, candidates], with 0 for a feature that is left out."""
    matrix = np.zeros((len(names), count), dtype=np.float32)
    for row, name in enumerate(names):
        if name in features:
            matrix[row] = features[name]
    return matrix
