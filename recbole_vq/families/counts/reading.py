"""What reading counts from a log takes: each item's newest events in one piece, and room for sums."""

from typing import NamedTuple

import numpy as np

from recbole_vq.families.counts.kernels.postings import Postings, newest_of
from recbole_vq.families.counts.kernels.sparse_counts import SparseCounts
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
        self._postings = _postings(0, 0)

    def scratch(self) -> Scratch:
        size = max(len(self._log.item_counts), len(self._log.user_counts))
        if len(self._scratch.sums) < size:
            self._scratch = _scratch(_with_room(size))
        return self._scratch

    def postings(self) -> Postings:
        spans, entries = self._postings
        items = len(self._log.item_counts)
        events = len(self._log)
        if len(spans) <= items or len(entries) < events + events // 8:
            self._postings = _postings(_with_room(items), _with_room(events))
        return self._postings

    def newest(self, items: np.ndarray, depth: int) -> tuple[np.ndarray, np.ndarray]:
        log = self._log
        return newest_of(items, depth, log.nodes, log.newest_of_item, log.item_counts, self.postings())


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
