"""Functions for use inside kernels that are far quicker than NumPy's, and exact enough for a feature."""

import numpy as np
from numba.extending import register_jitable


@register_jitable
def log1p(value: float) -> np.float32:
    return np.log(np.float32(1 + value))


@register_jitable
def arcsinh(value: float) -> np.float32:
    size = abs(value)
    if size > 1e30:  # The sum below would overflow float32.
        return np.float32(np.arcsinh(value))
    return np.copysign(np.log(np.float32(size + np.sqrt(size * size + 1))), np.float32(value))


@register_jitable
def fill_row(out: np.ndarray, row: int, value: np.float32) -> None:
    """`out[row] = value`, which as a slice takes long to compile."""
    for column in range(out.shape[1]):
        out[row, column] = value
