"""How many cores this process may use, and how many of those are free."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import cache

latest_reading: ContextVar[Callable[[], int] | None] = ContextVar("latest_reading", default=None)
"""Gives the free cores, while `watcher.watching_cores` measures them."""


@cache
def usable_cores() -> int:
    """The cores that this process may run on, or its container's CPU quota if that is less."""
    import joblib  # Only when there is work to share: it would add to the time of a first list.

    return joblib.cpu_count()


def free_cores() -> int:
    """The usable cores that other processes left free just now, and at least one. All of them, unless watched."""
    reading = latest_reading.get() or usable_cores
    return reading()
