"""The time that numba spends compiling. A machine pays it once, so it is no part of a model's cost."""

import time

from numba.core import event


class CompileClock(event.Listener):
    """Listens to `numba:compile`, which a kernel that is found in the cache does not raise."""

    def __init__(self) -> None:
        self.cpu_seconds = 0.0
        self._spans: list[tuple[float, float]] = []
        # One kernel compiles those that it calls. numba's lock keeps two threads from compiling at once.
        self._begun: list[tuple[float, float]] = []

    def on_start(self, _: event.Event) -> None:
        self._begun.append((time.perf_counter(), time.thread_time()))

    def on_end(self, _: event.Event) -> None:
        wall, cpu = self._begun.pop()
        if not self._begun:
            self._spans.append((wall, time.perf_counter()))
            self.cpu_seconds += time.thread_time() - cpu

    def seconds_between(self, start: float, stop: float) -> float:
        """Wall time spent compiling between two readings of `time.perf_counter`."""
        return sum(max(0, min(stop, end) - max(start, begin)) for begin, end in self._spans)
