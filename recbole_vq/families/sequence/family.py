"""What the families "codes" and "vectors" share: one network, and a row per item that text can replace."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence

import numpy as np

from recbole_vq.errors import ModelFolderError
from recbole_vq.families.family import Family, Layout, Stored
from recbole_vq.families.learned import encoded_rows
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.families.sequence.network import Network
from recbole_vq.families.sequence.settings import NetworkSettings, WindowSettings
from recbole_vq.store.content import Arrays
from recbole_vq.store.log import padded


class SequenceFamily(Family):
    settings = (WindowSettings, NetworkSettings)
    rows: str
    """The name of the array with a row for each item."""

    def layout(self, inputs: ScorerInputs) -> Layout:
        items = {
            "training_counts": Stored(("items",), np.integer),
            "norms": Stored(("items",), optional=True),
            "encoded": Stored(("items",), np.bool_, optional=True),
        }
        return {"items": items, "weights": Network.layout(inputs.settings)}

    def check(self, inputs: ScorerInputs) -> None:
        super().check(inputs)
        expected = Network.layout(inputs.settings)
        for name in inputs.arrays["weights"]:
            if name.startswith("encoder.") and name not in expected:
                raise ModelFolderError(
                    f"The model has the weight {name}, for which its settings have no place. "
                    "Copy the folder again, or train again."
                )

    def with_derived(self, inputs: ScorerInputs) -> Arrays:
        arrays = inputs.arrays
        return {**arrays, "items": {**arrays["items"], "norms": self.norms(arrays)}}

    def bytes_per_item(self, arrays: Arrays) -> int:
        return arrays["items"][self.rows][:1].nbytes

    def with_items(
        self, inputs: ScorerInputs, numbers: np.ndarray, vectors: np.ndarray, texts: Sequence[str]
    ) -> Arrays:
        arrays, items = inputs.arrays, inputs.arrays["items"]
        if self.text_width(arrays) is None:
            return super().with_items(inputs, numbers, vectors, texts)
        counts = items["training_counts"]
        total = max(len(counts), int(numbers.max(initial=-1)) + 1)
        rows = self._encode(arrays, np.asarray(vectors, dtype=np.float32), texts)

        def changed(array: np.ndarray, values: np.ndarray | bool, fill: int) -> np.ndarray:
            result = padded(array, total, fill) if total > len(array) else array.copy()
            result[numbers] = values
            return result

        # A new item's own count of zero says only that it was not on offer, and the popularity term would take it for
        # an item that nobody wanted. So it is credited with the mean.
        fresh: Mapping[str, np.ndarray] = {
            self.rows: changed(items[self.rows], rows, 0),
            "norms": changed(self.norms(arrays), self._norms_of(arrays, rows), 1),
            "encoded": changed(encoded_rows(items, len(counts)), True, False),
            "training_counts": padded(counts, total, round(counts.mean())),
        }
        return {**arrays, "items": {**items, **fresh}}

    def norms(self, arrays: Arrays) -> np.ndarray:
        """[items]: the length of each one's vector."""
        items = arrays["items"]
        return items["norms"] if "norms" in items else self._norms_of(arrays, items[self.rows])

    @abstractmethod
    def _encode(self, arrays: Arrays, vectors: np.ndarray, texts: Sequence[str]) -> np.ndarray:
        """Rows of the array `rows`, from texts and their vectors."""

    @abstractmethod
    def _norms_of(self, arrays: Arrays, rows: np.ndarray) -> np.ndarray: ...
