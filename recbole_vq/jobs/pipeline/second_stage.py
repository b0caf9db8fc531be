"""Fitting a ranker on a run's validation targets, and holding it against the baselines."""

import logging
import time
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from recbole_vq.families.counts.ease import SparseEASE
from recbole_vq.families.counts.family import RULES
from recbole_vq.families.registry import build_scorer
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.jobs.pipeline.baselines import merit, rule_scorer, rule_settings
from recbole_vq.jobs.pipeline.list_budget import ranker_ending_by
from recbole_vq.jobs.pipeline.ranker_lists import (
    Gathered,
    counted_parts,
    gather,
    gather_windows,
    plan_for,
    traits_of,
    with_parts,
)
from recbole_vq.plugin.data.ranking_loader import RankingLoader
from recbole_vq.plugin.data.split import Stage
from recbole_vq.plugin.evaluation.metrics import TIE_AWARE, Ranks
from recbole_vq.plugin.evaluation.scoring import for_each_thread, rank_with
from recbole_vq.ranker.fitting import FOLDS, fit_folds, fit_folds_at_once
from recbole_vq.ranker.network import RankerNetwork
from recbole_vq.ranker.pretrained import UNREAD_GROUPS, PretrainedRanker
from recbole_vq.ranker.scorer import RankedScorer
from recbole_vq.ranker.settings import RankerSettings
from recbole_vq.ranker.spec import RankerSpec
from recbole_vq.ranker.stage import with_ranker
from recbole_vq.store.content import Arrays
from recbole_vq.store.log import EventLog

logger = logging.getLogger(__name__)

RANKER = "ranker"
MODEL = "model"
_SCREENING_USERS = 1500
_WITHIN_REACH = 0.8
"""A baseline is scored on all validation users only if it reaches this share of the best score on a sample."""
_FEW_TARGETS = 3000
"""A ranker overfits fewer targets than this, so it is averaged with the pre-trained one."""
_CLEARLY = 0.1
"""That average is dropped if it validates worse by this share. So few targets cannot judge a smaller difference."""


@dataclass(frozen=True)
class SecondStage:
    """`served` is RANKER, MODEL or a counting model's name. `parts` go in the model folder, and are in `inputs`."""

    served: str
    inputs: ScorerInputs
    parts: Arrays
    valid: dict[str, float]
    facts: dict[str, Any]

    def rank(self, loader: RankingLoader, config: Any = None) -> tuple[dict[str, float], Ranks]:
        threads = for_each_thread(self.inputs, len(loader.users))
        return rank_with(loader, *(with_ranker(build_scorer(own), own) for own in threads), config=config)

    def recounted(self, log: EventLog) -> Arrays:
        """The parts for a model that was refitted on `log`. The network stays as it is."""
        if "ease" not in self.parts:
            return self.parts
        return {**self.parts, **SparseEASE.fit(log, rule_settings())}


class Networks(NamedTuple):
    """The network of each fold and their held-out result. Both are empty if no list had a target to learn from."""

    spec: RankerSpec
    folds: list[RankerNetwork]
    valid: dict[str, float]
    among_candidates: float


def fit_second_stage(
    config: Any,
    inputs: ScorerInputs,
    valid: RankingLoader,
    alone: dict[str, float],
    ease: Arrays | None = None,
    seconds: float | None = None,
) -> SecondStage:
    """`inputs` hold the training rows only, and `alone` is the model's own result on `valid`.

    With `seconds`, the ranker learns from as many lists as that time allows.
    """
    started = time.perf_counter()
    parts = counted_parts(inputs, ease)
    counted = with_parts(inputs, parts)
    if seconds is not None and config["fit_ranker"]:
        config = ranker_ending_by(started + seconds, config, counted, valid)
    most = config["ranker_lists"] if config["fit_ranker"] else _SCREENING_USERS
    if len(valid.users) > most and not config["valid_users"]:
        valid = RankingLoader(config, valid.dataset, Stage.VALID, sample=most)
        alone = rank_with(valid, build_scorer(inputs))[0]
    if config["fit_ranker"]:
        networks = fit_networks(config, counted, valid)
    else:
        networks = _pretrained_networks(config, counted, valid)

    served = RANKER
    results = {RANKER: networks.valid}
    if valid:
        results = {MODEL: alone}
        if networks.folds:
            results[RANKER] = networks.valid
        results |= _baselines(config, counted, valid, max(merit(config, result) for result in results.values()))
        served = max(results, key=lambda name: merit(config, results[name]))
        _announce(config, served, results)
    if served == RANKER:
        network = RankerNetwork.mean_of(networks.folds)._asdict()
        parts = {**parts, "ranker": {**parts["ranker"], **network, "plan": networks.spec.as_array()}}
    elif served == MODEL:
        parts = {}
    else:
        parts = {**parts, "ranker": {"plan": networks.spec.model_copy(update={"served": served}).as_array()}}

    facts = {
        "served": served,
        "valid_targets_among_candidates": round(networks.among_candidates, 6),
        "valid": results,
        "seconds": round(time.perf_counter() - started, 3),
    }
    return SecondStage(served, with_parts(inputs, parts), parts, results[served], facts)


def fit_networks(config: Any, inputs: ScorerInputs, valid: RankingLoader) -> Networks:
    """`inputs` already hold the `counted_parts`."""
    settings = RankerSettings.of(config.final_config_dict)
    sample = RankingLoader(config, valid.dataset, Stage.VALID, sample=settings.ranker_lists)
    spec = plan_for(inputs, sample)
    first = build_scorer(inputs)
    gathered = gather(sample, inputs, spec)
    if not (lists := gathered.lists):
        return Networks(spec, [], {}, gathered.reached)
    spec = spec.model_copy(update={"features": lists.names})
    start = None
    if settings.pretrained_ranker:
        traits = traits_of(config, inputs, spec, valid.dataset)
        start = PretrainedRanker.load(settings.pretrained_ranker).networks_for(traits, lists.names)
    windows = gather_windows(valid, inputs, spec, settings.ranker_rehearsals - len(sample.users))
    data = lists, windows, settings, config["seed"]

    def validated(*rankers: list[RankerNetwork]) -> Networks:
        folds = [*map(RankerNetwork.mean_of, zip(*rankers, strict=True))]
        scorer = RankedScorer(first, inputs, spec, lambda user: folds[user % FOLDS])
        return Networks(spec, folds, held_out_metrics(valid, scorer, gathered), gathered.reached)

    at_once = []
    if windows and "demand" not in spec.without:
        # This comes first, since `fit_folds` clips the windows' features to the range of the validation lists.
        at_once = [fit_folds_at_once(lists, windows, settings, config["seed"])]
    is_small = lists.wanted.sum() < _FEW_TARGETS
    fitted = fit_folds(*data, None if is_small else start)
    contenders = [validated(fitted), *(validated(fitted, other) for other in at_once)]
    best = max(contenders, key=lambda networks: merit(config, networks.valid))
    if not (is_small and start):
        return best
    together = validated(fitted, *at_once, fit_folds(*data, start), start)
    to_beat = merit(config, best.valid)
    return together if merit(config, together.valid) >= to_beat - _CLEARLY * abs(to_beat) else best


def _pretrained_networks(config: Any, inputs: ScorerInputs, valid: RankingLoader) -> Networks:
    spec = plan_for(inputs, valid).leaving_out(*UNREAD_GROUPS)
    first = build_scorer(inputs)
    ranker = PretrainedRanker.load(config["pretrained_ranker"])
    traits = traits_of(config, inputs, spec, valid.dataset)
    spec = spec.model_copy(update={"features": ranker.features_for(traits)})
    folds = ranker.networks_for(traits, spec.features)
    if not valid:
        return Networks(spec, folds, {}, 0.0)
    network = RankerNetwork.mean_of(folds)
    gathered = gather(valid, inputs, spec)
    metrics = held_out_metrics(valid, RankedScorer(first, inputs, spec, lambda user: network), gathered)
    return Networks(spec, folds, metrics, gathered.reached)


def held_out_metrics(valid: RankingLoader, scorer: RankedScorer, gathered: Gathered) -> dict[str, float]:
    """Without finding again what was `gathered`."""
    lists, candidates, _ = gathered
    if all(metric.lower() in TIE_AWARE for metric in valid.config["metrics"]):
        # These read only the targets' ranks, so the order of a list that holds none does not matter.
        scorer.answered = {user: (items, np.zeros(len(items), dtype=np.float32)) for user, items in candidates.items()}
    if lists:
        for user, features in zip(lists.users.tolist(), lists.matrices(), strict=True):
            if user in candidates:
                scorer.answered[user] = candidates[user], scorer.network_for(user)(features)
    return rank_with(valid, scorer)[0]


def _baselines(config: Any, inputs: ScorerInputs, valid: RankingLoader, best: float) -> dict[str, dict[str, float]]:
    """The results on `valid` of the counting models that might reach the merit `best`."""
    names = [*RULES]
    threads = for_each_thread(inputs, len(valid.users))
    by_people = RankerSettings.of(config.final_config_dict).baselines_count_people

    def result(name: str, loader: RankingLoader) -> dict[str, float]:
        return rank_with(loader, *(rule_scorer(name, own, by_people=by_people) for own in threads))[0]

    if len(valid.users) > 2 * _SCREENING_USERS and best > 0:
        sample = RankingLoader(config, valid.dataset, Stage.VALID, sample=_SCREENING_USERS)
        names = [name for name in names if merit(config, result(name, sample)) >= _WITHIN_REACH * best]
    return {name: result(name, valid) for name in names}


def _announce(config: Any, served: str, results: dict[str, dict[str, float]]) -> None:
    metric = config["valid_metric"].lower()
    scores = ", ".join(f"{name} {result[metric]:.4f}" for name, result in results.items())
    logger.info(f"Validation {metric}: {scores}")
    if served != RANKER:
        winner = f"{config['model']}'s first stage alone" if served == MODEL else served
        logger.warning(f"The ranker validated no better than {winner}, so the run serves that instead.")
