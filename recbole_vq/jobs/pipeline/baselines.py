"""The counting models beside a run: what a simple rule scores under the same protocol."""

import logging
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from recbole_vq.corpus.items import Items
from recbole_vq.families.counts.family import RULES
from recbole_vq.families.counts.rule import CountingSettings
from recbole_vq.families.scorer import Scorer
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.plugin.data.ranking_loader import RankingLoader
from recbole_vq.plugin.evaluation.scoring import rank_with
from recbole_vq.plugin.settings_files import props_folder, read_settings

logger = logging.getLogger(__name__)


@cache
def rule_settings() -> dict[str, Any]:
    """The defaults of all the counting models."""
    settings: dict[str, Any] = {}
    for name, rule in RULES.items():
        if keys := rule.settings_class.model_fields.keys() - CountingSettings.model_fields.keys():
            defaults = read_settings(props_folder() / f"{name}.yaml")
            settings |= {key: defaults[key] for key in sorted(keys)}
    return settings


def rule_scorer(name: str, inputs: ScorerInputs, *, by_people: bool = False) -> Scorer:
    return RULES[name](replace(inputs, settings=rule_settings() | {"count_people": by_people}))


def merit(config: Any, metrics: dict[str, float]) -> float:
    """The metric that the run chooses by, signed so that more is better."""
    return metrics[config["valid_metric"].lower()] * (1 if config["valid_metric_bigger"] else -1)


def best_baseline(loader: RankingLoader, own: dict[str, float]) -> dict[str, Any]:
    """The best of MostPop, Trending and BuyAgain on the rows of `loader`. Warns if it beats `own`."""
    config, log = loader.config, loader.histories.training_log()
    count = len(log.item_counts)
    inputs = ScorerInputs("counts", "", {}, {}, Items([""] * count, [""] * count), np.arange(count), log)
    # Without times, or with earlier items hidden, these two rank as MostPop does.
    names = ["MostPop", *["Trending"] * log.timed, *["BuyAgain"] * (not config["exclude_seen"])]
    # They keep their published formulas, unless the run's own model is one of them that counts people.
    by_people = bool(config.settings.get("count_people"))
    results = {name: rank_with(loader, rule_scorer(name, inputs, by_people=by_people))[0] for name in names}
    best = max(names, key=lambda name: merit(config, results[name]))
    if merit(config, results[best]) > merit(config, own):
        metric = config["valid_metric"].lower()
        remedy = "" if config["ranker"] else " Try --model=VQRank, or --ranker=True."
        logger.warning(
            f"{config['model']} loses to a simple rule: its test {metric} is {own[metric]:.4f}, and that of {best} "
            f"{results[best][metric]:.4f}.{remedy}"
        )
    return {"model": best, "test": results[best]}
