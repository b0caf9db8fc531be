"""What is known of the items apart from their events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from recbole_vq.corpus.attributes import AttributeType, missing_values, type_shown_by


@dataclass(frozen=True)
class Items:
    """In the order of the items' numbers. `texts` has "" where there is none.

    `text_fields` is the recipe of the text: the fields that were joined, in order. `corpus/attributes.py` says how
    each type of attribute is held. One that `named_types` lacks has the type that its values show.
    """

    ids: list[str]
    texts: list[str]
    text_fields: tuple[str, ...] = ()
    attributes: Mapping[str, np.ndarray] = field(default_factory=dict)
    named_types: Mapping[str, AttributeType] = field(default_factory=dict)

    @cached_property
    def attribute_types(self) -> dict[str, AttributeType]:
        return {name: self.named_types.get(name) or type_shown_by(column) for name, column in self.attributes.items()}

    def __len__(self) -> int:
        return len(self.ids)

    def can_hold(self, attribute: str, kind: AttributeType) -> bool:
        """Whether values of that type fit the attribute. All but numbers are text too."""
        own = self.attribute_types.get(attribute)
        return own == kind or (own in ("text", "list") and kind != "number")

    def take(self, items: np.ndarray) -> Self:
        return replace(
            self,
            ids=[self.ids[item] for item in items.tolist()],
            texts=[self.texts[item] for item in items.tolist()],
            attributes={name: column[items] for name, column in self.attributes.items()},
            named_types=self.attribute_types,
        )

    def extended(self, ids: Sequence[str]) -> Self:
        """A copy with more items, of which nothing is known."""
        attributes = {
            name: np.append(column, missing_values(len(ids), column.dtype)) for name, column in self.attributes.items()
        }
        return replace(self, ids=[*self.ids, *ids], texts=self.texts + [""] * len(ids), attributes=attributes)
