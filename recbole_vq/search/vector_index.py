"""Scores of float vectors: score_i = scale_i · query · vector_i + bias_i. Every score is computed."""

from functools import cached_property
from typing import NamedTuple

import numba
import numpy as np

from recbole_vq.kernels.sequence import dot
from recbole_vq.search.index import Index


class Probes(NamedTuple):
    """vectors: float32 [queries, hidden]. `biased` says whether the items' biases count."""

    vectors: np.ndarray
    biased: bool = True


class VectorIndex(Index):
    """vectors: float32 [items, hidden]; `scales` and `biases`: [items]."""

    def __init__(self, vectors: np.ndarray, scales: np.ndarray, biases: np.ndarray, priority: np.ndarray) -> None:
        super().__init__(priority)
        self.vectors = np.ascontiguousarray(vectors)
        self._scales, self._biases = scales.astype(np.float32), biases.astype(np.float32)

    def scores(self, queries: Probes) -> np.ndarray:
        if len(queries.vectors) == 1:
            # As quick as BLAS, whose threads would only be in the way of a server's.
            return self.scores_of(queries, 0, np.arange(len(self)))[None]
        scores = queries.vectors @ self.vectors.T
        copies, originals = self._twins
        scores[:, copies] = scores[:, originals]
        scores *= self._scales
        if queries.biased:
            scores += self._biases
        return scores

    def scores_of(self, queries: Probes, row: int, items: np.ndarray) -> np.ndarray:
        out = np.empty(len(items), dtype=np.float32)
        _scores_of(queries.vectors[row], self.vectors, self._scales, self._biases, queries.biased, items, out)
        return out

    @cached_property
    def _twins(self) -> tuple[np.ndarray, np.ndarray]:
        """Items with the vector of an earlier one, and that one. They must tie, but BLAS may round them apart."""
        _, firsts, groups = np.unique(self._scales, return_index=True, return_inverse=True)
        suspects = np.flatnonzero(firsts[groups] != np.arange(len(self)))
        originals = firsts[groups[suspects]]
        equal = (self.vectors[suspects] == self.vectors[originals]).all(1)
        return suspects[equal], originals[equal]


@numba.njit(cache=True, nogil=True)
def _scores_of(
    query: np.ndarray,
    vectors: np.ndarray,
    scales: np.ndarray,
    biases: np.ndarray,
    biased: bool,
    items: np.ndarray,
    out: np.ndarray,
) -> None:
    for at, item in enumerate(items):
        out[at] = dot(query, vectors[item]) * scales[item]
        if biased:
            out[at] += biases[item]
