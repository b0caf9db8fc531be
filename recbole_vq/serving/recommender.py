"""Recommendations from a model folder, with no data set and no RecBole."""

import copy
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import accumulate, chain
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from recbole_vq.errors import DataError, ModelFolderError, SettingsError
from recbole_vq.serving.catalogue import Catalogue, Id, Ids, id_list
from recbole_vq.serving.changes import NewItems, with_items, without_items
from recbole_vq.serving.description import describe
from recbole_vq.serving.lists import Lists
from recbole_vq.serving.scorer import Scorer
from recbole_vq.store.folder import ModelFolder, change_folder, read_folder

MAX_LIST_LENGTH = 100_000
MAX_HISTORY_LENGTH = 100_000

Unknown = Literal["raise", "skip"]


def load(folder: str | Path) -> "Recommender":
    """Open the model folder of a VQRec, VQRecPlus, DLPR, DLPRPlus or ITQ run, such as `runs/shop/model`."""
    return Recommender(folder)


class Recommender:
    """A model folder in memory. Threads can share one, even while one of them changes its items.

    Changes by other processes show after the next `load`, or after this object's own next change.
    """

    def __init__(self, folder: str | Path) -> None:
        self._state = State.of(read_folder(Path(folder)))
        self._folder = Path(folder).resolve()
        self._changing = threading.Lock()

    def __repr__(self) -> str:
        return "<Recommender: {model}, {items:,} items, {users:,} users>".format(**self._state.description)

    def recommend(
        self,
        *,
        history: Ids | Mapping[Id, Ids] | None = None,
        users: Ids | None = None,
        similar_to: Ids | None = None,
        k: int = 10,
        exclude_seen: bool | None = None,
        allow: Ids | None = None,
        deny: Ids | None = None,
        unknown: Unknown = "raise",
    ) -> pd.DataFrame:
        """The `k` best items, as rows of `user_id`, `rank`, `item_id`, `score` and, where known, `text`.

        Give one of `history` (item ids, oldest first, or a mapping of such lists by any name), `users` (known to the
        model) and `similar_to` (item ids; adds a column of that name). An empty history gets the most popular items.

        `exclude_seen` hides the items of the history, by default unless the run had `recommend_seen`. Only items in
        `allow`, and none in `deny`, are listed. An id that the model lacks raises `DataError` or is skipped, as
        `unknown` says.
        """
        if sum(given is not None for given in (history, users, similar_to)) != 1:
            raise SettingsError("Give exactly one of history, users and similar_to.")
        lists = self._lists(k, exclude_seen, allow, deny, unknown)
        catalogue = lists.catalogue
        if users is not None:
            tables = lists.for_users(catalogue.users.find(users, "users", unknown))
        elif similar_to is not None:
            tables = lists.for_items(catalogue.items.find(similar_to, "similar_to", unknown))
        else:
            named: Mapping[Any, Any] = history if isinstance(history, Mapping) else {"": history}
            tables = lists.for_histories(id_list(named, "history"), _histories(catalogue, named.values(), unknown))
        first, *others = tables
        return pd.concat([first, *others], ignore_index=True) if others else first

    def recommend_all(
        self,
        *,
        k: int = 10,
        exclude_seen: bool | None = None,
        allow: Ids | None = None,
        deny: Ids | None = None,
        unknown: Unknown = "raise",
    ) -> Iterator[pd.DataFrame]:
        """What `recommend` gives for every known user, in tables of a few hundred users that are made on demand."""
        lists = self._lists(k, exclude_seen, allow, deny, unknown)
        return lists.for_users(np.arange(len(lists.catalogue.users.ids)))

    def add_items(self, items: NewItems, *, vectors: ArrayLike | None = None, replace: bool = False) -> None:
        """Add or update items, given as a mapping from id to text, here and in the folder.

        With `vectors`, a row per item, those are encoded instead, and `items` may be the ids alone. `replace` retires
        all other items, which turns a pre-trained model into one for a new catalogue.
        """
        self._change(lambda content: with_items(content, items, vectors=vectors, replace=replace))

    def remove_items(self, items: Ids, *, undo: bool = False, unknown: Unknown = "raise") -> None:
        """Retire items, here and in the folder: they still count in a history, but are never listed."""
        self._change(lambda content: without_items(content, items, undo=undo, unknown=unknown))

    def info(self) -> dict[str, Any]:
        """The model's name, its counts of items and users, and what it was trained on."""
        return copy.deepcopy(self._state.description)

    def export(self, folder: str | Path, *, vectors: bool = False) -> None:
        """Write ids, packed codes or else `vectors`, and a faiss index to a new folder."""
        from recbole_vq.serving.exporting import export  # Recommending does without faiss.

        catalogue, scorer, _ = self._state
        export(catalogue, scorer, Path(folder), vectors=vectors)

    def _change(self, change: Callable[[ModelFolder], ModelFolder]) -> None:
        with self._changing:
            self._state = State.of(change_folder(self._folder, change))

    def _lists(self, k: int, exclude_seen: bool | None, allow: Ids | None, deny: Ids | None, unknown: str) -> Lists:
        catalogue, scorer, description = self._state
        if isinstance(k, bool) or not isinstance(k, Integral) or k < 1:
            raise SettingsError(f"k cannot be {k!r}. Use a whole number from 1 up.")
        length = min(int(k), len(scorer.index))
        if length > MAX_LIST_LENGTH:
            raise SettingsError(f"A list holds at most {MAX_LIST_LENGTH:,} items. Lower k, or export the model.")
        if exclude_seen not in (None, True, False):
            raise SettingsError(f"exclude_seen cannot be {exclude_seen!r}. Use True or False.")
        allowed = catalogue.offered
        if allow is not None:
            allowed, numbers = np.zeros_like(allowed), catalogue.items.find(allow, "allow", unknown)
            allowed[numbers] = catalogue.offered[numbers]
        if deny is not None:
            allowed = allowed.copy()
            allowed[catalogue.items.find(deny, "deny", unknown)] = False
        hiding = not description["recommend_seen"] if exclude_seen is None else exclude_seen
        return Lists(catalogue, scorer, length, allowed, hiding)


class State(NamedTuple):
    """One state of a folder, ready to serve. A change swaps it whole, so a call never sees a mix of two."""

    catalogue: Catalogue
    scorer: Scorer
    description: dict[str, Any]

    @classmethod
    def of(cls, content: ModelFolder) -> "State":
        # Each kind imports only what it needs.
        if content.info["kind"] == "bits":
            from recbole_vq.serving.bit_scorer import BitScorer

            return cls(Catalogue(content), BitScorer(content), describe(content))
        if content.info["kind"] == "codes":
            from recbole_vq.serving.code_scorer import CodeScorer

            return cls(Catalogue(content), CodeScorer(content), describe(content))
        raise ModelFolderError(f"This release cannot serve a {content.info['model']} model. Upgrade recbole-vq.")


def _histories(catalogue: Catalogue, given: Iterable[Ids], unknown: str) -> list[np.ndarray]:
    lists = [id_list(items, "history", MAX_HISTORY_LENGTH + 1) for items in given]
    lengths = [len(ids) for ids in lists]
    if max(lengths, default=0) > MAX_HISTORY_LENGTH:
        raise DataError(f"A history holds at most {MAX_HISTORY_LENGTH:,} items. Give only the latest.")
    numbers = catalogue.items.checked([*chain.from_iterable(lists)], "history", unknown)
    return [part[part >= 0] for part in np.split(numbers, [*accumulate(lengths)])[:-1]]
