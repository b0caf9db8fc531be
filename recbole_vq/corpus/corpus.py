"""The one value between reading rows and everything else."""

import json
import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from recbole_vq.corpus.events import Events
from recbole_vq.corpus.items import Items
from recbole_vq.corpus.links import in_chain_order
from recbole_vq.corpus.names import Names, name_number

# The doors by which an event has come, as bits: an order that was sent live and exported later has two.
EXPORTED = 1
UPDATED = 2
LIVE = 4

REMEMBERED_EVENT_IDS = 1_000_000
LARGE_LOG_ABOVE = 2_000_000
"""A log of more events is trained on by a sample, stored with its links, and spared the costlier counts."""
FILE_SETTINGS = (
    *(f"{name}_FIELD" for name in ("USER_ID", "ITEM_ID", "TIME", "BASKET", "KIND", "WEIGHT")),
    "text_fields",
    "val_interval",
    "rm_dup_inter",
)
"""The settings that say how a data set's files were read, and so how later rows are."""


class Edit(NamedTuple):
    """When an item was last added or described by hand, and its `description_number` before the first such edit."""

    time: float
    before: int


class SignIn(NamedTuple):
    """Whom a visitor was merged into, and when."""

    customer: str
    time: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Removal:
    """Which events were removed for good: those that meet all its conditions. None stands for any.

    Attributes:
        after: The earliest time that it takes.
        before: The earliest time after that which it leaves.
        takes_untimed: Whether it takes events that have no time.
        users: The hashes of users' ids.
        items: The hashes of items' ids.
        pairs: The hashes of a user's id with an item's.
    """

    after: float
    before: float
    takes_untimed: bool
    users: np.ndarray | None = None
    items: np.ndarray | None = None
    pairs: np.ndarray | None = None


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """The export that a corpus began as, and how to read later rows alike.

    Attributes:
        export: Names the import. Corpora that grew from one import share it.
        imported_at: When that was, in Unix seconds.
        recipe: What `prepare` recorded, or None for atomic files that were made in another way.
        file_settings: RecBole's names of the fields, and the filters that the rows have passed.
        ordered: Whether a user's events have an order. Without times, it is that of the rows.
    """

    export: str = ""
    imported_at: float = 0.0
    recipe: dict[str, Any] | None = None
    file_settings: dict[str, Any] = field(default_factory=dict)
    ordered: bool = True

    @classmethod
    def new(cls, **facts: Any) -> Self:
        """Of an import that happens now."""
        return cls(export=secrets.token_hex(8), imported_at=time.time(), **facts)

    @property
    def exported_attributes(self) -> list[str]:
        """Any others were added later."""
        return (self.recipe or {}).get("attributes", [])

    @property
    def options(self) -> dict[str, Any]:
        """The options of `prepare`, if it made the data."""
        return (self.recipe or {}).get("options") or {}

    @property
    def has_local_times(self) -> bool:
        """Whether the times had no zone, and so were taken for UTC."""
        return self.options.get("times_are") == "dates"


@dataclass(frozen=True, kw_only=True)
class Corpus:
    """Events and items with their ids, and all that was done to them by hand.

    Attributes:
        origins: uint8 [events], of the bits `EXPORTED`, `UPDATED` and `LIVE`.
        loose_times: float64 [events]. Where the export had no times, those of later events, and NaN for the rest.
        added: How many events have come since the export, erased ones included.
        retired: bool [items].
        offer_times: By item, when it was last retired or put on offer again.
        edits: By item.
        erasures: By `user_number`, the time up to which that user's events are erased.
        removals: By a random name.
        sign_ins: By the visitor's id, which no event has.
        event_ids: The `name_number` of the ids of the latest live events, by which a repeat is known.
    """

    user_ids: list[str]
    items: Items
    events: Events
    provenance: Provenance
    origins: np.ndarray
    retired: np.ndarray
    loose_times: np.ndarray | None = None
    added: int = 0
    offer_times: Mapping[int, float] = field(default_factory=dict)
    edits: Mapping[int, Edit] = field(default_factory=dict)
    erasures: Mapping[int, float] = field(default_factory=dict)
    removals: Mapping[str, Removal] = field(default_factory=dict)
    sign_ins: Mapping[str, SignIn] = field(default_factory=dict)
    event_ids: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=np.int64))

    @classmethod
    def of(
        cls, user_ids: list[str], items: Items, events: Events, provenance: Provenance, origin: int = EXPORTED
    ) -> Self:
        """Of events that all came by one door."""
        origins = np.full(len(events), origin, dtype=np.uint8)
        retired = np.zeros(len(items), dtype=bool)
        return cls(
            user_ids=user_ids, items=items, events=events, provenance=provenance, origins=origins, retired=retired
        )

    def known_times(self) -> np.ndarray:
        """float64 [events], with NaN where an event has no time. Not to be changed."""
        if self.events.times is not None:
            return self.events.times
        if self.loose_times is not None:
            return self.loose_times
        return np.broadcast_to(np.nan, len(self.events))

    def take(self, rows: np.ndarray | slice) -> Self:
        """With these events alone. Users and items keep their numbers."""
        loose_times = None if self.loose_times is None else self.loose_times[rows]
        return replace(self, events=self.events.take(rows), origins=self.origins[rows], loose_times=loose_times)

    def grouped_by_user(self) -> Self:
        """Each user's events side by side, which makes a history quick to walk. At one moment, dislikes come last."""
        events = self.events
        rows = np.arange(len(events), dtype=np.int32)
        if events.times is None:
            return self.take(in_chain_order(events.users, np.zeros(len(events)), rows))
        if events.weights is not None:
            rows = np.concatenate([rows[events.weights >= 0], rows[events.weights < 0]])
        return self.take(in_chain_order(events.users, events.times, rows))

    def with_users(self, users: np.ndarray) -> Self:
        """Only `users`, numbered in that order. No event may name another."""
        if _is_identity(users, len(self.user_ids)):
            return self
        events = replace(self.events, users=_new_numbers(users, len(self.user_ids))[self.events.users])
        return replace(self, events=events, user_ids=[self.user_ids[user] for user in users.tolist()])

    def with_items(self, items: np.ndarray) -> Self:
        """Only `items`, numbered in that order. No event may name another."""
        if _is_identity(items, len(self.items)):
            return self
        numbers = _new_numbers(items, len(self.items))
        return replace(
            self,
            events=replace(self.events, items=numbers[self.events.items]),
            items=self.items.take(items),
            retired=self.retired[items],
            offer_times={int(numbers[item]): when for item, when in self.offer_times.items() if numbers[item] >= 0},
            edits={int(numbers[item]): edit for item, edit in self.edits.items() if numbers[item] >= 0},
        )

    def without_idle(self) -> Self:
        """Without the users and items that no event names."""
        return self.without_idle_users().with_items(np.flatnonzero(occurring(self.events.items, len(self.items))))

    def without_idle_users(self) -> Self:
        return self.with_users(np.flatnonzero(occurring(self.events.users, len(self.user_ids))))

    def led_by(self, user_ids: Sequence[str], item_ids: Sequence[str]) -> Self:
        """Numbered so that these users and items, which it must have, come first and in this order."""
        return self.with_users(_leading(self.user_ids, user_ids)).with_items(_leading(self.items.ids, item_ids))


def description_number(
    texts: Sequence[str], attributes: Mapping[str, np.ndarray], item: int, provenance: Provenance
) -> int:
    """Stands for an item's text, and those of its attributes that an export speaks of."""
    names = [name for name in provenance.exported_attributes if name in attributes]
    values = {name: attributes[name][item : item + 1].item() for name in names}
    return name_number(json.dumps([texts[item], values], sort_keys=True))


def occurring(numbers: np.ndarray, count: int) -> np.ndarray:
    """[count] of bool: which of the numbers below `count` are among `numbers`."""
    found = np.zeros(count, dtype=bool)
    found[numbers] = True
    return found


def _leading(ids: list[str], first: Sequence[str]) -> np.ndarray:
    if ids[: len(first)] == first:
        return np.arange(len(ids))
    leaders = Names("id", ids).numbers(first)
    assert (leaders >= 0).all()
    return np.append(leaders, np.flatnonzero(~occurring(leaders, len(ids))))


def _is_identity(order: np.ndarray, count: int) -> bool:
    return np.array_equal(order, np.arange(count))


def _new_numbers(order: np.ndarray, count: int) -> np.ndarray:
    """By old number, its place in `order`, or -1."""
    numbers = np.full(count, -1, dtype=np.int32)
    numbers[order] = np.arange(len(order))
    return numbers
