"""One change to a model folder, as its journal keeps it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import safetensors.numpy

from recbole_vq.corpus.attributes import AttributeType
from recbole_vq.corpus.corpus import LIVE
from recbole_vq.store.content import Arrays
from recbole_vq.store.log import padded
from recbole_vq.store.migration import LONG_AGO

_ABOUT_IT = ("origin", "time", "writer", "write")


@dataclass
class Change:
    """It happens whole or not at all. New items and users take the next numbers, by which the other fields name them.

    `texts` and each of `attributes` are pairs of an item and its value. `events` holds columns of `Events`, whose kinds
    are places in `kind_names`. `patch` is from `patch_between`, and gives the items in `encoded` their codes.
    `attribute_types` has the attributes that are new, or whose text becomes a list.
    `erased` holds pairs of a `user_number` and a time, for users of whom the folder has nothing.
    `sign_ins` holds a visitor's id, the id of the customer that it is merged into, and the time.

    `origin` is the door by which the events came. The change was made at `time`, as the `write`-th of its `writer`.
    """

    new_items: list[str] = field(default_factory=list)
    new_users: list[str] = field(default_factory=list)
    texts: list[tuple[int, str]] = field(default_factory=list)
    attributes: dict[str, list[tuple[int, Any]]] = field(default_factory=dict)
    attribute_types: dict[str, AttributeType] = field(default_factory=dict)
    encoded: list[int] = field(default_factory=list)
    retired: list[int] = field(default_factory=list)
    restored: list[int] = field(default_factory=list)
    events: dict[str, list] = field(default_factory=dict)
    kind_names: list[str] = field(default_factory=list)
    event_ids: list[int] = field(default_factory=list)
    erased: list[tuple[int, float]] = field(default_factory=list)
    sign_ins: list[tuple[str, str, float]] = field(default_factory=list)
    patch: dict[str, np.ndarray] = field(default_factory=dict)
    origin: int = LIVE
    time: float = LONG_AGO
    writer: str = ""
    write: int = 0

    def __bool__(self) -> bool:
        return any(value for name, value in vars(self).items() if name not in _ABOUT_IT)

    @property
    def alters_items(self) -> bool:
        """Whether a scorer must be built anew."""
        return bool(self.new_items or self.texts or self.attributes or self.patch)

    def packed(self) -> tuple[bytes, bytes]:
        facts = {name: value for name, value in vars(self).items() if value and name != "patch"}
        return json.dumps(facts, separators=(",", ":")).encode(), pack_arrays(self.patch) if self.patch else b""

    @classmethod
    def unpacked(cls, facts: bytes, arrays: bytes) -> Self:
        return cls(**json.loads(facts), patch=safetensors.numpy.load(arrays) if arrays else {})


def pack_arrays(arrays: Mapping[str, np.ndarray]) -> bytes:
    # safetensors copies an array's memory as it lies, whatever its strides.
    return safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in arrays.items()})


def patch_between(old: Arrays, new: Arrays) -> dict[str, np.ndarray]:
    """The rows of `new` that `old` lacks or has otherwise."""
    patch: dict[str, np.ndarray] = {}
    for part, arrays in new.items():
        for name, array in arrays.items():
            before = old.get(part, {}).get(name, array[:0])
            if before is array:
                continue
            differs = (array[: len(before)] != before).any(axis=tuple(range(1, array.ndim)))
            rows = np.append(np.flatnonzero(differs), np.arange(len(before), len(array)))
            if len(rows):
                patch |= {f"rows/{part}/{name}": rows, f"values/{part}/{name}": array[rows]}
    return patch


def patched(old: Arrays, patch: Mapping[str, np.ndarray]) -> Arrays:
    """`old` itself stays as it is, since a scorer may be reading it."""
    new = dict(old)
    for key, rows in patch.items():
        what, part, name = key.split("/", 2)
        if what == "rows":
            values = patch[f"values/{part}/{name}"]
            before = new.get(part, {}).get(name, values[:0])
            array = padded(before, rows[-1] + 1, 0) if rows[-1] >= len(before) else before.copy()
            array[rows] = values
            new[part] = {**new.get(part, {}), name: array}
    return new
