"""What reading counts from a log takes: each item's newest events in one piece, and room for sums."""

from typing import NamedTuple

import numpy as np

from recbole_vq.kernels.postings import copy_chains
from recbole_vq.kernels.tallies import Tally
from recbole_vq.store.log import EventLog


class Scratch(NamedTuple):
    """Zeros that kernels borrow (`kernels/tallies.py`). Each has an entry for every item and for every user."""

    slots: np.ndarray
    sums: np.ndarray
    other_sums: np.ndarray


class Reader:
    """A view of a log, for one thread at a time."""

    def __init__(self, log: EventLog) -> None:
        self._log, self._scratch = log, _scratch(0)
        self._start_again()

    def scratch(self) -> Scratch:
        size = max(len(self._log.item_counts), len(self._log.user_counts))
        if len(self._scratch.sums) < size:
            self._scratch = _scratch(_with_room(size))
        return self._scratch

    def newest(self, items: np.ndarray, depth: int) -> tuple[np.ndarray, np.ndarray]:
        """Entries (`kernels/postings.py`), and where the newest `depth` of each item's begin, until the next call.

        Each step along a chain waits for memory, so an item's is copied when it is first read, and again once it grows.
        """
        log = self._log
        if len(self._spans) < len(log.item_counts):
            self._start_again()
        chains = log.nodes, log.newest_of_item, log.item_counts
        starts, self._used = copy_chains(chains, items, depth, self._spans, self._entries, self._used)
        if self._used < 0:
            self._start_again()
            return self.newest(items, depth)
        return self._entries, starts

    def _start_again(self) -> None:
        self._spans = np.zeros((_with_room(len(self._log.item_counts)), 3), dtype=np.int32)
        self._entries, self._used = np.empty((_with_room(len(self._log)), 2), dtype=np.int32), 0


def dense(tally: Tally, size: int) -> np.ndarray:
    values = np.zeros(size, dtype=np.float32)
    values[tally[0]] = tally[1]
    return values


def _scratch(size: int) -> Scratch:
    return Scratch(np.zeros(size, dtype=np.int32), *np.zeros((2, size), dtype=np.float32))


def _with_room(size: int) -> int:
    """Spare rows take no memory until they are written."""
    return size + size // 4
