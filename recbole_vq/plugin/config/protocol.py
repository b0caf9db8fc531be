"""Checking the metrics and `eval_args`, whose choices RecBole's evaluator knows."""

import re
from collections.abc import Mapping
from typing import Any

from recbole.evaluator import metric_types
from recbole.utils import EvaluatorType

from recbole_vq.plugin.checks import check_name
from recbole_vq.settings.declaring import refuse


def chosen_valid_metric(settings: Mapping[str, Any]) -> str:
    """`valid_metric`, or else the nearest to NDCG@10, or to RecBole's MRR@10, among the metrics."""
    ranking = [name for name, kind in metric_types.items() if kind == EvaluatorType.RANKING]
    metrics = [metric.lower() for metric in settings["metrics"]]
    for metric in metrics:
        check_name(metric, ranking, "ranking metric")
    results = [name if name == "gauc" else f"{name}@{k}" for name in metrics for k in settings["topk"]]
    chosen = settings["valid_metric"]
    if chosen is None:
        preferred = "mrr" if settings["recbole_defaults"] else "ndcg"
        return min(results, key=lambda name: (preferred not in name, not name.endswith("@10")))
    if chosen.lower() not in results:
        raise refuse("valid_metric", chosen, f"among `metrics` and `topk`: {', '.join(results)}")
    return chosen


def check_eval_args(arguments: Mapping[str, Any]) -> None:
    for key in arguments:
        check_name(key, ("split", "group_by", "order", "mode"), "key of eval_args")
    if arguments.get("order") not in ("TO", "RO", "FO", None):
        raise refuse("order in eval_args", arguments["order"], "TO, RO or FO")
    if str(arguments.get("group_by")).lower() not in ("user", "none"):
        raise refuse("group_by in eval_args", arguments["group_by"], "user or none")
    if not isinstance(split := arguments.get("split"), dict) or len(split) != 1:
        raise refuse("split in eval_args", split, "one of {LS: valid_and_test} and {RS: [0.8, 0.1, 0.1]}")
    mode = arguments.get("mode")
    for phase, choice in mode.items() if isinstance(mode, dict) else [("test", mode)]:
        check_name(phase, ("valid", "test"), "key of mode in eval_args")
        if not re.fullmatch(r"full|(uni|pop)[1-9]\d{0,8}", str(choice)):
            raise refuse("mode in eval_args", choice, "full, or uniN or popN for N sampled items")
