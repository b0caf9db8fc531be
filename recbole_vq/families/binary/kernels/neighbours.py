"""One history as a mix of its nearest users' histories, read from the event log's chains."""

import numpy as np

from recbole_vq.corpus.links import BEFORE, ITEM, NONE
from recbole_vq.families.counts.kernels.people import PASSED_OVER
from recbole_vq.families.counts.kernels.postings import BY
from recbole_vq.kernels.jit import kernel

_SWEEPS = 3


@kernel
def users_in(entries: np.ndarray, firsts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The users of some items' posting lists, end to end. Each list has `sizes` entries from `firsts` on."""
    users = np.empty(sizes.sum(), dtype=np.int64)
    count = 0
    for place, first in enumerate(firsts):
        for entry in range(first, first + sizes[place]):
            users[count] = entries[entry, BY]
            count += 1
    return users


@kernel
def latest_items(nodes: np.ndarray, marks: np.ndarray, lasts: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct liked items in the latest `steps` events of the users whose last are `lasts`, as CSR arrays."""
    starts = np.zeros(len(lasts) + 1, dtype=np.int64)
    items = np.empty(len(lasts) * steps, dtype=np.int64)
    count = 0
    for row, event in enumerate(lasts):
        for _ in range(steps):
            if event == NONE:
                break
            if marks[event] != PASSED_OVER:
                items[count] = nodes[event, ITEM]
                count += 1
            event = nodes[event, BEFORE]
        starts[row + 1] = count
    return starts, items[:count]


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
