"""How near items are to a text vector, from their codes alone."""

from typing import NamedTuple

import numpy as np

from recbole_vq.families.learned import encoded_rows
from recbole_vq.families.registry import family_of
from recbole_vq.families.search.index import Shifts
from recbole_vq.families.sequence.search.code_index import CodeIndex, Lookups
from recbole_vq.store.state import State

_SAMPLE = 1024
_NOTHING_HIDDEN = [np.zeros(0, dtype=np.int64)]


class MeaningIndex:
    """A rebuilt text vector is a sum with a term for each position of a code, and so is its product with a query.

    So the model's own scan of codes finds the nearest items, and no vector is held for any item.
    """

    def __init__(self, state: State, terms: np.ndarray) -> None:
        self.codes = state.arrays["items"]["codes"]
        count = len(self.codes)
        self._terms = terms
        self._encoded = encoded_rows(state.arrays["items"], count)
        ones = np.ones(count, dtype=np.float32)
        self._index = CodeIndex(self.codes, ones, np.zeros_like(ones), state.tie_order[:count])
        items = np.flatnonzero(self._encoded)
        self._sample = items[:: 1 + len(items) // _SAMPLE]
        self._centre = sum(own[column].mean(0) for own, column in zip(terms, self.codes[self._sample].T, strict=True))

    @classmethod
    def of(cls, state: State) -> "MeaningIndex | None":
        """None if the model's codes cannot be turned back into text vectors."""
        codes = state.arrays["items"]["codes"]
        positions = codes.shape[1]
        # For each position, every code that differs from all zeros only there.
        probes = np.zeros((positions, 256, positions), dtype=np.uint8)
        for position, highest in enumerate(codes.max(0, initial=0)):
            probes[position, :, position] = np.arange(256).clip(max=highest)
        arrays = {**state.arrays, "items": {**state.arrays["items"], "codes": probes.reshape(-1, positions)}}
        vectors = family_of(state.info["kind"]).text_vectors_of(arrays, np.arange(positions * 256))
        if vectors is None:
            return None
        terms = vectors.reshape(positions, 256, -1) - vectors[0] * (1 - 1 / positions)
        return cls(state, terms.astype(np.float32))

    def nearness(self, vector: np.ndarray) -> "Nearness":
        positions, count, width = self._terms.shape
        table = self._terms.reshape(-1, width) @ (vector - self._centre).astype(np.float32)
        lookups = Lookups(table.reshape(1, positions, count), biased=False)
        ordinary = self._index.scores_of(lookups, 0, self._sample)
        return Nearness(self._index, self._encoded, lookups, float(ordinary.mean()), float(ordinary.std()) or 1.0)

    def vector_of(self, item: int) -> np.ndarray | None:
        if item >= len(self._encoded) or not self._encoded[item]:
            return None
        return self._terms[np.arange(len(self._terms)), self.codes[item]].sum(0)


class Nearness(NamedTuple):
    """Of items to one vector, in standard deviations above the ordinary item. One without a code is ordinary."""

    codes: CodeIndex
    encoded: np.ndarray
    lookups: Lookups
    mean: float
    deviation: float

    def of(self, items: np.ndarray) -> np.ndarray:
        known = items < len(self.encoded)
        known[known] = self.encoded[items[known]]
        values = np.zeros(len(items), dtype=np.float32)
        values[known] = (self.codes.scores_of(self.lookups, 0, items[known]) - self.mean) / self.deviation
        return values

    def nearest(self, count: int, allowed: np.ndarray) -> np.ndarray:
        """Up to `count` of the `allowed` [items] of bool, the nearest first."""
        allowed = allowed[: len(self.encoded)] & self.encoded
        count = min(count, len(allowed))
        [items], [scores] = self.codes.search(
            self.lookups, count, allowed=allowed, shifts=Shifts.none(1), hidden=_NOTHING_HIDDEN
        )
        return items[scores > -np.inf]
