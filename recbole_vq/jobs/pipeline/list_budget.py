"""How many users' lists there is time for."""

import logging
import time
from typing import Any

from recbole_vq.families.counts.family import RULES
from recbole_vq.families.registry import build_scorer
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.jobs.pipeline.baselines import TRENDING, Baseline
from recbole_vq.jobs.pipeline.model_training import changed
from recbole_vq.plugin.data.ranking_loader import RankingLoader
from recbole_vq.plugin.data.split import Stage
from recbole_vq.plugin.evaluation.scoring import rank_with

logger = logging.getLogger(__name__)

FEWEST_JUDGED_USERS = 500
_LISTS_PER_USER = 4
"""Fitting the ranker, validating and testing cost at most this many times a list from every scorer."""
_TIMED_USERS = 32
_USUAL_SECONDS = 0.002
_LISTS = ("ranker_lists", "ranker_rehearsals")


def seconds_per_user(config: Any, inputs: ScorerInputs, part: Any, stage: Stage) -> float:
    """Of a list from the model and one from each counting model, after a first that makes what all lists share.

    A log that stands still is the quickest to time, even for a replay.
    """
    names = RULES if config["ranker"] else [TRENDING]
    model = build_scorer(inputs)
    scorers = [model, *(Baseline(name, {})(model, inputs) for name in names)]
    for users in (2, _TIMED_USERS):
        loader = RankingLoader(config, part, stage, sample=users)
        if not len(loader.users):
            return _USUAL_SECONDS
        started = time.perf_counter()
        for scorer in scorers:
            rank_with(loader, scorer)
    return (time.perf_counter() - started) / len(loader.users)


def users_ending_by(end: float, config: Any, inputs: ScorerInputs, part: Any, stage: Stage) -> int:
    """How many users can be judged before `time.perf_counter` reaches `end`."""
    cost = _LISTS_PER_USER * seconds_per_user(config, inputs, part, stage)
    users = int((end - time.perf_counter()) / cost)
    if users < FEWEST_JUDGED_USERS:
        logger.warning(
            f"--minutes={config['minutes']:g} is too short for this log. The run goes on with the fewest users that it "
            f"can be judged on, {FEWEST_JUDGED_USERS}, and may end late."
        )
    return max(users, FEWEST_JUDGED_USERS)


def with_lists_of(config: Any, users: int) -> Any:
    """A config whose ranker learns from the lists of at most so many users, sliding-window examples included."""
    return changed(config, **{key: users if config[key] is None else min(config[key], users) for key in _LISTS})


def ranker_ending_by(end: float, config: Any, inputs: ScorerInputs, part: Any) -> Any:
    """`config` with as many lists as can be fitted before `time.perf_counter` reaches `end`."""
    users = users_ending_by(end, config, inputs, part, Stage.VALID)
    if users < max(config[key] for key in _LISTS):
        logger.info(f"To keep to --minutes, the ranker learns from at most {users:,} lists")
    return with_lists_of(config, users)
