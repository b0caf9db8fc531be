"""A clock that stands still while the log is silent."""

import numpy as np

from recbole_vq.store.log import EventLog


class Clock:
    """Skips every silence longer than `longest`, such as that between an old export and the first live event."""

    def __init__(self, log: EventLog, longest: float) -> None:
        self._log = log
        self._longest = longest
        self._counted = 0
        self._range = np.inf, -np.inf
        self._edges = self._skipped = np.zeros(0)

    def pauses(self) -> np.ndarray:
        """The start and end of each silence in turn. It is the same object for as long as they are the same."""
        log = self._log
        if self._counted < len(log) and self._longest < np.inf:
            if not self._leaves_pauses(log.times[self._counted :]):
                self._find_pauses(np.sort(log.times))
            self._range = min(self._range[0], log.times[self._counted :].min()), log.latest
            self._counted = len(log)
        return self._edges

    def read(self, times: np.ndarray) -> np.ndarray:
        edges = self.pauses()
        return times - np.interp(times, edges, self._skipped) if len(edges) else times

    def at(self, time: float) -> float:
        return float(self.read(np.array([time]))[0]) if len(self.pauses()) else time

    def _leaves_pauses(self, times: np.ndarray) -> bool:
        first, last = self._range
        if times.min() < first or (self._edges.searchsorted(times) % 2).any():
            return False
        return bool((np.diff(np.sort(times[times > last]), prepend=last) <= self._longest).all())

    def _find_pauses(self, times: np.ndarray) -> None:
        silent = np.flatnonzero(np.diff(times) > self._longest)
        edges = np.column_stack([times[silent], times[silent + 1]]).ravel()
        if not np.array_equal(edges, self._edges):
            totals = np.cumsum(np.append(0, edges[1::2] - edges[::2]))
            self._edges = edges
            self._skipped = totals.repeat(2)[1:-1]
