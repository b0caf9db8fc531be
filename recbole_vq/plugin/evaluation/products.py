"""The evaluator of the sequence models: ranks from queries and item vectors, with no users x items matrix."""

from itertools import islice

import numpy as np
import torch
from scipy.sparse import csr_matrix, vstack

from recbole_vq.families.search.index import Shifts
from recbole_vq.families.search.standings import Standings
from recbole_vq.plugin.data.ranking_loader import RankingBatch, RankingLoader
from recbole_vq.plugin.evaluation.collector import TieAwareCollector
from recbole_vq.plugin.evaluation.masking import pairs
from recbole_vq.plugin.models.packed import PackedRecommender

_USERS_AT_ONCE = 8192
"""So many that the few who meet the whole catalogue still make an efficient matrix product."""


def ranks_by_products(model: PackedRecommender, loader: RankingLoader, collector: TieAwareCollector) -> bool:
    """Whether `collect_product_ranks` applies. A GPU is quicker at simply scoring everything."""
    if getattr(model.full_sort_predict, "__func__", None) is not PackedRecommender.full_sort_predict:
        return False
    in_float32 = model.item_counts.is_cpu and all(part.dtype == torch.float32 for part in model.parameters())
    return in_float32 and loader.candidates is None and not collector.needs_scores


@torch.no_grad()
def collect_product_ranks(collector: TieAwareCollector, loader: RankingLoader, model: PackedRecommender) -> None:
    """Give `collector` the place of each held-out item of `loader`, as far as its metrics read."""
    vectors, biases = (part.numpy() for part in model.eval().item_terms())
    standings = Standings(vectors, biases, np.arange(1, len(vectors)))
    batches = (_read(model, batch) for batch in loader)
    while some := list(islice(batches, -(-_USERS_AT_ONCE // loader.step))):
        queries, shifts, positives = zip(*some, strict=True)
        wanted = pairs(vstack(positives, format="csr"))
        counts = standings.tie_counts(np.concatenate(queries), Shifts.stacked(shifts), wanted, max(collector.topk))
        collector.collect_ranks(wanted[0], *counts)


def _read(model: PackedRecommender, batch: RankingBatch) -> tuple[np.ndarray, Shifts, csr_matrix]:
    queries, history = model.query_terms(batch.interaction)
    shifts = Shifts.summed(len(queries), *(part.numpy() for part in history))
    return queries.numpy(), shifts.hiding_pairs(*pairs(batch.hidden)), batch.positives
