"""Fitting a ranker on a run's validation targets, and holding it against the yardsticks."""

import logging
import time
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from recbole_vq.data.ranking_loader import RankingLoader
from recbole_vq.data.rehearsals import rehearsals
from recbole_vq.data.split import Stage
from recbole_vq.evaluation.metrics import TIE_AWARE
from recbole_vq.evaluation.scoring import item_lists, rank_with
from recbole_vq.experiment.yardsticks import merit, rule_scorer, rule_settings
from recbole_vq.families.counts.ease import SparseEASE
from recbole_vq.families.counts.family import RULES
from recbole_vq.families.materials import Arrays, Materials
from recbole_vq.families.registry import build_scorer
from recbole_vq.families.scorer import Scorer
from recbole_vq.progress import in_batches, with_progress
from recbole_vq.ranker.candidates import choose
from recbole_vq.ranker.evidence import Counters, Evidence
from recbole_vq.ranker.features import describe
from recbole_vq.ranker.fitting import FITTED_GROUPS, FOLDS, fit_folds
from recbole_vq.ranker.lists import Gathering, Lists
from recbole_vq.ranker.network import Network
from recbole_vq.ranker.plan import Plan
from recbole_vq.ranker.scorer import RankedScorer
from recbole_vq.ranker.settings import RankerSettings
from recbole_vq.ranker.stage import with_ranker
from recbole_vq.ranker.words import word_rarities
from recbole_vq.store.log import EventLog

logger = logging.getLogger(__name__)

RANKER, MODEL = "ranker", "model"
_HEAT_USERS, _WITHIN_REACH = 1500, 0.8
"""A yardstick is scored on all validation users only if, on this many, it reaches this share of the ranker's score."""


@dataclass(frozen=True)
class SecondStage:
    """`served` is RANKER, MODEL or a counting model's name. `parts` go in the model folder."""

    served: str
    scorer: Scorer
    parts: Arrays
    valid: dict[str, float]
    facts: dict[str, Any]

    def recounted(self, log: EventLog) -> Arrays:
        """The parts for a model that was refitted on `log`. The network stays as it is."""
        return {**self.parts, **SparseEASE.fit(log, rule_settings())} if "ease" in self.parts else self.parts


class Networks(NamedTuple):
    """The network of each fold and their held-out result. Both are empty if no list had a target to learn from."""

    plan: Plan
    folds: list[Network]
    valid: dict[str, float]
    among_candidates: float


def fit_second_stage(
    config: Any, materials: Materials, valid: RankingLoader, alone: dict[str, float], ease: Arrays | None = None
) -> SecondStage:
    """`materials` hold the training rows only, and `alone` is the model's own result on `valid`."""
    started, own_arrays = time.perf_counter(), materials.arrays
    words = word_rarities(materials.items.texts) if any(materials.items.texts) else {}
    parts = {**(ease or SparseEASE.fit(materials.log, rule_settings())), "ranker": words}
    materials = replace(materials, arrays={**own_arrays, **parts})
    networks = fit_networks(config, materials, valid)

    results = {MODEL: alone} | ({RANKER: networks.valid} if networks.folds else {})
    results |= _yardsticks(config, materials, valid, max(merit(config, result) for result in results.values()))
    served = max(results, key=lambda name: merit(config, results[name]))
    _announce(config, served, results)
    if served == RANKER:
        parts["ranker"] = {**words, **Network.mean_of(networks.folds)._asdict(), "plan": networks.plan.as_array()}
    elif served == MODEL:
        parts = {}
    else:
        parts["ranker"] = {"plan": networks.plan.model_copy(update={"served": served}).as_array()}

    materials = replace(materials, arrays={**own_arrays, **parts})
    facts = {
        "served": served,
        "valid_targets_among_candidates": round(networks.among_candidates, 6),
        "valid": results,
        "seconds": round(time.perf_counter() - started, 3),
    }
    return SecondStage(served, with_ranker(build_scorer(materials), materials), parts, results[served], facts)


def fit_networks(config: Any, materials: Materials, valid: RankingLoader) -> Networks:
    """`materials` already hold SparseEASE's weights and the words' rarities."""
    settings = RankerSettings.of(config.final_config_dict)
    sample = RankingLoader(config, valid.dataset, Stage.VALID, sample=settings.ranker_lists)
    plan = Plan.of(materials, settings, rule_settings(), sample.positives.nnz / len(sample.users))
    first = build_scorer(materials)
    folds: list[Network] = []

    def never_saw(user: int) -> Network:
        return folds[user % FOLDS]

    gathered, candidates = _gather(sample, RankedScorer(first, materials, plan, never_saw))
    if not len(gathered):
        return Networks(plan, [], {}, 0.0)
    lists = gathered.lists()
    plan = plan.model_copy(update={"features": lists.names})
    rehearsed = _rehearse(valid, materials, plan, settings.ranker_rehearsals - len(sample.users))
    folds += fit_folds(lists, rehearsed, settings, config["seed"])
    scorer = RankedScorer(first, materials, plan, never_saw)
    if all(metric.lower() in TIE_AWARE for metric in config["metrics"]):
        # These read only the targets' ranks, so the order of a list that holds none does not matter.
        scorer.answered = {user: (items, np.zeros(len(items), dtype=np.float32)) for user, items in candidates.items()}
    for user, features in zip(lists.users.tolist(), np.split(lists.features, lists.lengths.cumsum()), strict=False):
        scorer.answered[user] = candidates[user], never_saw(user)(features.T.astype(np.float32))
    return Networks(plan, folds, rank_with(valid, scorer)[0], int(lists.wanted.sum()) / sample.positives.nnz)


def _gather(loader: RankingLoader, scorer: RankedScorer) -> tuple[Gathering, dict[int, np.ndarray]]:
    """The lists to fit on, and each user's candidates. A list with no target among them has nothing to teach."""
    gathering, candidates = Gathering(), {}
    allowed = np.ones(len(scorer.tie_order), dtype=bool)
    for rows in in_batches(len(loader.users), scorer.batch_size, "Finding candidates"):
        queries = loader.queries(rows)
        scores = scorer.shortlist(queries, allowed, item_lists(loader.hidden[rows]))
        for row, (query, targets) in enumerate(zip(queries, item_lists(loader.positives[rows]), strict=True)):
            evidence, items = scores.candidates(row)
            candidates[query.user], wanted = items, _among(items, targets)
            if wanted.any():
                gathering.add(query.user, scores.features(row, evidence, items), wanted, len(targets))
    return gathering, candidates


def _among(items: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return (items[:, None] == targets).any(1)


def _rehearse(valid: RankingLoader, materials: Materials, plan: Plan, count: int) -> Lists | None:
    """Further lists for a log with few users, whose targets are training rows that no count in them has seen."""
    if count <= 0:
        return None
    counters = Counters(materials, plan.model_copy(update={"without": (*plan.without, *FITTED_GROUPS)}))
    gathering, everything = Gathering(plan.features), np.ones(len(materials.items), dtype=bool)
    for query, targets in with_progress([*rehearsals(valid.dataset, count, valid.config["seed"])], "Rehearsing"):
        evidence = Evidence(counters, query)
        items = choose(evidence, targets[:0], evidence.unseen if valid.config["exclude_seen"] else everything)
        wanted = _among(items, targets)
        if wanted.any():
            gathering.add(query.user, describe(evidence, items, None), wanted, len(targets))
    return gathering.lists() if len(gathering) else None


def _yardsticks(config: Any, materials: Materials, valid: RankingLoader, best: float) -> dict[str, dict[str, float]]:
    """The results on `valid` of the counting models that might reach the merit `best`."""
    scorers = {name: rule_scorer(name, materials) for name in RULES}
    if len(valid.users) > 2 * _HEAT_USERS and best > 0:
        heat = RankingLoader(config, valid.dataset, Stage.VALID, sample=_HEAT_USERS)
        merits = {name: merit(config, rank_with(heat, scorer)[0]) for name, scorer in scorers.items()}
        scorers = {name: scorer for name, scorer in scorers.items() if merits[name] >= _WITHIN_REACH * best}
    return {name: rank_with(valid, scorer)[0] for name, scorer in scorers.items()}


def _announce(config: Any, served: str, results: dict[str, dict[str, float]]) -> None:
    metric = config["valid_metric"].lower()
    scores = ", ".join(f"{name} {result[metric]:.4f}" for name, result in results.items())
    logger.info(f"Validation {metric}: {scores}")
    if served != RANKER:
        winner = f"{config['model']}'s first stage alone" if served == MODEL else served
        logger.warning(f"The ranker validated no better than {winner}, so the run serves that instead.")
