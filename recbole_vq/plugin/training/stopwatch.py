"""Time in training: the bound that `minutes` sets, and telling the user how much is left."""

import logging
import math
import time
from collections.abc import Iterator
from typing import Any

from recbole_vq.progress import with_progress

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_REPORTS = 10.0


class Stopwatch:
    """Runs from its making. `spent` is the time that an earlier sitting, or building the model, already took."""

    def __init__(self, minutes: float | None, spent: float) -> None:
        self._limit = math.inf if minutes is None else 60 * minutes
        self._reported = time.perf_counter()
        self._start = self._reported - spent

    def seconds(self) -> float:
        return time.perf_counter() - self._start

    def is_up(self) -> bool:
        return self.seconds() >= self._limit

    def report(self, message: str, seconds_left: float) -> None:
        """Log `message` with the time left in its braces, unless the last report is recent."""
        if time.perf_counter() - self._reported >= _SECONDS_BETWEEN_REPORTS:
            self._reported = time.perf_counter()
            logger.info(message.format(_duration(min(seconds_left, max(0, self._limit - self.seconds())))))


class TimedLoader:
    """A training loader that shows its progress, and ends a pass early when the time is up.

    After a pass that was cut short, `len` counts the batches that it gave.
    """

    def __init__(self, loader: Any, stopwatch: Stopwatch, epoch: int, *, reporting: bool) -> None:
        self._loader = loader
        self._stopwatch = stopwatch
        self._epoch = epoch
        self._reporting = reporting
        self.cut_at: int | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def __len__(self) -> int:
        return self.cut_at or len(self._loader)

    def __iter__(self) -> Iterator[Any]:
        total = len(self._loader)
        batches = with_progress(self._loader, f"Epoch {self._epoch}") if self._reporting else self._loader
        for done, batch in enumerate(batches, 1):
            yield batch
            if done < total and self._stopwatch.is_up():
                self.cut_at = done
                return


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
