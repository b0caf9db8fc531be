"""Sums of the rows of a sparse matrix."""

import numba
import numpy as np


@numba.njit(cache=True, nogil=True)
def add_rows(
    starts: np.ndarray, columns: np.ndarray, values: np.ndarray, rows: np.ndarray, factors: np.ndarray, sums: np.ndarray
) -> None:
    """Add `factors` times these `rows` of a CSR matrix to `sums` [columns]. A row past its end is empty."""
    for place, row in enumerate(rows):
        if row + 1 < len(starts):
            for at in range(starts[row], starts[row + 1]):
                sums[np.uint32(columns[at])] += factors[place] * values[at]
