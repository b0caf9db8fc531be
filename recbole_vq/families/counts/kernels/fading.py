"""Counts in which an event loses half its weight every half-life."""

import numpy as np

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
    kept = np.exp2((since - until) / half_life)
    factor = np.float32(kept if kept > 1e-15 else 0)
    later = np.empty_like(counts)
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
    return later
