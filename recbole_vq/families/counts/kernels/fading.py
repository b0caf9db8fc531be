"""Counts in which an event loses half its weight every half-life."""

import numpy as np

from recbole_vq.families.counts.kernels.people import TimedEvents, changes_between
from recbole_vq.kernels.jit import kernel

# Flushing these keeps the sums clear of denormal numbers, on which CPUs crawl.
_NEGLIGIBLE = 1e-20


@kernel
def advance(
    counts: np.ndarray,
    since: float,
    until: float,
    half_life: float,
    items: np.ndarray,
    times: np.ndarray,
    weights: np.ndarray,
    start: int,
) -> np.ndarray:
    """The counts [items] at `until`, from those at `since` and the events from `start` to the first that is later."""
    later = np.empty_like(counts)
    _advance_into(later, counts, since, until, half_life, (items, times, weights), start)
    return later


@kernel
def advance_all(
    counts: np.ndarray,
    since: float,
    until: float,
    half_lives: np.ndarray,
    items: np.ndarray,
    times: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """`advance` by all the events, for `counts` [half-lives, items]."""
    later = np.empty_like(counts)
    for row, half_life in enumerate(half_lives):
        _advance_into(later[row], counts[row], since, until, half_life, (items, times, weights), np.int64(0))
    return later


@kernel
def advance_by_people(
    counts: np.ndarray,
    since: float,
    until: float,
    half_lives: np.ndarray,
    nodes: np.ndarray,
    old: TimedEvents,
    new: TimedEvents,
    slots: np.ndarray,
) -> np.ndarray:
    """`advance_all` by the `changes_between` two blocks of events."""
    later = np.empty_like(counts)
    for row, half_life in enumerate(half_lives):
        changes = changes_between(nodes, old, new, half_life, slots)
        _advance_into(later[row], counts[row], since, until, half_life, changes, np.int64(0))
    return later


@kernel
def _advance_into(
    later: np.ndarray, counts: np.ndarray, since: float, until: float, half_life: float, events: TimedEvents, start: int
) -> None:
    items, times, weights = events
    kept = np.exp2((since - until) / half_life)
    factor = np.float32(kept if kept > 1e-15 else 0)
    for item in range(len(counts)):
        faded = counts[item] * factor
        later[item] = faded if faded > np.float32(_NEGLIGIBLE) else np.float32(0)
    time = until
    share = 1.0
    for event in range(start, len(items)):
        if times[event] != time:
            time = times[event]
            if time > until:
                break
            share = np.exp2((time - until) / half_life)
        if abs(weights[event]) * share > _NEGLIGIBLE:
            later[items[event]] += weights[event] * share
