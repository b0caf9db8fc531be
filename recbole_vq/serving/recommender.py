"""Recommendations from a model folder, with no data set and no RecBole."""

from collections.abc import Iterator
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from numpy.typing import ArrayLike

import recbole_vq
from recbole_vq.errors import SettingsError
from recbole_vq.serving.audiences import USUAL_SIZE, audience_tables
from recbole_vq.serving.batches import Columns
from recbole_vq.serving.changes.attribute_values import ItemAttributes
from recbole_vq.serving.changes.items_and_users import NewItems
from recbole_vq.serving.changes.publishing import list_versions
from recbole_vq.serving.ids import Finder, Id, Ids
from recbole_vq.serving.list_tables import list_tables
from recbole_vq.serving.options.keywords import with_list_options
from recbole_vq.serving.requests import Histories
from recbole_vq.serving.scoring import current_inputs
from recbole_vq.serving.service import Service

if TYPE_CHECKING:
    import pandas as pd

Unknown = Literal["raise", "skip"]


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

    @with_list_options
    def recommend(
        self,
        *,
        history: Histories | None = None,
        users: Ids | None = None,
        similar_to: Ids | None = None,
        unknown: Unknown = "raise",
        **options: Any,
    ) -> "pd.DataFrame":
        """The best items, as rows of `user_id`, `rank`, `item_id`, `score` and, where known, `text`.

        Args:
            history: Item ids, oldest first, or a mapping of such lists by any name. An empty one gets what sells now.
                With `users`, it comes on top of each one's stored history, and a mapping is by user.
                An entry may name its kind, as in `{"item_id": "A", "kind": "view"}`.
            users: Users whom the model knows.
            similar_to: Items to find the like of, in place of both. Adds a column of this name.
            unknown: Whether an id or a value that the model lacks raises `DataError` or is skipped.
            **options: Those of a list.
        """
        served = self._service.source.served
        tables = list_tables(served, options, unknown, users=users, history=history, similar_to=similar_to)
        return _joined(tables)

    @with_list_options
    def recommend_all(
        self,
        *,
        unknown: Unknown = "raise",
        scheduler: str | None = None,
        **options: Any,
    ) -> Iterator["pd.DataFrame"]:
        """What `recommend` gives for every known user under the same options, in tables that are made on demand.

        Args:
            unknown: Whether an id or a value that the model lacks raises `DataError` or is skipped.
            scheduler: The address of a Dask scheduler, such as `tcp://HOST:8786`, whose workers make the tables.
            **options: Those of a list.
        """
        served = self._service.source.served
        return _frames(list_tables(served, options, unknown, all_users=True, scheduler=scheduler))

    def audience(
        self, item: Ids, k: int = USUAL_SIZE, *, exclude_seen: bool | None = None, unknown: Unknown = "raise"
    ) -> "pd.DataFrame":
        """The users who are most likely to want an item, as rows of `item_id`, `rank`, `user_id` and `score`.

        Args:
            item: An item's id, or several. One with no events yet goes by its text.
            k: The most users for each.
            exclude_seen: Leave out those who have had it. By default they are, unless the run had `recommend_seen`.
            unknown: Whether an id that the model lacks raises `DataError` or is skipped.
        """
        return _joined(audience_tables(self._service.source.served, item, k, exclude_seen, Finder(unknown)))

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
        from recbole_vq.serving.changes.updating import update  # Recommending does without the readers of files.

        if isinstance(epochs, bool) or not isinstance(epochs, Integral) or epochs < 0:
            raise SettingsError(f"epochs cannot be {epochs!r}. Use a whole number from 0 up.")
        if events is None and items is None and not epochs:
            raise SettingsError("There is nothing to update. Give events, items or epochs.")
        counts = update(self._service.source, events, items, columns)
        if epochs:
            recbole_vq.train_further(self._service.source.folder, int(epochs))
            self.refresh()
        return counts

    def add_items(
        self,
        items: NewItems,
        *,
        vectors: ArrayLike | None = None,
        replace: bool = False,
        attributes: ItemAttributes | None = None,
    ) -> None:
        """Add or update `items`, given as a mapping from id to text, here and in the folder.

        With `vectors`, a row per item, those are encoded instead, and `items` may be the ids alone. `replace` retires
        all other items, which turns a pre-trained model into one for a new catalogue. `attributes` are by id, as in
        `{"N1": {"price": 5}}`, and a known item needs no text to get them.
        """
        self._service.add_items(items, vectors=vectors, replace=replace, attributes=attributes)

    def remove_items(self, items: Ids, *, undo: bool = False, unknown: Unknown = "raise") -> None:
        """Retire `items`, here and in the folder: they still count in a history, but are never listed.

        `undo` puts them on offer again. `unknown` is as for `recommend`.
        """
        self._service.remove_items(items, undo=undo, unknown=unknown)

    def remove_users(self, users: Ids, *, unknown: Unknown = "raise") -> None:
        """Erase the ids, events and codes of `users` from every file of the folder. `unknown` is as for `recommend`."""
        self._service.remove_users(users, unknown=unknown)

    def merge_user(self, visitor: Id, *, into: Id) -> int:
        """Give the events of `visitor`, past and future, to the customer `into`, and return how many there were."""
        return self._service.merge_user(visitor, into)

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
            state = served.state
            target = Path(folder).expanduser()
            export(current_inputs(state), target, offered=state.offered, user_ids=state.users.ids, vectors=vectors)


def _joined(tables: Iterator[Columns]) -> "pd.DataFrame":
    import pandas as pd

    first, *others = _frames(tables)
    return pd.concat([first, *others], ignore_index=True) if others else first


def _frames(columns: Iterator[Columns]) -> Iterator["pd.DataFrame"]:
    import pandas as pd

    return (pd.DataFrame(table, copy=False) for table in columns)
