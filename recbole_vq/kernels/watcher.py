"""Measuring what other processes leave of the cores, for as long as a long job runs."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from recbole_vq.kernels.cores import latest_reading, usable_cores
from recbole_vq.kernels.openmp import OpenMP

_SECONDS_PER_READING = 0.2
_QUIET_READINGS = 5
"""Threads spin only after this many in a row. Among other processes, spinning costs far more than it can save."""
_SPARE = 0.3
"""Other processes may take this share of a core, and it still counts as free."""


@contextmanager
def watching_cores(threads: int) -> Iterator[None]:
    """Keep `free_cores` current, and have OpenMP's `threads` sleep when they wait, unless each has a free core."""
    if latest_reading.get():
        yield
        return
    watcher = _Watcher(threads)
    watcher.start()
    token = latest_reading.set(lambda: watcher.free)
    try:
        yield
    finally:
        latest_reading.reset(token)
        watcher.stop()


class Load:
    """What other processes take of the `cores` that this one may run on. Make and read it in one thread."""

    def __init__(self) -> None:
        self.cores = _allowed_cores()
        self._wall = time.perf_counter()
        self._own = time.process_time()
        psutil.cpu_percent(percpu=True)

    def of_others(self) -> float:
        """In cores, since the last reading."""
        percents = psutil.cpu_percent(percpu=True)
        wall = time.perf_counter()
        own = time.process_time()
        busy = sum(percent for core, percent in enumerate(percents) if core in self.cores) / 100
        others = busy - (own - self._own) / (wall - self._wall)
        self._wall = wall
        self._own = own
        return max(others, 0.0)


def _allowed_cores() -> set[int]:
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


class _Watcher(threading.Thread):
    def __init__(self, threads: int) -> None:
        super().__init__(name="recbole-vq watcher", daemon=True)
        self.free = usable_cores()
        self._threads = threads
        # In the caller's thread: listing the loaded libraries can deadlock with another thread's import.
        self._openmp = OpenMP(len(_allowed_cores()))
        self._stopping = threading.Event()

    def stop(self) -> None:
        self._stopping.set()
        self.join()

    def run(self) -> None:
        load = Load()
        quiet_readings = 0
        self._openmp.set_sleeping(True)
        try:
            while not self._stopping.wait(_SECONDS_PER_READING):
                left = int(len(load.cores) - load.of_others() + _SPARE)
                self.free = max(1, min(left, usable_cores()))
                quiet_readings = quiet_readings + 1 if self.free >= self._threads else 0
                self._openmp.set_sleeping(quiet_readings < _QUIET_READINGS)
        finally:
            self._openmp.set_sleeping(False)
