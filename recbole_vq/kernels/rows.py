"""Sums and selections of the rows of sparse matrices."""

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


@numba.njit(cache=True, nogil=True)
def take_rows(keys: np.ndarray, rows: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The `rows` whose `keys` are the sorted `wanted`, in that order, with zeros for a key that is absent."""
    taken = np.zeros((len(wanted), rows.shape[1]), dtype=rows.dtype)
    # Most keys are not wanted, and this says so sooner than a search.
    perhaps = np.zeros(4096, dtype=np.bool_)
    for key in wanted:
        perhaps[key & 4095] = True
    for row, key in enumerate(keys):
        if perhaps[key & 4095]:
            # A kernel that calls NumPy's search, or its reductions, has numba import SciPy as it loads.
            place, end = 0, len(wanted)
            while place < end:
                middle = (place + end) // 2
                place, end = (middle + 1, end) if wanted[middle] < key else (place, middle)
            if place < len(wanted) and wanted[place] == key:
                for column in range(rows.shape[1]):
                    taken[place, column] = rows[row, column]
    return taken
