"""Showing how far a long stage has come."""

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

from tqdm import tqdm

Step = TypeVar("Step")


def with_progress(steps: Iterable[Step], stage: str, total: int | None = None) -> Iterable[Step]:
    """A bar with the time left, which appears only once the stage has taken a few seconds."""
    # A log file keeps every redrawing, so there they are rare.
    seconds = 1 if sys.stderr and sys.stderr.isatty() else 10
    return tqdm(steps, desc=stage, total=total, delay=3, mininterval=seconds, leave=False)


def in_batches(count: int, size: int, stage: str) -> Iterator[slice]:
    for start in with_progress(range(0, count, size), stage):
        yield slice(start, min(start + size, count))
