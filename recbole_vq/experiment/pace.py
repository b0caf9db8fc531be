"""Sharing out the `minutes` of a fit on a large log, which run from the start of the command."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from recbole_vq.data.whole_log import MOST_JUDGED_USERS

logger = logging.getLogger(__name__)

FEWEST_JUDGED_USERS = 500
_TRAINING_SHARE, _LEAST_TRAINING_SHARE = 1 / 3, 1 / 20
_LISTS_PER_USER = 4
"""Fitting the ranker, validating and testing cost at most this many times a list from every scorer."""


class Pace:
    """Reading, counting and writing take what they take. Training and judging get the rest."""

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
