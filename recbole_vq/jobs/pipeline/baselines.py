"""The counting models beside a run: what a simple rule scores under the same protocol."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from recbole_vq.corpus.items import Items
from recbole_vq.families.counts.family import RULES
from recbole_vq.families.counts.rule import CountingSettings
from recbole_vq.families.scorer import Scorer
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.plugin.data.held_out import HeldOutLists
from recbole_vq.plugin.data.replay import held_out_lists
from recbole_vq.plugin.data.split import Stage
from recbole_vq.plugin.evaluation.metrics import merit
from recbole_vq.plugin.evaluation.scoring import Ranked, rank_each
from recbole_vq.plugin.evaluation.trending import SCREENING_LISTS, UNTUNED, trending_variants, tuned_trending
from recbole_vq.plugin.settings_files import props_folder, read_settings

logger = logging.getLogger(__name__)

TRENDING = "Trending"
_TO_TUNE = dict.fromkeys(UNTUNED)


@cache
def rule_settings() -> dict[str, Any]:
    """The defaults of all the counting models, with Trending's as they are where nothing can tune them."""
    settings: dict[str, Any] = {}
    for name, rule in RULES.items():
        if keys := rule.settings_class.model_fields.keys() - CountingSettings.model_fields.keys():
            defaults = read_settings(props_folder() / f"{name}.yaml")
            settings |= {key: defaults[key] for key in sorted(keys)}
    return settings | UNTUNED


class Baseline(NamedTuple):
    """A counting model with the settings that differ from its defaults. It is a `MakeScorer`."""

    name: str
    settings: Mapping[str, Any]

    def __call__(self, model: Scorer, inputs: ScorerInputs) -> Scorer:
        return RULES[self.name](replace(inputs, settings={**rule_settings(), **self.settings}))


def screen(sample: HeldOutLists, inputs: ScorerInputs, *, by_people: bool) -> list[tuple[Baseline, Ranked]]:
    """Each counting model with its result on `sample`, and Trending at its best there."""
    counting = {"count_people": by_people}
    baselines = [Baseline(name, counting) for name in RULES if name != TRENDING]
    baselines += [Baseline(TRENDING, settings) for settings in trending_variants(sample, inputs, counting)]
    results = zip(baselines, rank_each(sample, inputs, dict(enumerate(baselines))).values(), strict=True)
    best: dict[str, tuple[Baseline, Ranked]] = {}
    for baseline, ranked in sorted(results, key=lambda pair: -merit(sample.config, pair[1].metrics)):
        best.setdefault(baseline.name, (baseline, ranked))
    return [best[name] for name in RULES]


def counts_only(lists: HeldOutLists) -> ScorerInputs:
    """For the simple rules beside a model that has no scorer of its own."""
    log = lists.part.training_log()
    count = len(log.item_counts)
    return ScorerInputs("counts", "MostPop", {}, {}, Items([""] * count, [""] * count), np.arange(count), log)


def simple_rules(config: Any, part: Any, inputs: ScorerInputs, trending: Baseline | None) -> list[Baseline]:
    """MostPop, Trending and BuyAgain. Trending is tuned on validation lists, unless it has been already."""
    # They keep their published formulas, unless the run's own model is one of them that counts people.
    counting = {"count_people": bool(config.settings.get("count_people"))}
    rules = [Baseline("MostPop", counting)]
    # Without times, or with earlier items hidden, the other two rank as MostPop does.
    if inputs.log.timed and trending:
        rules.append(trending)
    elif inputs.log.timed:
        lists = held_out_lists(config, part, Stage.VALID, SCREENING_LISTS)
        rules.append(Baseline(TRENDING, tuned_trending(lists, inputs, counting | _TO_TUNE)))
    if not config["exclude_seen"]:
        rules.append(Baseline("BuyAgain", counting))
    return rules


def warn_if_beaten(config: Any, own: dict[str, float], name: str, theirs: dict[str, float]) -> None:
    if merit(config, theirs) > merit(config, own):
        metric = config["valid_metric"].lower()
        remedy = "" if config["ranker"] else " Try --model=VQRank, or --ranker=True."
        logger.warning(
            f"{config['model']} loses to a simple rule: its test {metric} is {own[metric]:.4f}, and that of {name} "
            f"{theirs[metric]:.4f}.{remedy}"
        )
