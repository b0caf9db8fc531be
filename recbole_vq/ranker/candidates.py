"""Which few hundred items the ranker orders."""

import numpy as np

from recbole_vq.kernels.tallies import EVERY_KEY, Tally, leaders
from recbole_vq.ranker.evidence import Evidence

FEW_ITEMS = 500
"""Where the filters leave no more than this, every item is a candidate."""


def choose(evidence: Evidence, from_model: np.ndarray, listable: np.ndarray) -> np.ndarray:
    """Sorted: the model's best, the counts' best, what sells, and the user's own. `listable` [items] is bool."""
    if np.count_nonzero(listable) <= FEW_ITEMS:
        return np.flatnonzero(listable)
    plan, new = evidence.counters.plan, listable & evidence.unseen[: len(listable)]
    chosen = [from_model[listable[from_model]]]

    def add(share: float, tally: Tally, eligible: np.ndarray = new) -> None:
        chosen.append(leaders(*tally, round(share * plan.candidates), eligible))

    if "pairs" not in plan.without:
        add(0.5, evidence.pair_strengths)
    if "ease" not in plan.without:
        add(0.2, evidence.recent_ease)
        add(0.25, evidence.ease)
    if "neighbours" not in plan.without:
        add(0.2, evidence.neighbours)
    if "clock" not in plan.without:
        for share, sales in zip((0.1, 0.2), evidence.sales, strict=False):
            add(share, (EVERY_KEY, sales))
    if "own" not in plan.without:
        add(2, (evidence.own, evidence.own_shares), listable)
    items = np.concatenate(chosen)
    items.sort()
    return np.concatenate([items[:1], items[1:][items[1:] != items[:-1]]])
