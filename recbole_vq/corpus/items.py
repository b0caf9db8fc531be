"""What is known of the items apart from their events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Items:
    """In the order of the items' numbers. `texts` has "" where there is none.

    `text_fields` is the recipe of the text: the fields that were joined, in order. An attribute is float64 with NaN
    for a missing value, or an array of `str` objects with "".
    """

    ids: list[str]
    texts: list[str]
    text_fields: tuple[str, ...] = ()
    attributes: Mapping[str, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, items: np.ndarray) -> Self:
        return replace(
            self,
            ids=[self.ids[item] for item in items.tolist()],
            texts=[self.texts[item] for item in items.tolist()],
            attributes={name: column[items] for name, column in self.attributes.items()},
        )

    def extended(self, ids: Sequence[str]) -> Self:
        """A copy with more items, of which nothing is known."""
        attributes = {
            name: np.append(column, missing_values(len(ids), column.dtype)) for name, column in self.attributes.items()
        }
        return replace(self, ids=[*self.ids, *ids], texts=self.texts + [""] * len(ids), attributes=attributes)


def missing_values(count: int, dtype: np.dtype) -> np.ndarray:
    return np.full(count, "" if dtype.kind == "O" else np.nan, dtype=dtype)


def is_missing(value: object) -> bool:
    return value is None or value == "" or value != value
