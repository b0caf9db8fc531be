"""The family "bits": DLPR, DLPRPlus, ITQ and every other model with a binary code per user and item."""

import numpy as np

from recbole_vq.families.binary.scorer import BitScorer
from recbole_vq.families.binary.settings import BitSettings
from recbole_vq.families.family import Family, Layout, Stored
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.store.content import Arrays


class BitFamily(Family):
    settings = (BitSettings,)

    def scorer(self, inputs: ScorerInputs) -> BitScorer:
        return BitScorer(inputs)

    def layout(self, inputs: ScorerInputs) -> Layout:
        width = inputs.settings["code_length"] // 8
        return {
            "items": {"codes": Stored(("items", width), np.uint8), "training_counts": Stored(("items",), np.integer)},
            "users": {
                "codes": Stored(("users", width), np.uint8),
                "encoded": Stored(("users",), np.bool_, optional=True),
                "event_counts": Stored(("users",), np.integer, optional=True),
            },
        }

    def bytes_per_item(self, arrays: Arrays) -> int:
        return arrays["items"]["codes"].shape[1]
