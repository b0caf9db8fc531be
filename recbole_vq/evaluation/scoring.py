"""Judging a scorer, which is how a list is made in serving, under the protocol of a loader."""

from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_matrix

from recbole_vq.data.ranking_loader import RankingLoader
from recbole_vq.evaluation.collector import TieAwareCollector
from recbole_vq.evaluation.masking import mask, pair_tensors
from recbole_vq.evaluation.metrics import Ranks, TieAwareEvaluator
from recbole_vq.families.scorer import Scorer
from recbole_vq.progress import in_batches


def rank_with(
    loader: RankingLoader, scorer: Scorer, *, offered: np.ndarray | None = None, config: Any = None
) -> tuple[dict[str, float], Ranks]:
    """The metrics, and where each held-out item stands. Only items that are `offered` [items] of bool are ranked.

    `config` names the metrics, and is by default the loader's.
    """
    config = loader.config if config is None else config
    collector = TieAwareCollector(config)
    collector.data_collect(loader.training_view())
    if offered is None:
        offered = np.ones(loader.dataset.item_num - 1, dtype=bool)
    depth = len(offered) if collector.register.need("rec.meanrank") else max(collector.topk)
    for rows in in_batches(len(loader.users), min(loader.step, scorer.batch_size), "Ranking"):
        scores = _scores(loader, scorer, rows, offered, depth)
        collector.eval_batch_collect(torch.from_numpy(scores), None, *pair_tensors(loader.positives[rows]))
    metrics = TieAwareEvaluator(config).evaluate(collector.get_data_struct())
    assert collector.ranks is not None
    return metrics, collector.ranks


def item_lists(matrix: csr_matrix) -> list[np.ndarray]:
    """Each row's items, numbered from 0."""
    return np.split(matrix.indices.astype(np.int64) - 1, matrix.indptr[1:-1])


def _scores(loader: RankingLoader, scorer: Scorer, rows: slice, offered: np.ndarray, depth: int) -> np.ndarray:
    """[rows, 1 + items]: column 0 is RecBole's padding, and an item that is not ranked has -inf."""
    queries, hidden = loader.queries(rows), loader.hidden[rows]
    scored = scorer.shortlist(queries, offered, item_lists(hidden))
    scores = np.full(hidden.shape, -np.inf, dtype=np.float32)
    if loader.candidates is None:
        scores[:, 1:] = scored.leading(depth)
    else:
        for row, items in enumerate(item_lists(loader.candidates[rows])):
            scores[row, items + 1] = scored.of(row, items)
    mask(scores, hidden, None, offered)
    return scores
