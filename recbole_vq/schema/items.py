"""What is known of the items apart from their events."""

from collections.abc import Mapping
from dataclasses import dataclass, field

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
