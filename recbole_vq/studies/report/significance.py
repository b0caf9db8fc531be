"""Intervals and paired tests over users."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

SIGNIFICANCE = 0.05


class Estimate(NamedTuple):
    """A mean over users, its t interval, and the two-sided p-value of its being zero."""

    mean: float
    low: float
    high: float
    p: float


def estimate(values: np.ndarray, level: float = SIGNIFICANCE) -> Estimate | None:
    """The interval leaves out zero exactly if p is below `level`."""
    if len(values) < 2:
        return None
    mean = float(values.mean())
    if np.ptp(values) < 1e-12:
        # SciPy gives NaN where there is no variance, as between two labels of one run.
        return Estimate(mean, mean, mean, float(abs(mean) < 1e-12))
    test = stats.ttest_1samp(values, 0)
    low, high = test.confidence_interval(1 - level)
    return Estimate(mean, float(low), float(high), float(test.pvalue))


def paired_test(model: np.ndarray, baseline: np.ndarray, level: float = SIGNIFICANCE) -> Estimate | None:
    """The paired t-test. The mean is positive where `model` scores higher."""
    return estimate(model - baseline, level)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction, which bounds the chance of any false finding. SciPy has only the weaker FDR."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1).tolist()


def holm_levels(p_values: Sequence[float]) -> list[float]:
    """The level that Holm's procedure holds each p to. It stops rising at the first p that misses it."""
    levels, left = [0.0] * len(p_values), len(p_values)
    for place in np.argsort(p_values):
        levels[place] = SIGNIFICANCE / left
        if p_values[place] < levels[place]:
            left -= 1
    return levels
