"""What reading counts from a log takes: each item's newest events in one piece, and room for sums."""

from typing import NamedTuple

import numpy as np

from recbole_vq.families.counts.kernels.people import EVERY_EVENT
from recbole_vq.families.counts.kernels.postings import Chains, Postings, newest_of
from recbole_vq.families.counts.kernels.sparse_counts import SparseCounts
from recbole_vq.families.counts.people import people_in
from recbole_vq.store.log import EventLog


class Scratch(NamedTuple):
    """Dense work arrays for `kernels/sparse_counts.py`, long enough for any item or user, and zeros between kernels."""

    slots: np.ndarray
    sums: np.ndarray
    other_sums: np.ndarray


class Reader:
    """A view of a log, for one thread at a time."""

    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._scratch = _scratch(0)
        self._postings = {by_people: _postings(0, 0) for by_people in (False, True)}

    def scratch(self) -> Scratch:
        size = max(len(self._log.item_counts), len(self._log.user_counts))
        if len(self._scratch.sums) < size:
            self._scratch = _scratch(_with_room(size))
        return self._scratch

    def postings(self, *, by_people: bool) -> Postings:
        spans, entries = self._postings[by_people]
        items = len(self._log.item_counts)
        events = len(self._log)
        if len(spans) <= items or len(entries) < events + events // 8:
            self._postings[by_people] = _postings(_with_room(items), _with_room(events))
        return self._postings[by_people]

    def chains(self, *, by_people: bool) -> Chains:
        log = self._log
        if not by_people:
            return Chains(log.nodes, log.newest_of_item, log.item_counts, log.item_counts, EVERY_EVENT)
        people = people_in(log)
        return Chains(log.nodes, log.newest_of_item, log.item_counts, people.of_item, people.marks)

    def newest(self, items: np.ndarray, depth: int, *, by_people: bool) -> tuple[np.ndarray, np.ndarray]:
        """`newest_of`. By people, an item has one entry for each user, so no one can crowd the others out."""
        return newest_of(items, depth, self.chains(by_people=by_people), self.postings(by_people=by_people))


def dense(counts: SparseCounts, size: int) -> np.ndarray:
    values = np.zeros(size, dtype=np.float32)
    keys, sums = counts
    values[keys] = sums
    return values


def read_only(array: np.ndarray) -> np.ndarray:
    """A read-only view, as a folder's arrays are. numba would otherwise compile a kernel for each of the two types."""
    view = array.view()
    view.flags.writeable = False
    return view


def _scratch(size: int) -> Scratch:
    return Scratch(np.zeros(size, dtype=np.int32), *np.zeros((2, size), dtype=np.float32))


def _postings(items: int, events: int) -> Postings:
    return np.zeros((items + 1, 3), dtype=np.int32), np.empty((events, 2), dtype=np.int32)


def _with_room(size: int) -> int:
    """Spare rows take no memory until they are written."""
    return size + size // 4
