"""The hashing evaluator: ranks from packed bits, with no users x items matrix, for RecBole's collector and metrics."""

import numpy as np

from recbole_vq.families.binary.hamming import rank_counts
from recbole_vq.plugin.data.ranking_loader import RankingLoader
from recbole_vq.plugin.evaluation.collector import TieAwareCollector
from recbole_vq.plugin.models.hashing import HashingRecommender


def collect_hamming_ranks(
    collector: TieAwareCollector, loader: RankingLoader, user_codes: np.ndarray, item_codes: np.ndarray
) -> None:
    """Give `collector` the place of each held-out item of `loader`. Codes are uint8, with RecBole's padding row."""
    positives = loader.positives
    hidden = loader.hidden
    candidates = loader.candidates
    above, tied = rank_counts(
        user_codes[loader.users],
        item_codes,
        (positives.indptr, positives.indices),
        hidden=(hidden.indptr, hidden.indices),
        candidates=None if candidates is None else (candidates.indptr, candidates.indices),
        first_item=1,
    )
    collector.collect_ranks(np.repeat(np.arange(len(loader.users)), np.diff(positives.indptr)), above, tied)


def needs_scores(model: HashingRecommender, collector: TieAwareCollector) -> bool:
    """Whether counts of bits will not do: a metric reads whole lists, or a subclass scores in a way of its own."""
    own_scores = any(
        getattr(type(model), method) is not getattr(HashingRecommender, method)
        for method in ("full_sort_predict", "score")
    )
    return own_scores or collector.needs_scores
