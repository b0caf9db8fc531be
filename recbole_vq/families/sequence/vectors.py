"""The family "vectors": ZESRec, UniSRec and VQRecPlus on ids, whose items are stored as float vectors."""

from collections.abc import Mapping, Sequence

import numpy as np

from recbole_vq.families.family import Layout, Stored
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.families.sequence.family import SequenceFamily
from recbole_vq.families.sequence.network import norms
from recbole_vq.families.sequence.scorer import ItemSpace, SequenceScorer, VectorSpace
from recbole_vq.store.content import Arrays

_ITEMS_PER_BLOCK = 4096


class VectorFamily(SequenceFamily):
    """Text becomes a vector through ZESRec's linear map or UniSRec's mixture, if the weights hold either."""

    rows = "vectors"

    def scorer(self, inputs: ScorerInputs) -> "VectorScorer":
        return VectorScorer(inputs)

    def layout(self, inputs: ScorerInputs) -> Layout:
        shared, hidden = super().layout(inputs), inputs.settings["hidden_size"]
        weights, adaptor = inputs.arrays.get("weights", {}), {}
        if "items.gate" in weights:
            experts = weights["items.gate"].shape[-1]
            adaptor = {
                "items.gate": Stored(("width", experts)),
                "items.shifts": Stored((experts, "width")),
                "items.maps.weight": Stored((experts * hidden, "width")),
            }
        elif "items.bias" in weights:
            adaptor = {"items.weight": Stored((hidden, "width")), "items.bias": Stored((hidden,))}
        return {
            "items": {**shared["items"], "vectors": Stored(("items", hidden))},
            "weights": {**shared["weights"], **adaptor},
        }

    def text_width(self, arrays: Arrays) -> int | None:
        weights = arrays["weights"]
        if "items.gate" in weights:
            return len(weights["items.gate"])
        return weights["items.weight"].shape[1] if "items.bias" in weights else None

    def _encode(self, arrays: Arrays, vectors: np.ndarray, texts: Sequence[str]) -> np.ndarray:
        weights = arrays["weights"]
        if "items.gate" not in weights:
            return vectors @ weights["items.weight"].T + weights["items.bias"]
        blocks = np.split(vectors, range(_ITEMS_PER_BLOCK, len(vectors), _ITEMS_PER_BLOCK))
        return np.concatenate([_mixture(weights, block) for block in blocks])

    def _norms_of(self, arrays: Arrays, rows: np.ndarray) -> np.ndarray:
        return norms(rows)


class VectorScorer(SequenceScorer):
    def _space(self, inputs: ScorerInputs, priority: np.ndarray) -> ItemSpace:
        arrays = inputs.arrays
        return VectorSpace(arrays["items"]["vectors"], VectorFamily().norms(arrays), self.biases, priority)


def _mixture(weights: Mapping[str, np.ndarray], vectors: np.ndarray) -> np.ndarray:
    """`recbole_vq.families.sequence.nn.adaptors.MixtureAdaptor`, out of training."""
    logits = vectors @ weights["items.gate"]
    gates = np.exp(logits - logits.max(1, keepdims=True))
    gates /= gates.sum(1, keepdims=True)
    shifts = weights["items.shifts"]
    maps = weights["items.maps.weight"].reshape(len(shifts), -1, shifts.shape[1])
    outputs = (vectors - shifts[:, None]) @ maps.transpose(0, 2, 1)
    return np.einsum("ie,eih->ih", gates, outputs)
