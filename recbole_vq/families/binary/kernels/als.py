"""Implicit-feedback matrix factorisation by alternating least squares (Hu, Koren and Volinsky, 2008)."""

import numpy as np
import scipy.sparse as sp

from recbole_vq.kernels.jit import kernel
from recbole_vq.kernels.threads import over_rows


def als_sweep(
    interactions: sp.csr_matrix, users: np.ndarray, items: np.ndarray, *, alpha: float, regularization: float
) -> None:
    """Improve float32 `users` [U, f], then `items` [I, f], in place.

    The objective is sum c (x - u.v)^2 + regularization (|U|^2 + |V|^2), where x is 1 and c is `alpha` on the entries
    of `interactions` [U, I], and x is 0 and c is 1 elsewhere.
    """
    for matrix, free, fixed in ((interactions, users, items), (interactions.T.tocsr(), items, users)):
        # In the eigenbasis of the Gram matrix its product with a vector costs f, not f^2.
        spectrum, basis = np.linalg.eigh(fixed.T @ fixed)
        rotated = free @ basis
        diagonal = np.maximum(spectrum, 0) + np.float32(regularization)
        over_rows(_solve, len(free), matrix.indptr, matrix.indices, rotated, fixed @ basis, diagonal, np.float32(alpha))
        free[:] = rotated @ basis.T


@kernel(fastmath=True, inline="always")
def _dot(a: np.ndarray, b: np.ndarray) -> np.float32:
    total = np.float32(0)
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@kernel(fastmath=True)
def _solve(
    start: int,
    stop: int,
    indptr: np.ndarray,
    indices: np.ndarray,
    free: np.ndarray,
    fixed: np.ndarray,
    diagonal: np.ndarray,
    alpha: np.float32,
) -> None:
    """Three steps of preconditioned conjugate gradients on each row's normal equations, from its present value."""
    extra = alpha - np.float32(1)
    for row in range(start, stop):
        x = free[row]
        seen = indices[indptr[row] : indptr[row + 1]]
        residual = -diagonal * x
        for other in seen:
            weight = alpha - extra * _dot(fixed[other], x)
            for k in range(len(x)):
                residual[k] += weight * fixed[other, k]
        direction = residual / diagonal
        error = _dot(residual, direction)
        for _ in range(3):
            if error < 1e-20:
                break
            image = diagonal * direction
            for other in seen:
                weight = extra * _dot(fixed[other], direction)
                for k in range(len(x)):
                    image[k] += weight * fixed[other, k]
            step = error / _dot(direction, image)
            x += step * direction
            residual -= step * image
            scaled = residual / diagonal
            error, previous = _dot(residual, scaled), error
            direction = scaled + error / previous * direction
