"""Fitting a ranker on a run's validation targets, and holding it against the baselines."""

import logging
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from recbole_vq.families.counts.ease import SparseEASE
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.jobs.pipeline.baselines import TRENDING, Baseline, rule_settings, screen
from recbole_vq.jobs.pipeline.gathering import Gatherer
from recbole_vq.jobs.pipeline.list_budget import ranker_ending_by
from recbole_vq.jobs.pipeline.ranker_networks import Networks, fitted_networks, pretrained_networks, pretrained_plan
from recbole_vq.jobs.pipeline.ranker_plan import counted_parts, plan_for, with_parts
from recbole_vq.plugin.data.held_out import HeldOutLists
from recbole_vq.plugin.data.replay import held_out_lists
from recbole_vq.plugin.data.split import Stage
from recbole_vq.plugin.evaluation.breakdown import of_targets
from recbole_vq.plugin.evaluation.metrics import merit
from recbole_vq.plugin.evaluation.passes import go_through
from recbole_vq.plugin.evaluation.scoring import Ranked, Scoreboard, the_model
from recbole_vq.plugin.evaluation.trending import SCREENING_LISTS
from recbole_vq.ranker.new_items.features import donors_of
from recbole_vq.ranker.new_items.scoring import PREFIX
from recbole_vq.ranker.settings import RankerSettings
from recbole_vq.store.content import Arrays
from recbole_vq.store.log import EventLog

logger = logging.getLogger(__name__)

RANKER = "ranker"
MODEL = "model"
_WITHIN_REACH = 0.9
"""A baseline is scored on all validation lists only if it reaches this share of the best one's score on a sample."""


@dataclass(frozen=True)
class SecondStage:
    """`served` is RANKER, MODEL or a counting model's name. `parts` go in the model folder, and are in `inputs`.

    `trending` is that baseline as validation tuned it.
    """

    served: str
    inputs: ScorerInputs
    parts: Arrays
    valid: dict[str, float]
    facts: dict[str, Any]
    trending: Baseline | None

    def recounted(self, log: EventLog) -> Arrays:
        """The parts for a model that was refitted on `log`. The networks stay as they are."""
        parts = dict(self.parts)
        if "ease" in parts:
            parts |= SparseEASE.fit(log, rule_settings())
        if PREFIX + "donors" in parts.get("ranker", {}):
            parts["ranker"] = {**parts["ranker"], PREFIX + "donors": donors_of(self.inputs, log)}
        return parts


def fit_second_stage(
    config: Any, inputs: ScorerInputs, part: Any, ease: Arrays | None = None, seconds: float | None = None
) -> SecondStage:
    """`inputs` hold the training rows only, and `part` is the data set to validate on.

    With `seconds`, the ranker learns from as many lists as that time allows.
    """
    started = time.perf_counter()
    parts = counted_parts(inputs, ease)
    counted = with_parts(inputs, parts)
    if seconds is not None and config["fit_ranker"]:
        config = ranker_ending_by(started + seconds, config, counted, part)
    settings = RankerSettings.of(config.final_config_dict)
    valid = held_out_lists(config, part, Stage.VALID, _most_lists(config))
    spec = plan_for(counted, valid)
    if not settings.fit_ranker:
        spec = pretrained_plan(config, counted, spec, part)

    results: dict[str, Ranked] = {}
    baselines: dict[str, Baseline] = {}
    gathered = None
    if len(valid.users):
        baselines, results, boards = _screened(config, counted, valid, settings.baselines_count_people)
        boards = {MODEL: Scoreboard(valid, the_model), **boards}
        gatherer = Gatherer(valid, spec, donors_of(counted, counted.log) if settings.fit_ranker else None)
        go_through(valid, counted, [gatherer, *boards.values()], "Finding candidates")
        gathered = gatherer.result()
        results = {name: board.result() for name, board in boards.items()} | results
    if settings.fit_ranker and gathered:
        networks = fitted_networks(config, counted, spec, valid, gathered)
    else:
        networks = pretrained_networks(config, counted, spec, valid, gathered)

    served = RANKER
    if networks.valid:
        results = {MODEL: results[MODEL], RANKER: networks.valid} | results
    if results:
        served = max(results, key=lambda name: merit(config, results[name].metrics))
        _announce(config, served, results)
    parts = _served_parts(parts, networks, served, baselines.get(served))
    first_time = ~valid.repeated() if results else np.zeros(0, dtype=bool)
    facts = {
        "served": served,
        "valid_targets_among_candidates": round(float(gathered.reached.mean()), 6) if gathered else 0.0,
        "valid": {name: ranked.metrics for name, ranked in results.items()} or {RANKER: {}},
        "valid_first_time": {name: of_targets(config, ranked.ranks, first_time) for name, ranked in results.items()},
        "seconds": round(time.perf_counter() - started, 3),
    }
    return SecondStage(served, with_parts(inputs, parts), parts, facts["valid"][served], facts, baselines.get(TRENDING))


def _most_lists(config: Any) -> int:
    if not config["fit_ranker"]:
        return config["valid_users"] or SCREENING_LISTS
    return min(config["ranker_lists"], config["valid_users"] or config["ranker_lists"])


def _screened(
    config: Any, inputs: ScorerInputs, valid: HeldOutLists, by_people: bool
) -> tuple[dict[str, Baseline], dict[str, Ranked], dict[str, Scoreboard]]:
    """Every baseline. Then their results, if the sample was all of `valid`, and else boards for those within reach."""
    is_whole = len(valid.users) <= SCREENING_LISTS
    sample = valid if is_whole else held_out_lists(config, valid.part, Stage.VALID, SCREENING_LISTS)
    screened = screen(sample, inputs, by_people=by_people)
    baselines = {baseline.name: baseline for baseline, _ in screened}
    if is_whole:
        return baselines, {baseline.name: ranked for baseline, ranked in screened}, {}
    merits = {baseline.name: merit(config, ranked.metrics) for baseline, ranked in screened}
    best = max(merits.values())
    least = best - (1 - _WITHIN_REACH) * abs(best)
    return baselines, {}, {name: Scoreboard(valid, baselines[name]) for name in merits if merits[name] >= least}


def _served_parts(parts: Arrays, networks: Networks, served: str, baseline: Baseline | None) -> Arrays:
    if served == MODEL:
        return {}
    if baseline:
        rules = {**networks.spec.rules, **baseline.settings}
        plan = networks.spec.model_copy(update={"served": served, "rules": rules})
        return {**parts, "ranker": {"plan": plan.as_array()}}
    return {**parts, "ranker": {**parts["ranker"], **networks.arrays()}}


def _announce(config: Any, served: str, results: dict[str, Ranked]) -> None:
    metric = config["valid_metric"].lower()
    scores = ", ".join(f"{name} {ranked.metrics[metric]:.4f}" for name, ranked in results.items())
    logger.info(f"Validation {metric}: {scores}")
    if served != RANKER:
        winner = f"{config['model']}'s first stage alone" if served == MODEL else served
        logger.warning(f"The ranker validated no better than {winner}, so the run serves that instead.")
