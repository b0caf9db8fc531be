"""A model folder for a server: one request at a time, in plain lists and dicts, with no pandas."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from recbole_vq.errors import DataError, SettingsError
from recbole_vq.serving import changes, lookup
from recbole_vq.serving.asking import Options, histories
from recbole_vq.serving.catalogue import Finder, Id, Ids, numbers_of, one_id
from recbole_vq.serving.description import describe
from recbole_vq.serving.draft import Draft
from recbole_vq.serving.lists import NO_ITEMS, Request
from recbole_vq.serving.recording import record
from recbole_vq.serving.source import Source


class Service:
    """Threads can share one. It survives a fork and a pickle. A change is on the disk before its method returns."""

    def __init__(self, folder: str | Path) -> None:
        self.source = Source(folder)

    def warm_up(self) -> None:
        """Do what the first request would otherwise wait for."""
        self.source.served.warm_up()

    def refresh(self) -> bool:
        """Take up other processes' changes, or a new model. Says whether there were any, and never raises."""
        return self.source.refresh()

    def answer(
        self,
        *,
        user: Id | None = None,
        history: Ids | None = None,
        similar_to: Id | None = None,
        unknown: str = "skip",
        **options: Any,
    ) -> list[dict[str, Any]]:
        """One list, under the options of `Recommender.recommend`. A user whom the model lacks has no history."""
        served, finder, chosen = self.source.served, Finder(unknown, quiet=True), Options(**options)
        if isinstance(chosen.deny, Mapping):
            raise SettingsError("deny takes ids, not a mapping. Pass a list.")
        state = served.state
        with served.lock:
            lists = chosen.lists(served, finder)
            if similar_to is None:
                number = -1 if user is None else int(numbers_of(state.users, [one_id(user, "user")])[0])
                fresh = NO_ITEMS if history is None else histories(served, finder, [history])[0]
                [listed] = lists.next_items([Request(number, fresh)])
            elif user is not None or history is not None:
                raise SettingsError("similar_to goes with neither a user nor a history. Leave them out.")
            elif len(sources := finder.find(state.items, one_id(similar_to, "similar_to"), "similar_to")):
                [listed] = lists.similar_items(sources)
            else:
                return []
        rows: list[dict[str, Any]] = []
        for place, (item, score) in enumerate(zip(listed.items.tolist(), listed.scores.tolist(), strict=True)):
            rows.append({"item_id": state.items.ids[item], "score": score})
            if state.has_text:
                rows[-1]["text"] = state.texts[item]
            if lists.explain:
                rows[-1]["reasons"] = listed.reasons[place]
        return rows

    def record(self, events: Sequence[Mapping[str, Any]]) -> int:
        """Store all of `events` or none, and return how many were new. Unknown users and items are added.

        Each has `user_id` and `item_id`, and may have `time`, `kind`, `basket`, `weight`, and an `id` by which a
        repeat is known.
        """
        [outcome] = self.record_each([events])
        if isinstance(outcome, DataError):
            raise outcome
        return outcome

    def record_each(self, batches: Sequence[Sequence[Mapping[str, Any]]]) -> list[int | DataError]:
        """`record` for each batch, with one write to the disk for them all. A bad one gets its error as its result."""
        outcomes: list[int | DataError] = []

        def drafted(draft: Draft) -> None:
            outcomes[:] = record(draft, batches)

        self.source.change(drafted)
        return outcomes

    def add_items(
        self,
        items: changes.NewItems,
        *,
        vectors: ArrayLike | None = None,
        replace: bool = False,
        attributes: changes.ItemAttributes | None = None,
    ) -> None:
        changes.add_items(self.source, items, vectors, replace, attributes)

    def remove_items(self, items: Ids, *, undo: bool = False, unknown: str = "raise") -> None:
        changes.remove_items(self.source, items, undo, unknown)

    def remove_users(self, users: Ids, *, unknown: str = "raise") -> None:
        changes.remove_users(self.source, users, unknown)

    def history(self, user: Id, limit: int = 100) -> list[dict[str, Any]]:
        """The user's latest events, newest first."""
        return lookup.history_of(self.source.served, one_id(user, "user"), limit)

    def find_users(self, text: str, limit: int = 20) -> list[dict[str, Any]]:
        """Users whose id holds `text`, the most active first."""
        return lookup.find_users(self.source.served, text, limit)

    def find_items(self, text: str, limit: int = 20) -> list[dict[str, Any]]:
        """Items whose id or text holds every word, the most sold first."""
        return lookup.find_items(self.source.served, text, limit)

    def info(self) -> dict[str, Any]:
        served = self.source.served
        with served.lock:
            return describe(served.state)
