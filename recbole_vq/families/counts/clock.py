"""The time by which counts fade. It moves with the log's users, and no one of them can move it far."""

import numpy as np

from recbole_vq.corpus.links import NONE, USER
from recbole_vq.families.counts.kernels.people import events_after
from recbole_vq.families.counts.people import users_since
from recbole_vq.kernels.jit import kernel
from recbole_vq.store.log import EventLog

_CROWD = 5
"""The present is the latest time that this many users have reached, and a little more."""
_LEAD = 1 / 256
"""That little, as a share of the longest silence."""
_PERIOD = 1 / 32
"""Events are summed up in periods of this share of the longest silence, so that the log need not be sorted."""
_UNUSUAL = 8
_EVENTS_PER_BLOCK = 2**18
_FIRST, _LAST, _LOWEST_USER, _HIGHEST_USER = range(4)
"""What is kept of a period's events."""


class Clock:
    """A view of a log with two defences, for a live event on top of an old export and for one that is dated ahead.

    It stands still during a silence: a stretch in which one user acts at most, and which is longer than `longest`, or
    both an eighth of that and eight times the log's usual gap. And its present waits for several users.
    """

    def __init__(self, log: EventLog, longest: float) -> None:
        self._log = log
        self._longest = longest
        self._counted = 0
        self._periods = np.zeros(0)
        self._summaries = np.zeros((0, 4))
        self._edges = self._skipped = np.zeros(0)
        self._latest_users = np.zeros(0, dtype=np.int32)
        self._ahead = np.zeros(0, dtype=np.int64)
        self._present = 0.0

    def present(self) -> float:
        """In the log's own time. An event that is later counts as if it happened now."""
        self._catch_up()
        return self._present

    def events_ahead(self) -> np.ndarray:
        """The numbers of the events after the present."""
        self._catch_up()
        return self._ahead

    def pauses(self) -> np.ndarray:
        """The start and end of each silence in turn."""
        self._catch_up()
        return self._edges

    def read(self, times: np.ndarray) -> np.ndarray:
        edges = self.pauses()
        return times - np.interp(times, edges, self._skipped) if len(edges) else times

    def at(self, time: float) -> float:
        return float(self.read(np.array([time]))[0]) if len(self.pauses()) else time

    def _catch_up(self) -> None:
        log = self._log
        if self._counted == len(log) or not log.timed:
            return
        for start in range(self._counted, len(log), _EVENTS_PER_BLOCK):
            self._sum_up(slice(start, start + _EVENTS_PER_BLOCK))
        self._edges, self._skipped = _silences(self._summaries, self._longest)
        self._find_present()
        self._counted = len(log)

    def _sum_up(self, events: slice) -> None:
        nodes = self._log.nodes[events]
        times = self._log.times[events]
        periods = np.floor(times / (_PERIOD * self._longest))
        lacking = _extend(self._summaries, self._periods, periods, times, nodes)
        if lacking.any():
            new = np.unique(periods[lacking])
            places = self._periods.searchsorted(new)
            self._periods = np.insert(self._periods, places, new)
            self._summaries = np.insert(self._summaries, places, [np.inf, -np.inf, np.inf, -np.inf], axis=0)
            _extend(self._summaries, self._periods, periods, times, nodes)

    def _find_present(self) -> None:
        log = self._log
        users = users_since(log, self._counted)
        if self._counted:
            users = np.union1d(users, self._latest_users)
        users = users[log.last_of_user[users] != NONE]
        times = log.times[log.last_of_user[users]]
        latest = times.argsort()[-_CROWD:]
        self._latest_users = users[latest]
        self._present = min(log.latest, float(times[latest[0]]) + _LEAD * self._longest)
        self._ahead = events_after(log.nodes, log.times, log.last_of_user[self._latest_users], self._present)


@kernel
def _extend(
    summaries: np.ndarray, known: np.ndarray, periods: np.ndarray, times: np.ndarray, nodes: np.ndarray
) -> np.ndarray:
    """Add events to the summaries of the sorted periods `known`. Returns whether each one's period is lacking."""
    lacking = np.zeros(len(periods), np.bool_)
    row = 0
    for event, period in enumerate(periods):
        if row == len(known) or known[row] != period:
            row = int(np.searchsorted(known, period))
        if row == len(known) or known[row] != period:
            lacking[event] = True
            continue
        summaries[row, _FIRST] = min(summaries[row, _FIRST], times[event])
        summaries[row, _LAST] = max(summaries[row, _LAST], times[event])
        summaries[row, _LOWEST_USER] = min(summaries[row, _LOWEST_USER], nodes[event, USER])
        summaries[row, _HIGHEST_USER] = max(summaries[row, _HIGHEST_USER], nodes[event, USER])
    return lacking


def _silences(summaries: np.ndarray, longest: float) -> tuple[np.ndarray, np.ndarray]:
    """The start and end of each in turn, and the time that has been skipped by then."""
    lowest = summaries[:, _LOWEST_USER]
    alone = lowest == summaries[:, _HIGHEST_USER]
    # A user who goes on alone does not end a silence. The log's last period does, for that user's own history.
    counts = np.ones(len(summaries), dtype=bool)
    counts[1:-1] = ~(alone[1:] & alone[:-1] & (lowest[1:] == lowest[:-1]))[:-1]
    starts = summaries[counts, _LAST][:-1]
    ends = summaries[counts, _FIRST][1:]
    gaps = ends - starts
    usual = np.sort(gaps)[(len(gaps) - 1) // 2] if len(gaps) else 0
    silent = gaps > min(max(_UNUSUAL * usual, longest / _UNUSUAL), longest)
    edges = np.column_stack([starts[silent], ends[silent]]).ravel()
    return edges, np.append(0, gaps[silent].cumsum()).repeat(2)[1:-1]
