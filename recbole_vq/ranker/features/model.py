"""The first stage's score and rank of a candidate, measured against its own best items."""

import numpy as np

from recbole_vq.families.scorer import Reason
from recbole_vq.kernels.jit import kernel
from recbole_vq.ranker.evidence import Evidence
from recbole_vq.ranker.fast_math import log1p
from recbole_vq.ranker.group import FeatureGroup, Names, Reasons, named

STANDING = "model.standing"
"""The score on `FirstStage.scale`."""
_FURTHEST = np.float32(3)


class Model(FeatureGroup):
    name = "model"
    features = named(name, "standing score rank unit")
    is_fitted = True
    log_specific = named(name, "score unit")
    explains = ("model.", "affinity.")

    def fill(self, evidence: Evidence, items: np.ndarray, out: np.ndarray) -> Names:
        first = evidence.first_stage
        if first is None:
            return ()
        _fill(first.scores.of(first.row, items), first.best, *first.scale(), out)
        return self.features

    def reasons(self, evidence: Evidence, items: np.ndarray) -> Reasons:
        first = evidence.first_stage
        assert first is not None
        return [_naming_an_item(reasons) for reasons in first.scores.reasons(first.row, items)]


def _naming_an_item(reasons: list[Reason]) -> Reason | None:
    return next((reason for reason in reasons if reason.item is not None), None)


@kernel(error_model="numpy")
def _fill(scores: np.ndarray, best: np.ndarray, zero: float, unit: float, out: np.ndarray) -> None:
    for column in range(len(scores)):
        score = scores[column]
        # A binary search without branches, for how many of the descending `best` are higher.
        above = 0
        span = len(best)
        while span > 1:
            half = span // 2
            above += half * (best[np.uint64(above + half - 1)] > score)
            span -= half
        above += span and best[above] > score
        standing = (score - np.float32(zero)) / np.float32(unit)
        standing = min(max(standing, -_FURTHEST), _FURTHEST)
        out[0, column] = standing
        out[1, column] = standing * unit
        out[2, column] = log1p(above)
        out[3, column] = unit
