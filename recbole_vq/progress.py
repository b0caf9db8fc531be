"""Showing how far a long stage has come."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from tqdm import tqdm

Step = TypeVar("Step")


def with_progress(steps: Iterable[Step], stage: str) -> Iterable[Step]:
    """A bar with the time left, which appears only once the stage has taken a few seconds."""
    return tqdm(steps, desc=stage, delay=3, mininterval=2, leave=False)


def in_batches(count: int, size: int, stage: str) -> Iterator[slice]:
    for start in with_progress(range(0, count, size), stage):
        yield slice(start, min(start + size, count))
