"""`minutes`: one deadline for a whole command, by the clock on the wall."""

import time

TRAINING_SHARES = 1
RANKER_SHARES = 2
"""A ranker's shares are for finding its lists, fitting it and testing it."""
_LEAST = 1 / 20
"""The part of all the minutes that a training gets, however late it begins."""


class Deadline:
    """Reading, encoding and writing take what they take. The steps that can be cut short share out the rest.

    Each takes its shares of what is left when it begins, so the time that one does not use goes to those after it.
    """

    def __init__(self, minutes: float | None, started: float | None = None) -> None:
        self.minutes = minutes
        self._started = time.perf_counter() if started is None else started
        self._shares = TRAINING_SHARES
        self.reading_seconds = 0.0

    def elapsed(self) -> float:
        return time.perf_counter() - self._started

    def divide(self, shares: int) -> None:
        """Once the data is read. Writing the folder takes less time than reading did, which is kept back for it."""
        self._shares = shares
        self.reading_seconds = self.elapsed()

    def minutes_to_train(self) -> float | None:
        if self.minutes is None:
            return None
        return max(self._take(TRAINING_SHARES, self.minutes) / 60, _LEAST * self.minutes)

    def seconds_to_rank(self) -> float | None:
        return None if self.minutes is None else self._take(RANKER_SHARES, self.minutes)

    def _take(self, shares: int, minutes: float) -> float:
        left = max(0.0, 60 * minutes - self.elapsed() - self.reading_seconds)
        seconds = left * shares / max(shares, self._shares)
        self._shares -= shares
        return seconds
