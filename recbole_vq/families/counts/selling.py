"""What sells, now or at any earlier moment of the log."""

from bisect import bisect_right
from collections.abc import Callable

import numpy as np

from recbole_vq.corpus.links import ITEM, in_chain_order
from recbole_vq.families.counts.clock import Clock
from recbole_vq.families.counts.kernels.fading import advance
from recbole_vq.store.log import EventLog, padded

DAY = 86_400.0
_USUAL_HALF_LIFE = 14 * DAY
_ALL_TIME_SHARE = np.float32(1e-9)
_MOST_SAVED_COUNTS = 2**27  # 512 MB. A larger log gets longer blocks.

EventWeights = Callable[[EventLog, int], tuple[np.ndarray | slice, np.ndarray]]
"""Says what each event counts for. Given an earlier length of the log, it returns the numbers of the events whose
weight has changed since, and the float32 changes. A new event's change is its whole weight."""


def logged_weights(log: EventLog, start: int) -> tuple[slice, np.ndarray]:
    return slice(start, None), log.weights[start:].clip(0)


def selling_now(log: EventLog) -> np.ndarray:
    """float32 [items]. Items whose sales have all faded keep their order of old. Without times, nothing fades."""
    return log.view(Sales, _USUAL_HALF_LIFE).at(None) + _ALL_TIME_SHARE * log.item_counts.astype(np.float32)


class Sales:
    """Each item's events, weighted by `weigh` and halved every `half_life` seconds. Dislikes do not count."""

    _past: "_Past | None"

    def __init__(
        self, log: EventLog, half_life: float, longest_silence: float = np.inf, weigh: EventWeights = logged_weights
    ) -> None:
        self._log = log
        self._half_life = half_life
        self._weigh = weigh
        self._clock = log.view(Clock, longest_silence)
        self._start_again()

    def at(self, time: float | None) -> np.ndarray:
        """float32 [items], not to be changed. Time stops at the log's latest event: it says nothing of later ones."""
        log = self._log
        if self._clock.pauses() is not self._pauses:
            self._start_again()
        if time is None or time >= log.latest or not log.timed:
            return self._now()
        if self._past is None or self._past.shape != (len(log), len(log.item_counts)):
            self._past = _Past(log, self._half_life, self._clock, self._weigh)
        return self._past.at(self._clock.at(time))

    def _start_again(self) -> None:
        self._pauses = self._clock.pauses()
        self._counted = 0
        self._since = -np.inf
        self._counts = np.zeros(0, dtype=np.float32)
        self._past = None

    def _now(self) -> np.ndarray:
        log = self._log
        start = self._counted
        self._counts = padded(self._counts, len(log.item_counts), 0)
        if start < len(log):
            events, gains = self._weigh(log, start)
            times = self._clock.read(log.times[events])
            now = float(times.max(initial=self._clock.at(log.latest)))  # The clock's rounding may put an event last.
            new = log.nodes[events, ITEM].copy(), times, gains
            self._counts = advance(self._counts, self._since, now, self._half_life, *new, 0)
            self._counted = len(log)
            self._since = now
        return self._counts


class _InTime:
    """The log's items, times and event numbers, oldest first. Every half-life reads the same."""

    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._columns: tuple[np.ndarray, ...] = (np.zeros(0),) * 3

    def columns(self) -> tuple[np.ndarray, ...]:
        log = self._log
        times = self._log.times
        if len(self._columns[0]) != len(log):
            # Many short sorts, which stay in the cache, are quicker than one long one.
            periods = np.interp(times, [times.min(), log.latest], [0, len(log) // 100]).astype(np.int32)
            order = in_chain_order(periods, times, np.arange(len(log), dtype=np.int32))
            self._columns = log.nodes[order, ITEM], times[order], order
        return self._columns


class _Past:
    """The counts before every block of events in time order, so that a moment costs one pass over the items."""

    def __init__(self, log: EventLog, half_life: float, clock: Clock, weigh: EventWeights) -> None:
        items = len(log.item_counts)
        self.shape = len(log), items
        self._half_life = half_life
        self._block = max(256, items // 4, len(log) * items // _MOST_SAVED_COUNTS)
        in_time, times, order = log.view(_InTime).columns()
        events, gains = weigh(log, 0)
        weights = np.zeros(len(log), dtype=np.float32)
        weights[events] = gains
        self._events = in_time, clock.read(times), weights[order]
        self._times = [-np.inf]
        self._counts = [np.zeros(items, dtype=np.float32)]
        for stop in range(self._block, len(log) + 1, self._block):
            block = [column[stop - self._block : stop] for column in self._events]
            time = float(block[1].max())
            self._counts.append(
                advance(self._counts[-1], self._times[-1], time, half_life, block[0], block[1], block[2], 0)
            )
            self._times.append(time)

    def at(self, time: float) -> np.ndarray:
        mark = bisect_right(self._times, time) - 1
        return advance(self._counts[mark], self._times[mark], time, self._half_life, *self._events, mark * self._block)
