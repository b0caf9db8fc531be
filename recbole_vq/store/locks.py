"""Locks between the threads of a process, which survive a fork."""

import os
import sys
import threading
import weakref
from enum import IntEnum


class Rank(IntEnum):
    """A thread that holds a lock may take only those of a higher rank."""

    CHANGE = 0
    STATE = 1
    SQLITE = 2


_ranks: "weakref.WeakKeyDictionary[threading.RLock, Rank]" = weakref.WeakKeyDictionary()
_forking = threading.local()


def thread_lock(rank: Rank) -> threading.RLock:
    """A fork waits for it, so the child inherits neither a lock that nobody will release nor work half done."""
    lock = threading.RLock()
    _ranks[lock] = rank
    return lock


def _take_all() -> None:
    locks = [lock for reference in _ranks.keyrefs() if (lock := reference())]
    _forking.locks = sorted(locks, key=_ranks.__getitem__)
    for lock in _forking.locks:
        lock.acquire()


def _release_all() -> None:
    while _forking.locks:
        _forking.locks.pop().release()


if sys.platform != "win32":
    os.register_at_fork(before=_take_all, after_in_parent=_release_all, after_in_child=_release_all)
