"""Products of each query with its own list of items, and their gradients. Each kernel is for `over_rows`.

List q is `ids[offsets[q]:offsets[q + 1]]`.
"""

import numpy as np

from recbole_vq.kernels.jit import kernel


@kernel(fastmath=True)
def fill_dots(
    start: int, stop: int, offsets: np.ndarray, ids: np.ndarray, queries: np.ndarray, items: np.ndarray, out: np.ndarray
) -> None:
    for q in range(start, stop):
        for at in range(offsets[q], offsets[q + 1]):
            item = ids[at]
            total = out.dtype.type(0)
            for k in range(items.shape[1]):
                total += queries[q, k] * items[item, k]
            out[at] = total


@kernel(fastmath=True)
def add_to_queries(
    start: int, stop: int, offsets: np.ndarray, ids: np.ndarray, slopes: np.ndarray, items: np.ndarray, out: np.ndarray
) -> None:
    for q in range(start, stop):
        for at in range(offsets[q], offsets[q + 1]):
            item = ids[at]
            slope = slopes[at]
            if slope != 0:
                for k in range(out.shape[1]):
                    out[q, k] += slope * items[item, k]


@kernel(fastmath=True)
def add_to_items(
    start: int,
    stop: int,
    offsets: np.ndarray,
    ids: np.ndarray,
    slopes: np.ndarray,
    queries: np.ndarray,
    out: np.ndarray,
) -> None:
    # Every thread reads all the pairs and writes only its own items: no locks, and one order of summation.
    for q in range(len(queries)):
        for at in range(offsets[q], offsets[q + 1]):
            item = ids[at]
            slope = slopes[at]
            if start <= item < stop and slope != 0:
                for k in range(out.shape[1]):
                    out[item, k] += slope * queries[q, k]
