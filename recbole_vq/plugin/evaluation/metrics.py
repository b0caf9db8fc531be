"""RecBole's top-k metrics as their exact expected value when ties are broken at random."""

from typing import Any, NamedTuple

import numpy as np
from recbole.evaluator import Evaluator
from recbole.evaluator.base_metric import TopkMetric

RANKS = "rec.ranks"


class Ranks(NamedTuple):
    """For each held-out item: its row, the candidates that score higher, and those that score equal, with itself.

    Rows are numbered from 0, and each has a held-out item.
    """

    rows: np.ndarray
    above: np.ndarray
    tied: np.ndarray

    def among(self, chosen: np.ndarray) -> "Ranks":
        """Those of the `chosen` held-out items, in the same lists. A row that has none is left out."""
        rows = np.unique(self.rows[chosen], return_inverse=True)[1]
        return Ranks(rows, self.above[chosen], self.tied[chosen])

    def groups(self) -> tuple["Ranks", np.ndarray, np.ndarray]:
        """The runs of tied held-out items, by row and rank: each run, its size, and the row's items before it."""
        order = np.lexsort((self.above, self.rows))
        rows, above, tied = (part[order] for part in self)
        firsts = np.flatnonzero((np.diff(rows, prepend=-1) != 0) | (np.diff(above, prepend=-1) != 0))
        earlier = firsts - np.searchsorted(rows, rows[firsts])
        return Ranks(rows[firsts], above[firsts], tied[firsts]), np.diff(firsts, append=len(rows)), earlier

    def resolved(self, *, best: bool) -> "Ranks":
        """The ranks if held-out items win every tie, or lose every one."""
        runs, sizes, _ = self.groups()
        firsts = runs.above if best else runs.above + runs.tied - sizes
        within = np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)
        return Ranks(np.repeat(runs.rows, sizes), np.repeat(firsts, sizes) + within, np.ones_like(within))


def per_user(metric: str, ranks: Ranks, k: int) -> np.ndarray:
    """[rows]: the expected `metric` at `k`, with RecBole's definitions."""
    held_out = np.bincount(ranks.rows)
    runs, sizes, earlier = ranks.groups()
    reaching = runs.above < k
    rows, above, tied, sizes, earlier = (part[reaching] for part in (*runs, sizes, earlier))
    ideal = np.minimum(held_out, k)
    gains = np.zeros(len(rows))
    unhit = (earlier == 0).astype(float)
    # A run of `sizes` held-out items spreads evenly over its `tied` places; each pass adds one place.
    for offset in range(min(k, tied.max(initial=0))):
        rank = above + offset + 1
        inside = (offset < tied) & (rank <= k)
        if metric in ("hit", "mrr"):
            first_hit = unhit * sizes / np.maximum(tied - offset, sizes)
            unhit -= first_hit
            gain = first_hit / rank if metric == "mrr" else first_hit
        elif metric == "map":
            gain = sizes / tied * (earlier + 1 + offset * (sizes - 1) / np.maximum(tied - 1, 1)) / rank
        else:
            gain = sizes / tied / (np.log2(rank + 1) if metric == "ndcg" else 1)
        gains += gain * inside
    ideal_dcg = np.cumsum(1 / np.log2(np.arange(k) + 2))[ideal - 1]
    divisor = {"recall": held_out, "precision": k, "map": ideal, "ndcg": ideal_dcg}.get(metric, 1)
    return np.bincount(rows, gains, minlength=len(held_out)) / divisor


def merit(config: Any, metrics: dict[str, float]) -> float:
    """The metric that the run chooses by, signed so that more is better."""
    return metrics[config["valid_metric"].lower()] * (1 if config["valid_metric_bigger"] else -1)


class TieAwareMetric(TopkMetric):
    def __init__(self, config: Any, name: str) -> None:
        super().__init__(config)
        self.name = name

    def calculate_metric(self, dataobject: Any) -> dict[str, float]:
        means = {k: per_user(self.name, dataobject.get(RANKS), k).mean() for k in self.topk}
        return {f"{self.name}@{k}": round(float(mean), self.decimal_place) for k, mean in means.items()}


TIE_AWARE = ("recall", "ndcg", "mrr", "hit", "precision", "map")


class TieAwareEvaluator(Evaluator):
    """RecBole's evaluator, with its accuracy metrics replaced. Those of coverage and popularity stay its own."""

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        self.metric_class.update({name: TieAwareMetric(config, name) for name in self.metrics if name in TIE_AWARE})

    def evaluate(self, dataobject: Any) -> dict[str, float]:
        return {name: float(value) for name, value in super().evaluate(dataobject).items()}
