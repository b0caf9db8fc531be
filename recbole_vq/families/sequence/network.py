"""`recbole_vq.nn.network` for scoring, in NumPy, so that serving needs no torch. A test holds the two together."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from recbole_vq.families.family import Stored
from recbole_vq.families.sequence.encoders import ENCODERS
from recbole_vq.kernels.sequence import fading_sums
from recbole_vq.search.index import Shifts

# Stored weights mean what they do only with these, so neither can change within a format.
_GAIN = 30.0
_FADING = 0.8


class Network:
    """Each of VQRecPlus's terms counts if `weights` has its weight.

    Histories lie end to end, history h from `starts[h]` to `starts[h + 1]`, and none is longer than `window`.
    """

    def __init__(self, settings: Mapping[str, Any], weights: Mapping[str, np.ndarray]) -> None:
        self.window: int = settings["MAX_ITEM_LIST_LENGTH"]
        self._encoder = ENCODERS[settings["sequence_encoder"]](settings, weights)
        self._temperature = settings["temperature"]
        self._similarity, self._popularity = weights.get("similarity_weight"), weights.get("popularity_weight")
        lags = weights.get("lag_scores")
        self._lag_values = None if lags is None else _GAIN * (lags + lags.mean())

    @staticmethod
    def layout(settings: Mapping[str, Any]) -> dict[str, Stored]:
        shapes = ENCODERS[settings["sequence_encoder"]].shapes(settings)
        terms = {"similarity_weight": 1, "popularity_weight": 1, "lag_scores": settings["MAX_ITEM_LIST_LENGTH"]}
        layout = {f"encoder.{name}": Stored(shape) for name, shape in shapes.items()}
        return layout | {name: Stored((size,), optional=True) for name, size in terms.items()}

    def queries(self, vectors: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """[histories, hidden], from the vectors of their items [events, hidden]."""
        queries = unit(self._encoder(vectors, starts)) / self._temperature
        if self._similarity is not None:
            sums = np.zeros(queries.shape, dtype=np.float32)
            fading_sums(vectors, starts, _FADING, sums)
            queries += _GAIN * self._similarity * unit(sums)
        return queries

    def item_scores(self, counts: np.ndarray) -> np.ndarray:
        """[items]: the popularity term, from their training interactions."""
        if self._popularity is None:
            return np.zeros(len(counts), dtype=np.float32)
        return math.sqrt(_GAIN) * self._popularity * np.log1p(counts.astype(np.float32))

    def history_scores(self, items: np.ndarray, starts: np.ndarray) -> Shifts:
        """The history term of the histories' own `items` [events]."""
        count = len(starts) - 1
        if self._lag_values is None:
            return Shifts.none(count)
        rows = np.arange(count).repeat(starts[1:] - starts[:-1])
        lags = starts[rows + 1] - np.arange(1, len(items) + 1)
        return Shifts.summed(count, rows, items, self._lag_values[lags])


def norms(vectors: np.ndarray) -> np.ndarray:
    """The length of each row, but never quite zero."""
    return np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), np.float32(1e-12))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / norms(vectors)[:, None]
