"""The family "codes": VQRec and VQRecPlus, whose items are a byte for each position of a quantiser."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from recbole_vq.codes.words import word_codes
from recbole_vq.errors import SettingsError
from recbole_vq.families.family import Layout, Stored
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.families.sequence.family import SequenceFamily
from recbole_vq.families.sequence.kernels import mean_rows, row_products
from recbole_vq.families.sequence.network import norms, unit
from recbole_vq.families.sequence.scorer import ItemSpace, SequenceScorer, VectorSpace
from recbole_vq.families.sequence.search.code_index import CodeIndex, Lookups
from recbole_vq.store.content import Arrays

if TYPE_CHECKING:
    from recbole_vq.codes.quantiser import Quantiser

_ITEMS_PER_BLOCK = 4096
_FEW_QUERIES = 8
"""Above this many, BLAS is quicker at making their look-up tables."""


class CodeFamily(SequenceFamily):
    rows = "codes"

    def scorer(self, inputs: ScorerInputs) -> "CodeScorer":
        return CodeScorer(inputs)

    def layout(self, inputs: ScorerInputs) -> Layout:
        shared, hidden = super().layout(inputs), inputs.settings["hidden_size"]
        weights = {
            "items.table": Stored(("positions", 256, hidden)),
            "items.projection": Stored(("positions", "part", hidden), optional=True),
        }
        quantiser = {
            "transform": Stored(("width", "projected")),
            "offset": Stored(("projected",)),
            "centroids": Stored(("positions", "centroids", "part")),
            "text_axes": Stored(("projected", "text"), optional=True),
        }
        codes = Stored(("items", "positions"), np.uint8)
        if words := inputs.settings.get("word_positions"):
            weights["items.words"] = Stored((words, 256, hidden))
            quantiser["lexicon"] = Stored((words, 256), np.int32)
            codes = Stored(("items", inputs.settings["code_positions"] + words), np.uint8)
        return {
            "items": {**shared["items"], "codes": codes},
            "weights": {**shared["weights"], **weights},
            "quantiser": quantiser,
        }

    def text_width(self, arrays: Arrays) -> int | None:
        return len(arrays["quantiser"]["transform"]) or None

    def with_items(
        self, inputs: ScorerInputs, numbers: np.ndarray, vectors: np.ndarray, texts: Sequence[str]
    ) -> Arrays:
        has_own_codes = "text_axes" in inputs.arrays["quantiser"]
        if self.text_width(inputs.arrays) is None and not has_own_codes:
            raise SettingsError(
                "This model's codes came from --item_codes, so it cannot make one for an item. Add the items with "
                "update, and then run fit MODEL --item_codes=FILE with a file that has them too."
            )
        return super().with_items(inputs, numbers, vectors, texts)

    def text_vectors_of(self, arrays: Arrays, numbers: np.ndarray) -> np.ndarray | None:
        if not _holds_text(arrays):
            return None
        stored = arrays["quantiser"]
        projected = _decoded(arrays, numbers) + stored["offset"]
        return _text_part(arrays, projected) @ np.linalg.pinv(_text_part(arrays, stored["transform"]))

    def text_directions(self, arrays: Arrays, numbers: np.ndarray) -> np.ndarray | None:
        if not _holds_text(arrays):
            return None
        return unit(_text_part(arrays, _decoded(arrays, numbers)))

    def _encode(self, arrays: Arrays, vectors: np.ndarray, texts: Sequence[str]) -> np.ndarray:
        codes = _quantiser(arrays).encode(vectors)
        if "lexicon" not in arrays["quantiser"]:
            return codes
        return np.hstack([codes, word_codes(arrays["quantiser"]["lexicon"], texts)])

    def _norms_of(self, arrays: Arrays, rows: np.ndarray) -> np.ndarray:
        tables = _tables(arrays)
        blocks = np.split(rows, range(_ITEMS_PER_BLOCK, len(rows), _ITEMS_PER_BLOCK))
        return np.concatenate([norms(_vectors(tables, block)) for block in blocks])


class CodeScorer(SequenceScorer):
    def item_codes(self, items: np.ndarray) -> np.ndarray:
        return self._codes[items]

    def _space(self, inputs: ScorerInputs, priority: np.ndarray) -> ItemSpace:
        self._codes, tables = inputs.arrays["items"]["codes"], _tables(inputs.arrays)
        if len(self._codes) > 2 * tables.shape[0] * tables.shape[1]:
            return CodeSpace(self._codes, tables, CodeFamily().norms(inputs.arrays), self.biases, priority)
        # The vectors of so few items are at most twice the size of the tables, and quicker to search.
        vectors = _vectors(tables, self._codes)
        return VectorSpace(vectors, norms(vectors), self.biases, priority)


class CodeSpace(ItemSpace):
    """q · v / |v| = Σ_k q · E_k[c_k] / (D |v|): a sum of D table entries, times a stored factor."""

    def __init__(
        self, codes: np.ndarray, tables: np.ndarray, norms: np.ndarray, biases: np.ndarray, priority: np.ndarray
    ) -> None:
        self._codes, self._tables = codes, tables
        self.index = CodeIndex(codes, 1 / (len(tables) * norms), biases, priority)

    def vectors(self, items: np.ndarray) -> np.ndarray:
        return _vectors(self._tables, self._codes[items])

    def probes(self, queries: np.ndarray, *, biased: bool) -> Lookups:
        rows = self._tables.reshape(-1, queries.shape[1])
        entries = row_products(queries, rows) if len(queries) <= _FEW_QUERIES else queries @ rows.T
        return Lookups(entries.reshape(len(queries), *self._tables.shape[:2]), biased)


def _quantiser(arrays: Arrays) -> "Quantiser":
    from recbole_vq.codes.quantiser import Quantiser  # Scoring does without the libraries that fit one.

    return Quantiser.from_tensors(arrays["quantiser"])


def _holds_text(arrays: Arrays) -> bool:
    stored = arrays["quantiser"]
    return stored.get("text_axes", stored["transform"]).size > 0


def _decoded(arrays: Arrays, numbers: np.ndarray) -> np.ndarray:
    """`Quantiser.decode`, for the items of these `numbers`."""
    centroids = arrays["quantiser"]["centroids"]
    parts = centroids[np.arange(len(centroids)), arrays["items"]["codes"][numbers, : len(centroids)]]
    width = len(arrays["quantiser"]["offset"])
    is_residual = centroids.shape[2] == width
    return parts.sum(1) if is_residual else parts.reshape(len(parts), width)


def _text_part(arrays: Arrays, projected: np.ndarray) -> np.ndarray:
    """Without the directions that hold behaviour."""
    axes = arrays["quantiser"].get("text_axes")
    return projected if axes is None else projected @ axes


def _tables(arrays: Arrays) -> np.ndarray:
    """[D, 256, hidden]: the rows whose mean is an item's vector."""
    weights, centroids = arrays["weights"], arrays["quantiser"]["centroids"]
    tables = np.concatenate([weights[name] for name in ("items.table", "items.words") if name in weights])
    if "items.projection" in weights:
        tables[: len(centroids), : centroids.shape[1]] += centroids @ weights["items.projection"]
    return tables


def _vectors(tables: np.ndarray, codes: np.ndarray) -> np.ndarray:
    vectors = np.zeros((len(codes), tables.shape[2]), dtype=np.float32)
    mean_rows(tables, codes, vectors)
    return vectors
