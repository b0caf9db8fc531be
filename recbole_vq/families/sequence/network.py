"""`nn.network` for scoring, in NumPy, so that serving needs no torch. A test holds the two together."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from recbole_vq.families.family import Stored
from recbole_vq.families.search.index import Shifts
from recbole_vq.families.sequence.encoders import ENCODERS
from recbole_vq.families.sequence.kernels import as_queries, lag_sums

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
        similarity, self._popularity = weights.get("similarity_weight"), weights.get("popularity_weight")
        self._similarity = 0.0 if similarity is None else _GAIN * float(similarity[0])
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
        states = self._encoder(vectors, starts)
        return as_queries(states, 1 / self._temperature, vectors, starts, _FADING, self._similarity)

    def item_scores(self, counts: np.ndarray) -> np.ndarray:
        """[items]: the popularity term, from their training interactions."""
        if self._popularity is None:
            return np.zeros(len(counts), dtype=np.float32)
        return math.sqrt(_GAIN) * self._popularity * np.log1p(counts.astype(np.float32))

    def history_scores(self, items: np.ndarray, starts: np.ndarray) -> Shifts:
        """The history term of the histories' own `items` [events]."""
        if self._lag_values is None:
            return Shifts.none(len(starts) - 1)
        return Shifts(*lag_sums(items, starts, self._lag_values))


def norms(vectors: np.ndarray) -> np.ndarray:
    """The length of each row, but never quite zero."""
    return np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), np.float32(1e-12))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / norms(vectors)[:, None]
