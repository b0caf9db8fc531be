"""One state of a model folder, as plain values."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from recbole_vq.schema.events import Events
from recbole_vq.schema.items import Items
from recbole_vq.store.mapped import HEADS_PART, event_parts

OWN_PARTS = ("catalogue", "events", HEADS_PART, "later")
"""The parts of arrays that are the folder's own, and no model's."""

_no_numbers = partial(np.zeros, 0, np.int64)
_no_times = partial(np.zeros, 0, np.float64)


@dataclass(frozen=True)
class Later:
    """What has happened since training, and should outlast the next.

    The log's last len(`times`) events came after training. These are their times, NaN where they had none, which a
    log that was trained without times has nowhere else. Of an event's id only the `name_number` is kept, and of an
    erased user's the `user_number`. Such a user's events are erased up to `erased_until`. `edited_from` holds the
    `State.description_number` of each of `edited_items` before its first edit.
    """

    times: np.ndarray = field(default_factory=_no_times)
    event_ids: np.ndarray = field(default_factory=_no_numbers)
    edited_items: np.ndarray = field(default_factory=_no_numbers)
    edited_from: np.ndarray = field(default_factory=_no_numbers)
    erased_users: np.ndarray = field(default_factory=_no_numbers)
    erased_until: np.ndarray = field(default_factory=_no_times)

    def edits(self) -> dict[int, int]:
        return dict(zip(self.edited_items.tolist(), self.edited_from.tolist(), strict=False))

    def erasures(self) -> dict[int, float]:
        return dict(zip(self.erased_users.tolist(), self.erased_until.tolist(), strict=True))


@dataclass(frozen=True)
class ModelFolder:
    """`info` is JSON. `arrays` are the model's, by part; only those of the part "users" have a row per user.

    `tie_order` [items] settles equal scores, the lowest first. `retired` [items] is bool. `changed` says whether the
    items or the events are no longer those of training.
    """

    info: dict[str, Any]
    items: Items
    user_ids: list[str]
    events: Events
    arrays: Mapping[str, Mapping[str, np.ndarray]]
    tie_order: np.ndarray
    retired: np.ndarray
    later: Later = field(default_factory=Later)
    changed: bool = False

    def with_part(self, name: str, arrays: Mapping[str, np.ndarray]) -> Self:
        return replace(self, arrays={**self.arrays, name: arrays})

    @property
    def parts(self) -> dict[str, Any]:
        """What each file holds: a dict of arrays in a .safetensors, one array in a .npy, and else any JSON value."""
        assert not self.arrays.keys() & OWN_PARTS
        arrays = {
            **self.arrays,
            "catalogue": {"tie_order": self.tie_order, "retired": self.retired},
            "later": vars(self.later),
        }
        attributes = [
            {"name": name, "numeric": values.dtype != object, "values": _without_nan(values)}
            for name, values in self.items.attributes.items()
        ]
        return {f"{name}.safetensors": part for name, part in arrays.items()} | {
            **event_parts(self.events, len(self.user_ids), len(self.items)),
            "item_ids.json": self.items.ids,
            "item_texts.json": self.items.texts,
            "item_attributes.json": attributes,
            "user_ids.json": self.user_ids,
        }


def _without_nan(values: np.ndarray) -> list[Any]:
    """JSON has no NaN."""
    return [value if value == value else None for value in values.tolist()]
