"""Which few hundred items the ranker orders."""

from functools import cache

import numpy as np

from recbole_vq.kernels.evidence import leaders_of_all
from recbole_vq.ranker.evidence import Evidence

FEW_ITEMS = 500
"""Where the filters leave no more than this, every item is a candidate."""
_SHARES = (
    ("pairs", 0.5),
    ("ease", 0.2),
    ("ease", 0.25),
    ("neighbours", 0.2),
    ("clock", 0.1),
    ("clock", 0.2),
    ("own", 2),
)
"""What each of the counts adds, in the order of `choose`, as a share of the model's candidates."""


def choose(evidence: Evidence, from_model: np.ndarray, listable: np.ndarray) -> np.ndarray:
    """Sorted: the model's best, the counts' best, what sells, and the user's own. `listable` [items] is bool."""
    if (count := np.count_nonzero(listable)) <= FEW_ITEMS:
        return np.flatnonzero(listable)
    plan, barred = evidence.counters.plan, len(evidence.log.item_counts) - int(count) + len(evidence.profile[0])
    selling = evidence.selling.tallies(barred + plan.candidates)
    tallies = evidence.pair_strengths, evidence.recent_ease, evidence.ease, evidence.neighbours, *selling
    counts = _counts(plan.candidates, plan.without)
    items = leaders_of_all(
        from_model.astype(np.int64), tallies, counts, evidence.profile, listable, evidence.reading.slots
    )
    items.sort()
    return items


@cache
def _counts(candidates: int, without: tuple[str, ...]) -> np.ndarray:
    return np.array([0 if group in without else round(share * candidates) for group, share in _SHARES])
