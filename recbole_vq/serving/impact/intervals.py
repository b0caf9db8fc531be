"""95% intervals for the mean of a quantity that no user has less than 0 of, and for two groups' difference and lift.

Most users spend nothing and a few spend much. A small group has then often met none of the few, so its mean and its
variance are both too low, and Student's interval misses far more often than 5% of the time. Here the variance is taken
to grow with the mean, as in Wilson's interval, and a group varies at least as much as all the users do.
"""

import math
from statistics import NormalDist

import numpy as np
from pydantic import BaseModel

CONFIDENCE = 0.95
_Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
_POWER = 0.8


class Interval(BaseModel):
    estimate: float
    low: float
    high: float | None
    """None where the data set no bound."""


def mean_of(values: np.ndarray, everyone: np.ndarray, most: float = math.inf) -> Interval:
    """Of a group's `values`, among those of `everyone`. For 0s and 1s, this is Wilson's interval."""
    mean = float(values.mean())
    dispersion = max(_dispersion(values), _dispersion(everyone))
    if not dispersion:
        # Values that are all alike say nothing of their spread. A share varies most if each user has 0 or 1.
        dispersion = mean or 1.0
    weight = _Z**2 / len(values)
    pull = weight * (mean + dispersion) / 2
    reach = math.sqrt(weight * mean * dispersion + pull**2)
    low = (mean + pull - reach) / (1 + weight)
    high = (mean + pull + reach) / (1 + weight)
    return Interval(estimate=mean, low=max(low, 0), high=min(high, most))


def difference_of(one: Interval, other: Interval) -> Interval:
    """Each side's variance is recovered from the two intervals, as in Newcombe's method for proportions."""
    estimate = one.estimate - other.estimate
    low = estimate - math.hypot(_below(one), _above(other))
    high = estimate + math.hypot(_above(one), _below(other))
    return Interval(estimate=estimate, low=low, high=high)


def lift_of(one: Interval, other: Interval) -> Interval | None:
    """`one` over `other`, less 1. Its interval has the ratios r for which that of one - r * other holds 0."""
    if not other.estimate:
        return None
    least_inverse = _least_ratio(other, one)
    high = 1 / least_inverse - 1 if least_inverse else None
    return Interval(estimate=one.estimate / other.estimate - 1, low=_least_ratio(one, other) - 1, high=high)


def growth_to_detect(difference: Interval, size: float) -> float:
    """How many times the users it takes for a true difference of this `size` to show, four times in five."""
    error = (_below(difference) + _above(difference)) / (2 * _Z)
    return ((_Z + NormalDist().inv_cdf(_POWER)) * error / size) ** 2


def _least_ratio(top: Interval, bottom: Interval) -> float:
    """The root r of (top - r * bottom)² = below(top)² + (r * above(bottom))² that lies below the estimate."""
    constant = top.estimate**2 - _below(top) ** 2
    if constant <= 0:
        return 0.0
    product = top.estimate * bottom.estimate
    square = bottom.estimate**2 - _above(bottom) ** 2
    return constant / (product + math.sqrt(max(product**2 - square * constant, 0)))


def _dispersion(values: np.ndarray) -> float:
    """The variance over the mean."""
    return float(values.var() / values.mean()) if np.ptp(values) else 0.0


def _below(interval: Interval) -> float:
    return interval.estimate - interval.low


def _above(interval: Interval) -> float:
    assert interval.high is not None
    return interval.high - interval.estimate
