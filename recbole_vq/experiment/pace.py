"""Sharing out `minutes`: how many users a ranker has time for, and the stages of a fit on a large log."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from recbole_vq.data.ranking_loader import RankingLoader
from recbole_vq.data.split import Stage
from recbole_vq.data.whole_log import MOST_JUDGED_USERS
from recbole_vq.evaluation.scoring import rank_with
from recbole_vq.experiment.fitting import changed
from recbole_vq.experiment.yardsticks import rule_scorer
from recbole_vq.families.counts.family import RULES
from recbole_vq.families.materials import Materials
from recbole_vq.families.registry import build_scorer

logger = logging.getLogger(__name__)

FEWEST_JUDGED_USERS = 500
_TRAINING_SHARE, _LEAST_TRAINING_SHARE = 1 / 3, 1 / 20
_LISTS_PER_USER = 4
"""Fitting the ranker, validating and testing cost at most this many times a list from every scorer."""
_TIMED_USERS = 32
_LISTS = ("ranker_lists", "ranker_rehearsals")


def seconds_per_user(config: Any, materials: Materials, part: Any, stage: Stage) -> float:
    """Of a list from the model and one from each counting model, after a first that makes what all lists share."""
    names = RULES if config["ranker"] else ["Trending"]
    scorers = [build_scorer(materials), *(rule_scorer(name, materials) for name in names)]
    for users in (2, _TIMED_USERS):
        loader = RankingLoader(config, part, stage, sample=users)
        started = time.perf_counter()
        for scorer in scorers:
            rank_with(loader, scorer)
    return (time.perf_counter() - started) / len(loader.users)


def with_lists_of(config: Any, users: int) -> Any:
    """A config whose ranker learns from the lists of at most so many users, rehearsals included."""
    return changed(config, **{key: min(config[key], users) for key in _LISTS})


def ranker_ending_by(deadline: float, config: Any, materials: Materials, valid: RankingLoader) -> Any:
    """`config` with as many lists as can be fitted before `time.perf_counter` reaches `deadline`."""
    cost = _LISTS_PER_USER * seconds_per_user(config, materials, valid.dataset, Stage.VALID)
    users = max(int((deadline - time.perf_counter()) / cost), FEWEST_JUDGED_USERS)
    if users < max(config[key] for key in _LISTS):
        logger.info(f"To keep to --minutes, the ranker learns from at most {users:,} lists")
    return with_lists_of(config, users)


class Pace:
    """On a large log the minutes run from the start of the command.

    Reading, counting and writing take what they take. Training and judging get the rest.
    """

    def __init__(self, minutes: float | None) -> None:
        self._minutes, self.started = minutes, time.perf_counter()
        self.seconds: dict[str, float] = {}

    @contextmanager
    def stage(self, name: str, message: str) -> Iterator[None]:
        """The time before the first stage is that of reading."""
        begun = time.perf_counter()
        self.seconds.setdefault("read", begun - self.started)
        logger.info(message)
        yield
        self.seconds[name] = time.perf_counter() - begun

    def training_minutes(self) -> float | None:
        if self._minutes is None:
            return None
        return max(_TRAINING_SHARE * self._seconds_left(self._minutes) / 60, _LEAST_TRAINING_SHARE * self._minutes)

    def judged_users(self, seconds_per_user: Callable[[], float]) -> int:
        if self._minutes is None:
            return MOST_JUDGED_USERS
        cost = _LISTS_PER_USER * seconds_per_user()
        left = self._seconds_left(self._minutes)
        if left < FEWEST_JUDGED_USERS * cost:
            logger.warning(
                f"--minutes={self._minutes:g} is too short for this log. The fit goes on with the fewest users that it "
                f"can be judged on, {FEWEST_JUDGED_USERS}, and may end late."
            )
        return min(max(int(left / cost), FEWEST_JUDGED_USERS), MOST_JUDGED_USERS)

    def _seconds_left(self, minutes: float) -> float:
        """Writing the folder and loading it again take less than reading did, which is kept back for them."""
        return 60 * minutes - (time.perf_counter() - self.started) - self.seconds["read"]
