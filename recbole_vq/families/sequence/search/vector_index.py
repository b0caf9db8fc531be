"""Scores of float vectors: score_i = scale_i · query · vector_i + bias_i. Every score is computed."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from recbole_vq.families.search.index import Index
from recbole_vq.families.sequence.kernels import dot
from recbole_vq.kernels.jit import kernel

_FEW_QUERIES = 8
_EVERY_ITEM = np.zeros(0, dtype=np.int64)


class Probes(NamedTuple):
    """vectors: float32 [queries, hidden]. `biased` says whether the items' biases count."""

    vectors: np.ndarray
    biased: bool = True


class VectorIndex(Index):
    """vectors: float32 [items, hidden]; `scales` and `biases`: [items]."""

    def __init__(self, vectors: np.ndarray, scales: np.ndarray, biases: np.ndarray, priority: np.ndarray) -> None:
        super().__init__(priority)
        self.vectors = np.ascontiguousarray(vectors)
        self._scales = scales.astype(np.float32)
        self._biases = biases.astype(np.float32)

    def scores(self, queries: Probes) -> np.ndarray:
        if len(queries.vectors) <= _FEW_QUERIES:
            # Quicker than BLAS, whose threads would only be in the way of a server's.
            return _scores_of(queries.vectors, self.vectors, self._scales, self._biases, queries.biased, _EVERY_ITEM)
        scores = queries.vectors @ self.vectors.T
        copies, originals = self._twins
        scores[:, copies] = scores[:, originals]
        scores *= self._scales
        if queries.biased:
            scores += self._biases
        return scores

    def scores_of(self, queries: Probes, row: int, items: np.ndarray) -> np.ndarray:
        if not len(items):
            return np.zeros(0, dtype=np.float32)
        query = queries.vectors[row : row + 1]
        return _scores_of(query, self.vectors, self._scales, self._biases, queries.biased, items)[0]

    @cached_property
    def _twins(self) -> tuple[np.ndarray, np.ndarray]:
        """Items with the vector of an earlier one, and that one. They must tie, but BLAS may round them apart."""
        _, firsts, groups = np.unique(self._scales, return_index=True, return_inverse=True)
        suspects = np.flatnonzero(firsts[groups] != np.arange(len(self)))
        originals = firsts[groups[suspects]]
        equal = (self.vectors[suspects] == self.vectors[originals]).all(1)
        return suspects[equal], originals[equal]


@kernel
def _scores_of(
    queries: np.ndarray, vectors: np.ndarray, scales: np.ndarray, biases: np.ndarray, biased: bool, items: np.ndarray
) -> np.ndarray:
    """[queries, items]. Each item's vector is read once."""
    out = np.empty((len(queries), len(items) or len(vectors)), dtype=np.float32)
    for at in range(out.shape[1]):
        item = items[at] if len(items) else at
        for row in range(len(queries)):
            out[row, at] = dot(queries[row], vectors[item]) * scales[item]
            if biased:
                out[row, at] += biases[item]
    return out
