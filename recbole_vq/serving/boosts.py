"""What a boost does to one query's scores: it multiplies odds, whatever the scores say about those."""

from collections.abc import Sequence
from enum import Enum, auto

import numpy as np

from recbole_vq.families.scorer import DenseScores, Scores
from recbole_vq.families.search.ranks import top_k
from recbole_vq.serving.rules import Boost, passing
from recbole_vq.serving.served import Served

_MOST_RESCORED = 250
"""The ranker scores up to this many raised items beside its candidates: the best by the first stage."""


class Scale(Enum):
    """What scores are."""

    LOG_ODDS = auto()
    ODDS = auto()
    ORDER = auto()
    """They only put items in order. An item's odds are then taken to be 1 over its place."""


def log_factors(served: Served, boosts: Sequence[Boost]) -> np.ndarray | None:
    """float32 [items]: the logarithm of the product of each item's boosts. None if no item has any."""
    if not boosts:
        return None
    lifts = np.zeros(len(served.state.items), dtype=np.float32)
    for conditions, by in boosts:
        lifts[passing(served, conditions)] += np.log(by)
    return lifts if lifts.any() else None


def boosted(scores: Scores, scale: Scale, lifts: np.ndarray, listable: np.ndarray, tie_order: np.ndarray) -> Scores:
    """`lifts` are the `log_factors`, and `listable` [items] of bool says which items the list may hold."""
    [row] = scores.dense()
    if scale is Scale.ODDS:
        # The limit keeps many large factors finite.
        row *= np.exp(lifts.clip(-50, 50))
    elif scale is Scale.ORDER:
        row = log_odds_by_place(np.where(listable, row, -np.inf), tie_order) + lifts
    else:
        unranked = np.isneginf(scores.leading(0)[0])
        raised = np.flatnonzero(listable & unranked & (lifts > 0))
        if len(raised) > _MOST_RESCORED:
            raised = raised[top_k(row[raised] + lifts[raised], _MOST_RESCORED, tie_order[raised])]
        row[raised] = scores.of(0, raised)
        row += lifts
    return DenseScores(row[None], tie_order)


def log_odds_by_place(scores: np.ndarray, tie_order: np.ndarray) -> np.ndarray:
    """float32: -log of each score's place, counted from 1. -inf stays."""
    finite = np.flatnonzero(scores > -np.inf)
    # Integers that are ordered as the floats are, with the tie order below them: one quick sort settles both.
    bits = (0 - scores[finite].astype(np.float32)).view(np.int32).astype(np.int64)
    keys = np.where(bits < 0, bits ^ 0x7FFFFFFF, bits) << 32 | tie_order[finite]
    odds = np.full(len(scores), -np.inf, dtype=np.float32)
    odds[finite[keys.argsort()]] = 0 - np.log(np.arange(1, len(finite) + 1))
    return odds
