"""What a ranker leaves unexplained in its held-out lists, and how much of that another scorer explains."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from recbole_vq.families.query import Query
from recbole_vq.families.scorer import Scorer


class Gain(NamedTuple):
    """A rise in the log-likelihood of the targets, in which each list counts once: for the usual list, and for all."""

    mean: float
    total: float


@dataclass(frozen=True)
class Residual:
    """For each list: its query, its candidates, the ranker's held-out scores of those, and which were targets."""

    queries: Sequence[Query]
    items: Sequence[np.ndarray]
    scores: Sequence[np.ndarray]
    wanted: Sequence[np.ndarray]

    def gain_of(self, scorer: Scorer) -> Gain:
        """Of the best weighted sum of the two scores, over the best multiple of the ranker's alone."""
        theirs = []
        for start in range(0, len(self.queries), scorer.batch_size):
            batch = slice(start, start + scorer.batch_size)
            scored = scorer.score(self.queries[batch])
            theirs += [_centred(scored.of(row, items)) for row, items in enumerate(self.items[batch])]
        both = np.stack([np.concatenate([*map(_centred, self.scores)]), np.concatenate(theirs)])
        mean = self._best_fit(both) - self._best_fit(both[:1])
        return Gain(mean, mean * len(self.queries))

    def _best_fit(self, terms: np.ndarray) -> float:
        """The mean log-likelihood under a softmax of the best weighted sum of `terms` [terms, candidates]."""
        lengths = np.array([*map(len, self.items)])
        starts = lengths.cumsum() - lengths
        shares = np.concatenate([wanted / wanted.sum() for wanted in self.wanted])

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            scores = weights @ terms
            scores -= np.maximum.reduceat(scores, starts).repeat(lengths)
            odds = np.exp(scores)
            sums = np.add.reduceat(odds, starts)
            slopes = odds / sums.repeat(lengths) - shares
            return (np.log(sums).sum() - shares @ scores) / len(starts), terms @ slopes / len(starts)

        return -float(minimize(loss, np.eye(len(terms))[0], jac=True, tol=1e-3).fun)


def _centred(scores: np.ndarray) -> np.ndarray:
    """An item that is not scored gets the mean."""
    is_scored = np.isfinite(scores)
    if not is_scored.any():
        return np.zeros(len(scores))
    return np.where(is_scored, scores - scores[is_scored].mean(), 0.0).astype(np.float64)
