"""Sums of the rows of a sparse matrix."""

import numpy as np

from recbole_vq.families.counts.kernels.sparse_counts import SparseCounts, add, drained
from recbole_vq.kernels.ahead import ask_for_range
from recbole_vq.kernels.jit import kernel

Matrix = tuple[np.ndarray, np.ndarray, np.ndarray]
"""CSR: where each row starts, and the columns and values."""


@kernel(error_model="numpy")
def sum_of_rows(matrix: Matrix, rows: np.ndarray, factors: np.ndarray, sums: np.ndarray) -> SparseCounts:
    """By column: `factors` times these `rows` of `matrix`. A row past its end is empty."""
    starts, columns, values = matrix
    steps = 0
    last = len(starts) - 1
    for row in rows:
        steps += starts[min(row + 1, last)] - starts[min(row, last)]
    met = np.empty(steps, np.int64)
    size = 0
    for place in range(len(rows)):
        row = rows[place]
        factor = factors[place]
        following = rows[min(place + 1, len(rows) - 1)]
        first = starts[min(following, last)]
        end = starts[min(following + 1, last)]
        ask_for_range(columns, first, end)
        ask_for_range(values, first, end)
        for at in range(starts[min(row, last)], starts[min(row + 1, last)]):
            size = add(sums, met, size, columns[np.uint64(at)], factor * values[np.uint64(at)])
    return drained(sums, met, size)
