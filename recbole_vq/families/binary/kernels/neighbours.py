"""One history as a mix of its nearest users' histories, read from the event log's chains."""

import numpy as np

from recbole_vq.corpus.links import NONE
from recbole_vq.kernels.jit import kernel

_SWEEPS = 3


@kernel
def distinct_along(
    nodes: np.ndarray, weights: np.ndarray, heads: np.ndarray, link: int, field: int, steps: int, met: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values of `field` in the first `steps` events of each chain, dislikes aside, as CSR arrays.

    A chain begins at one of `heads` and follows `link`. `met` is int32 zeros, one for each possible value.
    """
    starts = np.zeros(len(heads) + 1, dtype=np.int64)
    values = np.empty(len(heads) * steps, dtype=np.int64)
    count = 0
    for chain, event in enumerate(heads):
        for _ in range(steps):
            if event == NONE:
                break
            value = nodes[event, field]
            if weights[event] >= 0 and met[value] != chain + 1:
                met[value] = chain + 1
                values[count] = value
                count += 1
            event = nodes[event, link]
        starts[chain + 1] = count
    return starts, values[:count]


@kernel
def subtract_fit(starts: np.ndarray, items: np.ndarray, values: np.ndarray, penalty: float, rest: np.ndarray) -> None:
    """Subtract from `rest` [items] its ridge regression on the rows of a CSR matrix, by coordinate descent."""
    factors = np.zeros(len(starts) - 1)
    for _ in range(_SWEEPS):
        for row in range(len(factors)):
            slope = -penalty * factors[row]
            curvature = penalty
            for at in range(starts[row], starts[row + 1]):
                slope += values[at] * rest[items[at]]
                curvature += values[at] ** 2
            step = slope / curvature
            factors[row] += step
            for at in range(starts[row], starts[row + 1]):
                rest[items[at]] -= step * values[at]
