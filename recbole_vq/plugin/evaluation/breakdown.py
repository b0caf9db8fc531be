"""What a test metric is made of: its range over tie orders, each user's value, and accuracy by group."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from recbole_vq.plugin.data.ranking_loader import RankingLoader
from recbole_vq.plugin.evaluation.metrics import TIE_AWARE, Ranks, per_user

_POPULARITY_EDGES = (0, 5, 10, 20, 50, 100)
_HISTORY_EDGES = (1, 5, 10, 20, 50)


def user_metrics(config: Any, ranks: Ranks) -> dict[str, np.ndarray]:
    names = [name.lower() for name in config["metrics"] if name.lower() in TIE_AWARE]
    return {f"{name}@{k}": per_user(name, ranks, k) for name in names for k in config["topk"]}


def tie_range(config: Any, ranks: Ranks) -> dict[str, dict[str, float]]:
    cases = {case: user_metrics(config, ranks.resolved(best=case == "best")) for case in ("best", "worst")}
    return {case: {name: _mean(values) for name, values in metrics.items()} for case, metrics in cases.items()}


def by_group(config: Any, loader: RankingLoader, ranks: Ranks) -> dict[str, list[dict[str, Any]]]:
    """Recall by the held-out item's training interactions, and by the length of the user's history."""
    k = 10 if 10 in config["topk"] else config["topk"][0]
    found = np.clip((k - ranks.above) / ranks.tied, 0, 1)
    popularity = loader.dataset.split.item_counts()[loader.positives.indices]
    return {
        "by_popularity": _groups(popularity, _POPULARITY_EDGES, found, k),
        "by_history_length": _groups(loader.history_lengths, _HISTORY_EDGES, per_user("recall", ranks, k), k),
    }


def _groups(sizes: np.ndarray, edges: Sequence[int], recalls: np.ndarray, k: int) -> list[dict[str, Any]]:
    labels = [*(f"{low}-{high - 1}" for low, high in zip(edges, edges[1:], strict=False)), f"{edges[-1]}+"]
    groups = np.digitize(sizes, edges) - 1
    return [
        {"group": label, "count": int(members.sum()), f"recall@{k}": _mean(recalls[members])}
        for number, label in enumerate(labels)
        if (members := groups == number).any()
    ]


def _mean(values: np.ndarray) -> float:
    return round(float(values.mean()), 6)
