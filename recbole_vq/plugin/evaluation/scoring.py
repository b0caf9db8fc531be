"""Judging a scorer, which is how a list is made in serving, under the protocol of a loader."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_matrix

from recbole_vq.corpus.corpus import LARGE_LOG_ABOVE
from recbole_vq.families.scorer import Scorer, Scores
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.families.search.index import Found
from recbole_vq.families.search.ranks import tie_counts
from recbole_vq.kernels.threads import over_batches, thread_count
from recbole_vq.plugin.data.ranking_loader import RankingLoader
from recbole_vq.plugin.evaluation.collector import TieAwareCollector
from recbole_vq.plugin.evaluation.masking import mask, pair_tensors, pairs
from recbole_vq.plugin.evaluation.metrics import Ranks, TieAwareEvaluator
from recbole_vq.progress import in_batches
from recbole_vq.store.log import EventLog

_FEW_ITEMS = 2**15
"""Up to this many, all scores cost little more than the best few."""
_FEWEST_LISTS = 2000
_MOST_EVENTS = LARGE_LOG_ABOVE
"""The bounds within which a second thread pays. It derives its own counts from the log, which takes time and memory."""


def for_each_thread(inputs: ScorerInputs, lists: int) -> list[ScorerInputs]:
    """ScorerInputs for one scorer or two, which share no scratch space. The log must not grow while they live.

    A third thread would only wait for the GIL, since only the kernels release it.
    """
    log = inputs.log
    if thread_count() < 2 or lists < _FEWEST_LISTS or len(log) > _MOST_EVENTS:
        return [inputs]
    return [inputs, replace(inputs, log=log.view(EventLog.twin))]


def rank_with(
    loader: RankingLoader, *scorers: Scorer, offered: np.ndarray | None = None, config: Any = None
) -> tuple[dict[str, float], Ranks]:
    """The metrics, and where each held-out item stands. Only items that are `offered` [items] of bool are ranked.

    `config` names the metrics, and is by default the loader's. A second scorer is the same, for a second thread.
    """
    config = loader.config if config is None else config
    collector = TieAwareCollector(config)
    collector.data_collect(loader.training_view())
    if offered is None:
        offered = np.ones(loader.dataset.item_num - 1, dtype=bool)
    depth = len(offered) if collector.register.need("rec.meanrank") else max(collector.topk)
    by_lists = len(offered) > _FEW_ITEMS and loader.candidates is None and not collector.needs_scores

    def score(scorer: Scorer, rows: slice) -> Callable[[], None]:
        """The call that hands these rows to the collector."""
        hidden = item_lists(loader.hidden[rows])
        positives = loader.positives[rows]
        scored = scorer.shortlist(loader.queries(rows), offered, hidden)
        if not collector.needs_scores:
            scored = scored.only_placing(item_lists(positives))
        if by_lists and _settles(found := scored.top(2 * depth, offered, hidden), depth):
            return partial(collector.collect_ranks, *_places_in(found, positives))
        scores = _scores(loader, scored, rows, offered, depth)
        return partial(collector.eval_batch_collect, torch.from_numpy(scores), None, *pair_tensors(positives))

    batches = in_batches(len(loader.users), min(loader.step, scorers[0].batch_size), "Ranking")
    over_batches(scorers, batches, score, lambda collect: collect())
    metrics = TieAwareEvaluator(config).evaluate(collector.get_data_struct())
    assert collector.ranks is not None
    return metrics, collector.ranks


def item_lists(matrix: csr_matrix) -> list[np.ndarray]:
    """Each row's items, numbered from 0."""
    items = matrix.indices.astype(np.int64) - 1
    return [items[start:stop] for start, stop in pairwise(matrix.indptr.tolist())]


def _settles(found: Found, depth: int) -> bool:
    """Whether each list holds every item that ties for a place within `depth`."""
    last = found.scores[:, -1]
    return found.scores.shape[1] > depth and bool(((found.scores[:, depth - 1] > last) | np.isneginf(last)).all())


def _places_in(found: Found, positives: csr_matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows of the held-out items, and their `tie_counts` within the lists."""
    rows, columns = pairs(positives)
    # A last column of -inf stands for the items that are not listed.
    scores = np.pad(found.scores, ((0, 0), (0, 1)), constant_values=-np.inf)
    listed = np.pad(found.items[rows] == columns[:, None] - 1, ((0, 0), (0, 1)), constant_values=True)
    return rows, *tie_counts(scores, rows, listed.argmax(1))


def _scores(loader: RankingLoader, scored: Scores, rows: slice, offered: np.ndarray, depth: int) -> np.ndarray:
    """[rows, 1 + items]: column 0 is RecBole's padding, and an item that is not ranked has -inf."""
    hidden = loader.hidden[rows]
    scores = np.empty(hidden.shape, dtype=np.float32)
    if loader.candidates is None:
        scores[:, 1:] = scored.leading(depth)
    else:
        scores.fill(-np.inf)
        for row, items in enumerate(item_lists(loader.candidates[rows])):
            scores[row, items + 1] = scored.of(row, items)
    mask(scores, hidden, None, offered)
    return scores
