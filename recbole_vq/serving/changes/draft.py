"""Putting a change together, against the state that it will be applied to."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from recbole_vq.corpus.attributes import AttributeType, is_missing
from recbole_vq.corpus.corpus import Corpus
from recbole_vq.corpus.events import Events
from recbole_vq.corpus.names import Names
from recbole_vq.corpus.removal import removed_rows, without_removed
from recbole_vq.families.registry import family_of
from recbole_vq.serving.changes.encoding import text_vectors
from recbole_vq.serving.scoring import current_inputs
from recbole_vq.store.change import Change, patch_between
from recbole_vq.store.state import State


class Draft:
    """Only what differs from `state` enters `change`, so a draft that alters nothing is empty.

    `superseded` holds the numbers of the events that the change takes the place of.
    """

    def __init__(self, state: State) -> None:
        self.state, self.change = state, Change()
        self.superseded = np.zeros(0, dtype=np.int64)
        self._new = {"item": Names("item", []), "user": Names("user", [])}
        self.change.new_items, self.change.new_users = self._new["item"].ids, self._new["user"].ids

    def known(self, names: Names, ids: Sequence[str]) -> np.ndarray:
        """Each id's number, in the state or in this draft, or else -1."""
        numbers = names.find(ids)
        lacking = np.flatnonzero(numbers < 0)
        drafted = self._new[names.kind].numbers([ids[at] for at in lacking.tolist()])
        numbers[lacking] = np.where(drafted < 0, -1, len(names) + drafted)
        return numbers

    def numbered(self, names: Names, ids: Sequence[str]) -> np.ndarray:
        """Each id's number. Those that have none get the next."""
        lacking = np.flatnonzero(self.known(names, ids) < 0)
        self._new[names.kind].extend([*dict.fromkeys(ids[at] for at in lacking.tolist())])
        return self.known(names, ids)

    def text_of(self, item: int) -> str:
        return self.state.texts[item] if item < len(self.state.texts) else ""

    def set_texts(self, texts: Mapping[int, str]) -> dict[int, str]:
        """An empty text leaves the stored one. Returns those that differ."""
        differing = {item: text for item, text in texts.items() if text and text != self.text_of(item)}
        self.change.texts += differing.items()
        return differing

    def set_attribute(self, name: str, kind: AttributeType, values: Mapping[int, Any], *, only_missing: bool) -> None:
        """`values` are as `kind` holds them. A missing one leaves the stored one."""
        stored = self.state.attributes.get(name, ())
        for item, value in values.items():
            old = stored[item] if item < len(stored) else ""
            if not is_missing(value) and value != old and (is_missing(old) or not only_missing):
                self.change.attributes.setdefault(name, []).append((item, value))
                if kind != self.state.attribute_types.get(name):
                    self.change.attribute_types[name] = kind

    def encode(self, items: np.ndarray, ids: Sequence[str], texts: Sequence[str], vectors: ArrayLike | None) -> None:
        """Give `items` their codes, once in a draft. Raises `SettingsError` if the model cannot."""
        state, family = self.state, family_of(self.state.info["kind"])
        width = family.text_width(state.arrays)
        matrix = (
            np.empty((len(ids), 0)) if width is None else text_vectors(state.info, ids, texts, vectors, width=width)
        )
        kept = [text or self.text_of(item) for item, text in zip(items.tolist(), texts, strict=True)]
        self.change.patch = patch_between(state.arrays, family.with_items(current_inputs(state), items, matrix, kept))
        self.change.encoded = items.tolist() if self.change.patch else []

    def encode_if_possible(self, texts: Mapping[int, str]) -> None:
        """Items of a model that reads no text get no code, and only the counts can list them."""
        if texts and self.state.info["text_encoder"]:
            self.encode(np.array([*texts]), [*map(str, texts)], [*texts.values()], None)

    def set_offered(self, items: np.ndarray, offered: bool) -> None:
        before = np.append(self.state.offered, np.ones(len(self.change.new_items), dtype=bool))
        differing = np.unique(items[before[items] != offered]).tolist()
        (self.change.restored if offered else self.change.retired).extend(differing)

    def as_known(self, rows: Corpus) -> Events:
        """The events with the log's columns and numbers, to compare with its own.

        Unknown ids get spare numbers. So does the user of an event that was removed, which is to take no other's place.
        """

        def spared(names: Names, ids: Sequence[str]) -> np.ndarray:
            numbers = names.find(ids)
            return np.where(numbers < 0, len(names) + np.arange(len(ids)), numbers)

        events = self.state.with_own_columns(rows.events)
        users, items = spared(self.state.users, rows.user_ids), spared(self.state.items, rows.items.ids)
        nobody = len(self.state.users) + len(users)
        users = np.where(removed_rows(rows, self.state.removals), nobody, users[events.users])
        return replace(events, users=users, items=items[events.items])

    def add_events(self, rows: Corpus, chosen: np.ndarray | slice = slice(None)) -> int:
        """Add the `chosen` events in their order, with the users and items that they need, once in a draft.

        Those that were removed for good stay out.
        """
        events = self.state.with_own_columns(without_removed(rows.take(chosen), self.state.removals).events)
        if not len(events):
            return 0
        columns = events.columns()
        sides = (("users", self.state.users, rows.user_ids), ("items", self.state.items, rows.items.ids))
        for side, names, ids in sides:
            used, places = np.unique(columns[side], return_inverse=True)
            columns[side] = self.numbered(names, [ids[at] for at in used])[places]
        self.change.events = {name: column.tolist() for name, column in columns.items()}
        self.change.origin = int(rows.origins[0])
        if events.kind_names != self.state.log.kind_names:
            self.change.kind_names = [*events.kind_names]
        return len(events)
