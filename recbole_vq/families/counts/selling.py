"""What sells, now or at any earlier moment of the log."""

from bisect import bisect_right
from collections.abc import Callable, Iterable

import numpy as np

from recbole_vq.corpus.links import ITEM, USER, in_chain_order
from recbole_vq.families.counts.clock import Clock, Present
from recbole_vq.families.counts.kernels.fading import advance, advance_all, advance_by_people
from recbole_vq.families.counts.kernels.people import TimedEvents, gains_of
from recbole_vq.families.counts.people import (
    WeightLimits,
    all_histories,
    histories_of,
    limited_weights,
    people_in,
    repeats_of,
)
from recbole_vq.families.counts.reading import Reader
from recbole_vq.store.log import EventLog

DAY = 86_400.0
USUAL_HALF_LIFE = 14 * DAY
_SILENT_HALF_LIVES = 4
"""Counts never fade through a silence of more half-lives, taken as no shorter than the usual one."""
_ALL_TIME_SHARE = np.float32(1e-9)
_FEW_EVENTS = 1000
_MOST_SAVED_COUNTS = 2**27  # 512 MB. A larger log gets longer blocks.

EventWeights = Callable[[EventLog, np.ndarray], np.ndarray]
"""The float32 weights of the events of these numbers, which are a block as in `kernels/people.py`."""


def selling_now(log: EventLog, half_life: float = USUAL_HALF_LIFE, time: float | None = None) -> np.ndarray:
    """float32 [items], by people. Items whose sales have faded keep their order of old. Without times, none fade."""
    of_old = _ALL_TIME_SHARE * people_in(log).of_item.astype(np.float32)
    return sales_by_people(log, (half_life,)).at(time)[0] + of_old


def sales_by_people(log: EventLog, half_lives: tuple[float, ...]) -> "SalesByPeople":
    return log.view(SalesByPeople, half_lives, _SILENT_HALF_LIVES * max(*half_lives, USUAL_HALF_LIFE))


def present(log: EventLog) -> float:
    """The time at which `selling_now` stands."""
    return log.view(Clock, _SILENT_HALF_LIVES * USUAL_HALF_LIFE).present().time


class Sales:
    """Each item's events, by weight, fading at each of several `half_lives` in seconds. Dislikes do not count."""

    _counted: int
    _counts: np.ndarray

    def __init__(self, log: EventLog, half_lives: tuple[float, ...]) -> None:
        self._log = log
        self._half_lives = np.array(half_lives, dtype=np.float64)
        self._pasts: list[_Past] = []
        self._start_again()

    def at(self, time: float | None) -> np.ndarray:
        """float32 [half-lives, items], not to be changed. Time stops at the log's end, after which it is unknown."""
        log = self._log
        if time is None or time >= log.latest or not log.timed:
            if self._counted < len(log):
                self._catch_up()
                self._counted = len(log)
            return self._widened()
        if not self._pasts or self._pasts[0].shape != (len(log), len(log.item_counts)):
            self._pasts = [*map(self._replayed, self._half_lives)]
        reading = self._reading(time)
        return np.array([past.at(reading) for past in self._pasts])

    def _start_again(self) -> None:
        self._counted = 0
        self._since = -np.inf
        self._counts = np.zeros((len(self._half_lives), 0), dtype=np.float32)

    def _widened(self) -> np.ndarray:
        """The counts, with room for every item."""
        if missing := len(self._log.item_counts) - self._counts.shape[1]:
            self._counts = np.pad(self._counts, ((0, 0), (0, missing)))
        return self._counts

    def _catch_up(self) -> None:
        log = self._log
        new = slice(self._counted, None)
        events = log.nodes[new, ITEM].copy(), log.times[new], log.weights[new].clip(0)
        self._counts = advance_all(self._widened(), self._since, log.latest, self._half_lives, *events)
        self._since = log.latest

    def _replayed(self, half_life: float) -> "_Past":
        items, times, order = self._log.view(_InTime).columns()
        return _Past(self._log, half_life, (items, times, self._log.weights[order].clip(0)))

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
        half_lives: tuple[float, ...],
        longest_silence: float,
        weigh: EventWeights = limited_weights,
        reads_histories: bool = False,
    ) -> None:
        super().__init__(log, half_lives)
        self._weigh = weigh
        self._clock = log.view(Clock, longest_silence)
        self._news = log.view(_News, self._clock, reads_histories)
        self._present = self._clock.present()
        self._limits = np.zeros(0)

    def _catch_up(self) -> None:
        log = self._log
        present = self._clock.present()
        limits = log.view(WeightLimits).by_kind()
        if present.edition != self._present.edition or limits is not self._limits:
            self._start_again()
        slots = log.view(Reader).scratch().slots
        for block in self._news.since(self._counted, self._present):
            old, new = block.weighed(self._weigh)
            period = self._since, present.reading
            self._counts = advance_by_people(self._widened(), *period, self._half_lives, log.nodes, old, new, slots)
            self._since = present.reading
        self._present = present
        self._limits = limits

    def _replayed(self, half_life: float) -> "_Past":
        log = self._log
        gains = np.zeros(len(log), dtype=np.float32)
        slots = log.view(Reader).scratch().slots
        for events in all_histories(log):
            times = self._clock.read(log.times[events])
            gains[events] = gains_of(log.nodes, events, times, self._weigh(log, events), half_life, slots)
        items, _, order = log.view(_InTime).columns()
        times = log.view(_InTime).read_by(self._clock)
        return _Past(log, half_life, (items, times, gains[order]))

    def _reading(self, time: float) -> float:
        return self._clock.at(time)


class _Block:
    """Events as they were counted when the log had `counted` and the clock read `then`, and as they count now."""

    def __init__(self, log: EventLog, clock: Clock, events: np.ndarray, counted: int, then: float) -> None:
        self._log = log
        times = clock.read(log.times[events])
        is_old = events < counted
        self._old = events[is_old], np.minimum(times[is_old], then)
        self._new = events, np.minimum(times, clock.present().reading)
        self._weighed: dict[EventWeights, list[TimedEvents]] = {}

    def weighed(self, weigh: EventWeights) -> list[TimedEvents]:
        """The old and the new."""
        if weigh not in self._weighed:
            sides = self._old, self._new
            self._weighed[weigh] = [(events, times, weigh(self._log, events)) for events, times in sides]
        return self._weighed[weigh]


class _News:
    """What the log's new events bear on. Several counts ask the same, so an answer for a few events is kept."""

    def __init__(self, log: EventLog, clock: Clock, whole_histories: bool) -> None:
        self._log = log
        self._clock = clock
        self._whole_histories = whole_histories
        self._kept: dict[tuple[int, int], list[_Block]] = {}

    def since(self, counted: int, then: Present) -> Iterable[_Block]:
        """For counts of the first `counted` events, at the present that those had."""
        log = self._log
        if (counted, len(log)) in self._kept:
            return self._kept[counted, len(log)]
        numbers = self._numbers(counted, then)
        blocks = (_Block(log, self._clock, events, counted, then.reading) for events in numbers)
        if not counted or len(log) - counted > _FEW_EVENTS:
            return blocks
        self._kept = {(counted, len(log)): [*blocks]}
        return self._kept[counted, len(log)]

    def _numbers(self, counted: int, then: Present) -> Iterable[np.ndarray]:
        log = self._log
        if not counted:
            return all_histories(log)
        # The events that were ahead were counted as if at the present, which has moved on.
        events = np.concatenate([np.arange(counted, len(log)), then.ahead])
        if self._whole_histories:
            return histories_of(log, np.unique(log.nodes[events, USER]))
        return repeats_of(log, events)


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
