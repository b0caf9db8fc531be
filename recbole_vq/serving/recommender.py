"""Recommendations from a model folder, with no data set and no RecBole."""

from collections.abc import Iterator, Mapping
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from numpy.typing import ArrayLike

import recbole_vq
from recbole_vq.errors import SettingsError
from recbole_vq.serving.asking import USUAL_LENGTH, Options
from recbole_vq.serving.batches import Columns
from recbole_vq.serving.catalogue import Id, Ids
from recbole_vq.serving.changes import NewItems
from recbole_vq.serving.publishing import list_versions
from recbole_vq.serving.rules import Conditions
from recbole_vq.serving.scoring import current_materials
from recbole_vq.serving.service import Service
from recbole_vq.serving.tables import tables

if TYPE_CHECKING:
    import pandas as pd

Unknown = Literal["raise", "skip"]


class _NotGiven(int):
    """A default that can be told from the same number, given."""


_USUAL_K = _NotGiven(USUAL_LENGTH)


def load(folder: str | Path) -> "Recommender":
    """Open the model `folder` of a run, such as `runs/shop/model`."""
    return Recommender(folder)


class Recommender:
    """A model `folder` in memory. Threads can share one, and it survives a fork and a pickle.

    Changes by other processes show after `refresh`, or after this object's own next change.
    """

    def __init__(self, folder: str | Path) -> None:
        self._service = Service(folder)
        self._service.source.served.scorer()

    def __repr__(self) -> str:
        return "<Recommender: {model}, {items:,} items, {users:,} users>".format(**self.info())

    def recommend(
        self,
        *,
        history: Ids | Mapping[Id, Ids] | None = None,
        users: Ids | None = None,
        similar_to: Ids | None = None,
        k: int = _USUAL_K,
        exclude_seen: bool | None = None,
        allow: Ids | None = None,
        deny: Ids | Mapping[Id, Ids] | None = None,
        candidates: Ids | None = None,
        where: Conditions | None = None,
        at_most_per: Conditions | None = None,
        explain: bool = False,
        unknown: Unknown = "raise",
    ) -> "pd.DataFrame":
        """The best items, as rows of `user_id`, `rank`, `item_id`, `score` and, where known, `text`.

        Args:
            history: Item ids, oldest first, or a mapping of such lists by any name. An empty one gets what sells now.
                With `users`, it comes on top of each one's stored history, and a mapping is by user.
            users: Users whom the model knows.
            similar_to: Items to find the like of, in place of both. Adds a column of this name.
            k: The length of each list. With `candidates`, all of them unless it is given.
            exclude_seen: Hide the items of the history. By default they are hidden, unless the run had
                `recommend_seen` or there are `candidates`. A user's dislikes are always hidden.
            allow: List only these items.
            deny: Never list these items. A mapping holds them by user, or by the name of a history.
            candidates: Put these items in order.
            where: List only items with these attributes, as in `{"brand": "Acme", "price": (None, 20)}`.
            at_most_per: The most items of a list that share a value, as in `{"brand": 2}`.
            explain: Add a column `reasons`, with what raised each score.
            unknown: Whether an id that the model lacks raises `DataError` or is skipped.
        """
        import pandas as pd

        options = _options(k, exclude_seen, allow, deny, candidates, where, at_most_per, explain)
        served = self._service.source.served
        first, *others = _frames(tables(served, options, unknown, users=users, history=history, similar_to=similar_to))
        return pd.concat([first, *others], ignore_index=True) if others else first

    def recommend_all(
        self,
        *,
        k: int = _USUAL_K,
        exclude_seen: bool | None = None,
        allow: Ids | None = None,
        deny: Ids | Mapping[Id, Ids] | None = None,
        candidates: Ids | None = None,
        where: Conditions | None = None,
        at_most_per: Conditions | None = None,
        explain: bool = False,
        unknown: Unknown = "raise",
        scheduler: str | None = None,
    ) -> Iterator["pd.DataFrame"]:
        """What `recommend` gives for every known user under the same options, in tables that are made on demand.

        `k`, `exclude_seen`, `allow`, `deny`, `candidates`, `where`, `at_most_per`, `explain` and `unknown` are as
        there. With `scheduler`, the address of a Dask scheduler such as `tcp://HOST:8786`, its workers make the tables.
        """
        options = _options(k, exclude_seen, allow, deny, candidates, where, at_most_per, explain)
        return _frames(tables(self._service.source.served, options, unknown, all_users=True, scheduler=scheduler))

    def update(
        self,
        events: "pd.DataFrame | str | Path | None" = None,
        items: "pd.DataFrame | str | Path | None" = None,
        *,
        epochs: int = 0,
        **columns: Any,
    ) -> dict[str, int]:
        """Add events, users and items, here and in the folder. What the folder already has is not added again.

        Args:
            events: A table or a file, in the columns that the model's data was prepared from.
            items: A table or a file with the text or attributes of new or changed items.
            epochs: Then train for this many more passes over all the folder's events.
            **columns: Options of `prepare`, such as `user` or `encoding`, in place of the remembered ones.

        Returns:
            The counts of new `events`, `users` and `items`, of `changed_items`, and of `known_events` passed over.
        """
        from recbole_vq.serving.updating import update  # Recommending does without the readers of files.

        if isinstance(epochs, bool) or not isinstance(epochs, Integral) or epochs < 0:
            raise SettingsError(f"epochs cannot be {epochs!r}. Use a whole number from 0 up.")
        if events is None and items is None and not epochs:
            raise SettingsError("There is nothing to update. Give events, items or epochs.")
        counts = update(self._service.source, events, items, columns)
        if epochs:
            recbole_vq.train_further(self._service.source.folder, int(epochs))
            self.refresh()
        return counts

    def add_items(self, items: NewItems, *, vectors: ArrayLike | None = None, replace: bool = False) -> None:
        """Add or update `items`, given as a mapping from id to text, here and in the folder.

        With `vectors`, a row per item, those are encoded instead, and `items` may be the ids alone. `replace` retires
        all other items, which turns a pre-trained model into one for a new catalogue.
        """
        self._service.add_items(items, vectors=vectors, replace=replace)

    def remove_items(self, items: Ids, *, undo: bool = False, unknown: Unknown = "raise") -> None:
        """Retire `items`, here and in the folder: they still count in a history, but are never listed.

        `undo` puts them on offer again. `unknown` is as for `recommend`.
        """
        self._service.remove_items(items, undo=undo, unknown=unknown)

    def remove_users(self, users: Ids, *, unknown: Unknown = "raise") -> None:
        """Erase the ids, events and codes of `users` from every file of the folder. `unknown` is as for `recommend`."""
        self._service.remove_users(users, unknown=unknown)

    def versions(self) -> list[dict[str, Any]]:
        """The versions that the folder keeps, oldest first, each with its number, its model and its scores."""
        return list_versions(self._service.source.folder)

    def rollback(self, to: int | None = None) -> int:
        """Put the version `to` in service, by default the one before, and return its number.

        The export that it was trained on comes back with it. Live events, updates, edits and erasures stay.
        """
        return self._service.rollback(to)

    def refresh(self) -> bool:
        """Take up what other processes have changed, a retrained model too. Returns whether there was anything."""
        return self._service.refresh()

    def info(self) -> dict[str, Any]:
        """The model's name, its counts of items, users and events, and what it was trained on."""
        return self._service.info()

    def export(self, folder: str | Path, *, vectors: bool = False) -> None:
        """Write ids, packed codes or else `vectors`, and a faiss index to a new `folder`."""
        from recbole_vq.serving.exporting import export  # Recommending does without faiss.

        served = self._service.source.served
        with served.lock:
            state, target = served.state, Path(folder).expanduser()
            export(current_materials(state), target, offered=state.offered, user_ids=state.users.ids, vectors=vectors)


def _options(k: int, *others: Any) -> Options:
    names = ("exclude_seen", "allow", "deny", "candidates", "where", "at_most_per", "explain")
    return Options(k=None if k is _USUAL_K else k, **dict(zip(names, others, strict=True)))


def _frames(columns: Iterator[Columns]) -> Iterator["pd.DataFrame"]:
    import pandas as pd

    return (pd.DataFrame(table, copy=False) for table in columns)
