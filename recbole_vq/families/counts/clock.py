"""The time by which counts fade. It moves with the log's users, and no one of them can move it far."""

from typing import NamedTuple

import numpy as np

from recbole_vq.corpus.links import USER
from recbole_vq.families.counts.kernels.people import events_after
from recbole_vq.kernels.jit import kernel
from recbole_vq.kernels.sorting import sort_descending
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


class Present(NamedTuple):
    """`time` is the log's own, and `reading` the clock's. The events `ahead` of it count as if they happened now.

    `edition` rises when counts that faded up to an earlier present no longer hold.
    """

    time: float
    reading: float
    ahead: np.ndarray
    edition: int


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
        self._past_edges: list[float] = []
        self._present = Present(0.0, 0.0, np.zeros(0, dtype=np.int64), 0)

    def present(self) -> Present:
        self._catch_up()
        return self._present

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
        time = self._time_reached()
        self._counted = len(log)
        # A silence that begins at the earlier present, or after it, changes no reading up to then.
        is_rewritten = time < self._present.time or self._edges_before(self._present.time) != self._past_edges
        self._past_edges = self._edges_before(time)
        ahead = events_after(log.nodes, log.times, log.last_of_user[self._latest_users], time)
        self._present = Present(time, self.at(time), ahead, self._present.edition + is_rewritten)

    def _edges_before(self, time: float) -> list[float]:
        return self._edges[: self._edges.searchsorted(time)].tolist()

    def _sum_up(self, events: slice) -> None:
        nodes = self._log.nodes[events]
        times = self._log.times[events]
        length = _PERIOD * self._longest
        if not _extend(self._summaries, self._periods, length, times, nodes):
            new = np.setdiff1d(np.floor(times / length), self._periods)
            places = self._periods.searchsorted(new)
            self._periods = np.insert(self._periods, places, new)
            self._summaries = np.insert(self._summaries, places, [np.inf, -np.inf, np.inf, -np.inf], axis=0)
            _extend(self._summaries, self._periods, length, times, nodes)

    def _time_reached(self) -> float:
        log = self._log
        self._latest_users, time = _crowd(self._latest_users, log.nodes[self._counted :], log.last_of_user, log.times)
        return min(log.latest, time + _LEAD * self._longest)


@kernel
def _crowd(earlier: np.ndarray, nodes: np.ndarray, last: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, float]:
    """The latest users, among the `earlier` ones and those of the new `nodes`, and the time that all reached."""
    users = np.empty(_CROWD, np.int32)
    reached = np.empty(_CROWD)
    size = 0
    hindmost = 0
    for place in range(len(earlier) + len(nodes)):
        user = earlier[place] if place < len(earlier) else nodes[place - len(earlier), USER]
        time = times[last[user]]
        enters = size < _CROWD or time > reached[hindmost]
        for other in range(size):
            enters &= users[other] != user
        if enters:
            row = size if size < _CROWD else hindmost
            users[row] = user
            reached[row] = time
            size = min(size + 1, _CROWD)
            for other in range(size):
                if reached[other] < reached[hindmost]:
                    hindmost = other
    return users[:size], reached[hindmost]


@kernel
def _extend(summaries: np.ndarray, known: np.ndarray, length: float, times: np.ndarray, nodes: np.ndarray) -> bool:
    """Add events to the summaries of the sorted periods `known`, each of this `length`. False if one is lacking."""
    row = 0
    for event, time in enumerate(times):
        period = np.floor(time / length)
        if row == len(known) or known[row] != period:
            row = int(np.searchsorted(known, period))
        if row == len(known) or known[row] != period:
            return False
        summaries[row, _FIRST] = min(summaries[row, _FIRST], time)
        summaries[row, _LAST] = max(summaries[row, _LAST], time)
        summaries[row, _LOWEST_USER] = min(summaries[row, _LOWEST_USER], nodes[event, USER])
        summaries[row, _HIGHEST_USER] = max(summaries[row, _HIGHEST_USER], nodes[event, USER])
    return True


@kernel
def _silences(summaries: np.ndarray, longest: float) -> tuple[np.ndarray, np.ndarray]:
    """The start and end of each in turn, and the time that has been skipped by then."""
    starts = np.empty(len(summaries))
    ends = np.empty(len(summaries))
    size = 0
    starts[0] = summaries[0, _LAST]
    for row in range(1, len(summaries)):
        lowest = min(summaries[row - 1, _LOWEST_USER], summaries[row, _LOWEST_USER])
        highest = max(summaries[row - 1, _HIGHEST_USER], summaries[row, _HIGHEST_USER])
        # A user who goes on alone does not end a silence. The log's last period does, for that user's own history.
        if lowest != highest or row == len(summaries) - 1:
            ends[size] = summaries[row, _FIRST]
            size += 1
            starts[size] = summaries[row, _LAST]
    gaps = np.empty(size)
    for gap in range(size):
        gaps[gap] = ends[gap] - starts[gap]
    # Gaps are not negative, and so are ordered as their bits are.
    ordered = gaps.copy()
    sort_descending(ordered.view(np.int64), size)
    usual = ordered[size // 2] if size else 0.0
    shortest = min(max(_UNUSUAL * usual, longest / _UNUSUAL), longest)
    edges = np.empty(2 * size)
    skipped = np.empty(2 * size)
    count = 0
    total = 0.0
    for gap in range(size):
        if gaps[gap] > shortest:
            edges[count] = starts[gap]
            edges[count + 1] = ends[gap]
            skipped[count] = total
            total += gaps[gap]
            skipped[count + 1] = total
            count += 2
    return edges[:count], skipped[:count]
