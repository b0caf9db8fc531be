"""What sells, now or at any earlier moment of the log."""

import numpy as np

from recbole_vq.kernels.fading import advance
from recbole_vq.kernels.links import ITEM
from recbole_vq.store.log import EventLog, padded

DAY = 86_400.0
_USUAL_HALF_LIFE = 14 * DAY


def selling_now(log: EventLog) -> np.ndarray:
    """float32 [items], not to be changed. In a log without times, nothing fades."""
    return log.view(Sales, _USUAL_HALF_LIFE).at(None)


class Sales:
    """Each item's events, by their weights, halved every `half_life` seconds. Dislikes do not count."""

    def __init__(self, log: EventLog, half_life: float) -> None:
        self._log, self._half_life = log, half_life
        # The number of events counted, their latest time and their counts. Threads see it change in one step.
        self._present = 0, -np.inf, np.zeros(0, dtype=np.float32)
        self._past: _Past | None = None

    def at(self, time: float | None) -> np.ndarray:
        """float32 [items]. The clock stops at the log's latest event, since it says nothing of what came after."""
        log = self._log
        if time is None or time >= log.latest or not log.timed:
            return self._now()
        if self._past is None or self._past.shape != (len(log), len(log.item_counts)):
            self._past = _Past(log, self._half_life)
        return self._past.at(time)

    def _now(self) -> np.ndarray:
        log = self._log
        counted, since, counts = self._present
        counts = padded(counts, len(log.item_counts), 0)
        if counted < len(log):
            new = log.nodes[counted:, ITEM].copy(), log.times[counted:], log.weights[counted:]
            counts = advance(counts, since, log.latest, self._half_life, *new)
        self._present = len(log), log.latest, counts
        return counts


class _Past:
    """The counts before every block of events in time order, so that a moment costs one pass over the items."""

    def __init__(self, log: EventLog, half_life: float) -> None:
        items, order = len(log.item_counts), np.argsort(log.times, kind="stable")
        self.shape = len(log), items
        self._half_life, self._block = half_life, max(256, items // 4)
        self._events = log.nodes[order, ITEM], log.times[order], log.weights[order]
        self._marks = [(-np.inf, np.zeros(items, dtype=np.float32))]
        for stop in range(self._block, len(log) + 1, self._block):
            time = float(self._events[1][stop - 1])
            self._marks.append((time, self._from_mark(len(self._marks) - 1, stop, time)))

    def at(self, time: float) -> np.ndarray:
        stop = int(self._events[1].searchsorted(time, side="right"))
        return self._from_mark(stop // self._block, stop, time)

    def _from_mark(self, mark: int, stop: int, time: float) -> np.ndarray:
        since, counts = self._marks[mark]
        items, times, weights = (column[mark * self._block : stop] for column in self._events)
        return advance(counts, since, time, self._half_life, items, times, weights)
