"""What sells, now or at any earlier moment of the log."""

from bisect import bisect_right
from collections.abc import Callable, Iterator

import numpy as np

from recbole_vq.corpus.links import ITEM, USER, in_chain_order
from recbole_vq.families.counts.clock import Clock
from recbole_vq.families.counts.kernels.fading import advance
from recbole_vq.families.counts.kernels.people import gains_of
from recbole_vq.families.counts.people import (
    WeightLimits,
    all_histories,
    histories_of,
    limited_weights,
    people_in,
    repeats_of,
)
from recbole_vq.families.counts.reading import Reader
from recbole_vq.store.log import EventLog, padded

DAY = 86_400.0
_USUAL_HALF_LIFE = 14 * DAY
_SILENT_HALF_LIVES = 4
"""Counts never fade through a silence of more half-lives."""
_ALL_TIME_SHARE = np.float32(1e-9)
_MOST_SAVED_COUNTS = 2**27  # 512 MB. A larger log gets longer blocks.

EventWeights = Callable[[EventLog, np.ndarray], np.ndarray]
"""The float32 weights of the events of these numbers, which are a block as in `kernels/people.py`."""


def selling_now(log: EventLog) -> np.ndarray:
    """float32 [items], by people. Items whose sales have faded keep their order of old. Without times, none fade."""
    of_old = _ALL_TIME_SHARE * people_in(log).of_item.astype(np.float32)
    return sales_by_people(log, _USUAL_HALF_LIFE).at(None) + of_old


def sales_by_people(log: EventLog, half_life: float) -> "SalesByPeople":
    return log.view(SalesByPeople, half_life, _SILENT_HALF_LIVES * half_life)


def present(log: EventLog) -> float:
    """The time at which `selling_now` stands."""
    return log.view(Clock, _SILENT_HALF_LIVES * _USUAL_HALF_LIFE).present()


class Sales:
    """Each item's events, by weight, and halved every `half_life` seconds. Dislikes do not count."""

    _counted: int
    _counts: np.ndarray

    def __init__(self, log: EventLog, half_life: float) -> None:
        self._log = log
        self._half_life = half_life
        self._past: _Past | None = None
        self._start_again()

    def at(self, time: float | None) -> np.ndarray:
        """float32 [items], not to be changed. Time stops at the log's end: it says nothing of later events."""
        log = self._log
        if time is None or time >= log.latest or not log.timed:
            if self._counted < len(log):
                self._catch_up()
                self._counted = len(log)
            self._counts = padded(self._counts, len(log.item_counts), 0)
            return self._counts
        if self._past is None or self._past.shape != (len(log), len(log.item_counts)):
            self._past = self._replayed()
        return self._past.at(self._reading(time))

    def _start_again(self) -> None:
        self._counted = 0
        self._since = -np.inf
        self._counts = np.zeros(0, dtype=np.float32)

    def _catch_up(self) -> None:
        log = self._log
        new = slice(self._counted, None)
        self._add(log.latest, log.nodes[new, ITEM].copy(), log.times[new], log.weights[new].clip(0))

    def _add(self, now: float, items: np.ndarray, times: np.ndarray, gains: np.ndarray) -> None:
        counts = padded(self._counts, len(self._log.item_counts), 0)
        self._counts = advance(counts, self._since, now, self._half_life, items, times, gains, 0)
        self._since = now

    def _replayed(self) -> "_Past":
        items, times, order = self._log.view(_InTime).columns()
        return _Past(self._log, self._half_life, (items, times, self._log.weights[order].clip(0)))

    def _reading(self, time: float) -> float:
        return time


class SalesByPeople(Sales):
    """Each user counts once for an item, by the strongest of their events with it, once these have faded.

    Events fade by a `Clock` with this `longest_silence`. They are weighted by `weigh`, which gets whole histories if it
    `reads_histories`, and else perhaps only a user's events with some items.
    """

    def __init__(
        self,
        log: EventLog,
        half_life: float,
        longest_silence: float,
        weigh: EventWeights = limited_weights,
        reads_histories: bool = False,
    ) -> None:
        super().__init__(log, half_life)
        self._weigh = weigh
        self._reads_histories = reads_histories
        self._clock = log.view(Clock, longest_silence)
        self._pauses = self._limits = np.zeros(0)
        self._ahead = np.zeros(0, dtype=np.int64)

    def _catch_up(self) -> None:
        log = self._log
        clock = self._clock
        now = clock.at(clock.present())
        pauses = clock.pauses()
        pauses = pauses[: pauses.searchsorted(clock.present())]
        limits = log.view(WeightLimits).by_kind()
        if now < self._since or limits is not self._limits or not np.array_equal(pauses, self._pauses):
            self._start_again()
        then = self._since
        for events in self._to_weigh():
            self._add(now, *self._changes(events, then, now))
        self._pauses = pauses
        self._limits = limits
        self._ahead = clock.events_ahead()

    def _to_weigh(self) -> Iterator[np.ndarray]:
        log = self._log
        if not self._counted:
            return all_histories(log)
        # The events that were ahead were counted as if at the present, which has moved on.
        events = np.concatenate([np.arange(self._counted, len(log)), self._ahead])
        if self._reads_histories:
            return histories_of(log, np.unique(log.nodes[events, USER]))
        return repeats_of(log, events)

    def _changes(self, events: np.ndarray, then: float, now: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Items, times and gains that turn what these events counted for `then` into what they count for `now`."""
        log = self._log
        times = self._clock.read(log.times[events])
        new_times = np.minimum(times, now)
        gains = self._gains(events, new_times)
        old = np.flatnonzero(events < self._counted)
        if not len(old):
            return log.nodes[events, ITEM], new_times, gains
        # A new event can change what its user's others add, as by coming before them or enlarging their basket.
        old_times = np.minimum(times[old], then)
        old_gains = self._gains(events[old], old_times)
        differs = (old_gains != gains[old]) | (old_times != new_times[old])
        added = np.ones(len(events), dtype=bool)
        added[old] = differs
        return (
            log.nodes[np.concatenate([events[added], events[old[differs]]]), ITEM],
            np.concatenate([new_times[added], old_times[differs]]),
            np.concatenate([gains[added], -old_gains[differs]]),
        )

    def _gains(self, events: np.ndarray, times: np.ndarray) -> np.ndarray:
        log = self._log
        slots = log.view(Reader).scratch().slots
        return gains_of(log.nodes, events, times, self._weigh(log, events), self._half_life, slots)

    def _replayed(self) -> "_Past":
        log = self._log
        gains = np.zeros(len(log), dtype=np.float32)
        for events in all_histories(log):
            gains[events] = self._gains(events, self._clock.read(log.times[events]))
        items, _, order = log.view(_InTime).columns()
        times = log.view(_InTime).read_by(self._clock)
        return _Past(log, self._half_life, (items, times, gains[order]))

    def _reading(self, time: float) -> float:
        return self._clock.at(time)


class _InTime:
    """The log's items, times and event numbers, oldest first. Every half-life reads the same."""

    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._columns: tuple[np.ndarray, ...] = (np.zeros(0),) * 3
        self._readings: dict[Clock, np.ndarray] = {}

    def columns(self) -> tuple[np.ndarray, ...]:
        log = self._log
        times = self._log.times
        if len(self._columns[0]) != len(log):
            # Many short sorts, which stay in the cache, are quicker than one long one.
            periods = np.interp(times, [times.min(), log.latest], [0, len(log) // 100]).astype(np.int32)
            order = in_chain_order(periods, times, np.arange(len(log), dtype=np.int32))
            self._columns = log.nodes[order, ITEM], times[order], order
            self._readings = {}
        return self._columns

    def read_by(self, clock: Clock) -> np.ndarray:
        """The times of `columns`, on this clock."""
        times = self.columns()[1]
        if clock not in self._readings:
            self._readings[clock] = clock.read(times)
        return self._readings[clock]


class _Past:
    """The counts before every block of events in time order, so that a moment costs one pass over the items."""

    def __init__(self, log: EventLog, half_life: float, events: tuple[np.ndarray, np.ndarray, np.ndarray]) -> None:
        """`events` are the items, times and gains of all the log's events, oldest first."""
        items = len(log.item_counts)
        self.shape = len(log), items
        self._half_life = half_life
        self._block = max(256, items // 4, len(log) * items // _MOST_SAVED_COUNTS)
        self._events = events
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
