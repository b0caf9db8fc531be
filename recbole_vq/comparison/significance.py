"""Intervals and paired tests over users."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats


class Estimate(NamedTuple):
    """A mean over users, its 95% t interval, and the two-sided p-value of its being zero."""

    mean: float
    low: float
    high: float
    p: float


def estimate(values: np.ndarray) -> Estimate | None:
    if len(values) < 2:
        return None
    mean = float(values.mean())
    if np.ptp(values) < 1e-12:
        # SciPy gives NaN where there is no variance, as between two labels of one run.
        return Estimate(mean, mean, mean, float(abs(mean) < 1e-12))
    test = stats.ttest_1samp(values, 0)
    low, high = test.confidence_interval(0.95)
    return Estimate(mean, float(low), float(high), float(test.pvalue))


def paired_test(model: np.ndarray, baseline: np.ndarray) -> Estimate | None:
    """The paired t-test. The mean is positive where `model` scores higher."""
    return estimate(model - baseline)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction, which bounds the chance of any false finding. SciPy has only the weaker FDR."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1).tolist()
