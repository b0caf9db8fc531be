"""What a kind of model tells the rest of the package: what it stores, how it scores, and how it changes."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from recbole_vq.errors import ModelFolderError, SettingsError
from recbole_vq.families.scorer import Scorer
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.settings.declaring import Settings
from recbole_vq.store.content import Arrays

_REMEDY = "Copy the folder again, or train again."


class Stored(NamedTuple):
    """One array of a model folder. A name in `shape` stands for any size, but the same one wherever it is used.

    "items" and "users" may be fewer than the catalogue's: those who came after training have no row.
    `dtype` may be abstract, such as `np.integer`.
    """

    shape: tuple[int | str, ...]
    dtype: type = np.float32
    optional: bool = False


Layout = Mapping[str, Mapping[str, Stored]]
"""By part and then by name, as `Arrays` are."""


class Family(ABC):
    """Only `scorer` must be written. No method changes the arrays that it is given."""

    settings: ClassVar[tuple[type[Settings], ...]] = ()
    """The groups of settings that scoring reads."""

    @abstractmethod
    def scorer(self, inputs: ScorerInputs) -> Scorer:
        """The model's scorer, without any ranker."""

    def layout(self, inputs: ScorerInputs) -> Layout:
        """The arrays that `scorer` reads."""
        return {}

    def check(self, inputs: ScorerInputs) -> None:
        """Raise `ModelFolderError` unless the settings are valid and the arrays are as `layout` says, and finite."""
        try:
            for group in self.settings:
                group.of(inputs.settings)
        except SettingsError as error:
            raise ModelFolderError(f"The model's settings are damaged: {error} {_REMEDY}") from error
        sizes: dict[str, int] = {}
        for part, expected in self.layout(inputs).items():
            for name, stored in expected.items():
                fault = _fault(inputs.arrays.get(part, {}).get(name), stored, sizes)
                if fault:
                    raise ModelFolderError(f"The array {name} of the model's {part} {fault}. {_REMEDY}")
        for name, count in (("items", len(inputs.items)), ("users", len(inputs.log.user_counts))):
            if sizes.get(name, 0) > count:
                raise ModelFolderError(f"The model has {sizes[name]:,} {name}, but ids for {count:,}. {_REMEDY}")

    def with_derived(self, inputs: ScorerInputs) -> Arrays:
        """The arrays to store: the model's own, and any that spare each load work on every item."""
        return inputs.arrays

    def bytes_per_item(self, arrays: Arrays) -> int | None:
        """The size of an item's code or vector, if it has one."""
        return None

    def text_width(self, arrays: Arrays) -> int | None:
        """The width of the text vectors that `with_items` takes, or None if the model cannot encode an item."""
        return None

    def with_items(
        self, inputs: ScorerInputs, numbers: np.ndarray, vectors: np.ndarray, texts: Sequence[str]
    ) -> Arrays:
        """The arrays once the items of these `numbers`, new or old, are encoded from their texts and vectors."""
        raise SettingsError(
            f"{inputs.model} learns an item from its interactions, so it cannot add items by their text. "
            "Train it again with the new items, or use VQRecPlus."
        )

    def text_vectors_of(self, arrays: Arrays, numbers: np.ndarray) -> np.ndarray | None:
        """float32 [numbers, width]: text vectors that these items' stored rows stand for, if those can be undone."""
        return None

    def text_directions(self, arrays: Arrays, numbers: np.ndarray) -> np.ndarray | None:
        """float32 unit vectors whose cosines say how alike these items read. None unless they are of text alone."""
        return None


def _fault(array: np.ndarray | None, stored: Stored, sizes: dict[str, int]) -> str | None:
    """What is wrong with `array`, if anything. Adds to `sizes` the named ones that it is the first to use."""
    if array is None:
        return None if stored.optional else "is missing"
    if not np.issubdtype(array.dtype, stored.dtype):
        return f"holds {array.dtype}, not {stored.dtype.__name__}"
    if array.ndim != len(stored.shape):
        return f"has {array.ndim} axes, not {len(stored.shape)}"
    pairs = zip(stored.shape, array.shape, strict=True)
    wanted = tuple(sizes.setdefault(size, found) if isinstance(size, str) else size for size, found in pairs)
    if array.shape != wanted:
        return f"has the shape {array.shape}, where the settings and the other arrays call for {wanted}"
    # The extremes show NaN and infinity alike, and need no copy of a large array.
    if array.dtype.kind == "f" and not np.isfinite([array.min(initial=0), array.max(initial=0)]).all():
        return "holds NaN or infinity. If training diverged, lower --learning_rate"
    return None
