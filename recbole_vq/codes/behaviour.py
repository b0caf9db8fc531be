"""Item vectors from who had what, for a catalogue with no text."""

import numpy as np
from scipy.sparse import csr_matrix, diags

_POWER_STEPS = 2
_DAMPING = 0.35
"""An interaction is divided by this power of its user's and its item's numbers, so best-sellers set no direction."""


def behaviour_vectors(had: csr_matrix, width: int, seed: int) -> np.ndarray:
    """float32 [items, width] of length 1, from `had` [users, items] of bool. An item that nobody had gets zeros.

    They are the leading singular vectors, by the randomised method of Halko, Martinsson and Tropp (SIAM Review, 2011).
    """
    of_users, of_items = (diags(had.getnnz(axis).clip(1).astype(np.float32) ** -_DAMPING) for axis in (1, 0))
    matrix = (of_users @ had.astype(np.float32) @ of_items).tocsr()
    basis = np.random.default_rng(seed).standard_normal((had.shape[1], width), dtype=np.float32)
    for _ in range(_POWER_STEPS + 1):
        basis = np.linalg.qr(matrix.T @ (matrix @ basis))[0]
    reduced = matrix @ basis
    squares, turn = np.linalg.eigh(reduced.T @ reduced)
    vectors = basis @ turn * squares.clip(0) ** 0.25 * (had.getnnz(0) > 0)[:, None]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
    return np.pad(vectors, ((0, 0), (0, width - vectors.shape[1]))).astype(np.float32)
