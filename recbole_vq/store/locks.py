"""Locks between the threads of a process, and between the processes that write one folder."""

import os
import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path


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


@contextmanager
def only_writer(folder: Path) -> Iterator[None]:
    """The operating system releases it when its holder dies, so a killed writer blocks nobody."""
    if sys.platform == "win32":
        from filelock import FileLock

        with FileLock(folder / ".lock"):
            yield
        return
    # filelock would create the folder anew while another is being moved into its place, and it waits by polling.
    import fcntl

    descriptor = os.open(folder / ".lock", os.O_RDWR | os.O_CREAT, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)
