"""A model folder for a server: in plain lists and dicts, with no pandas."""

import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from recbole_vq.errors import DataError, RecboleVQError
from recbole_vq.serving import lookup
from recbole_vq.serving.answers import Answer, answers_to
from recbole_vq.serving.audiences import USUAL_SIZE, audience_tables
from recbole_vq.serving.changes import items_and_users as changes
from recbole_vq.serving.changes.attribute_values import ItemAttributes
from recbole_vq.serving.changes.draft import Draft
from recbole_vq.serving.changes.publishing import roll_back
from recbole_vq.serving.changes.recording import Batch, Recorded, record
from recbole_vq.serving.changes.signing_in import merge_user
from recbole_vq.serving.description import describe
from recbole_vq.serving.ids import Finder, Id, Ids, one_id
from recbole_vq.serving.impact.control import Control
from recbole_vq.serving.requests import History
from recbole_vq.serving.served_folder import ServedFolder


class Service:
    """Threads can share one. It survives a fork and a pickle. A change is on the disk before its method returns."""

    def __init__(self, folder: str | Path, mirror: Path | None = None, control: Control | None = None) -> None:
        self.source = ServedFolder(folder, mirror, control)

    def warm_up(self) -> None:
        """Do what the first request would otherwise wait for."""
        for served in self.source.groups.values():
            served.warm_up()

    def refresh(self) -> bool:
        """Take up other processes' changes, or a new model. Says whether there were any, and never raises."""
        return self.source.refresh()

    def answer(
        self,
        *,
        user: Id | None = None,
        history: History | None = None,
        similar_to: Id | None = None,
        unknown: str = "skip",
        **options: Any,
    ) -> Answer:
        """One list, under the options of `Recommender.recommend`. A user whom the model lacks has no history."""
        question = {"user": user, "history": history, "similar_to": similar_to, "unknown": unknown}
        [outcome] = self.answer_each([question | options])
        if isinstance(outcome, RecboleVQError):
            raise outcome
        return outcome

    def answer_each(self, questions: Sequence[Mapping[str, Any]]) -> list[Answer | RecboleVQError]:
        """`answer` for each one's arguments, which are plain lists and dicts. A bad one gets its error as its result.

        Those with the same options share one pass of the model, most of whose time goes to reading its weights.
        A question may also name its `group`, and the ids of its `tired` items.
        """
        return answers_to(self.source.groups, questions)

    def audience(
        self, item: Id, k: int = USUAL_SIZE, *, exclude_seen: bool | None = None, unknown: str = "skip"
    ) -> list[dict[str, Any]]:
        """The users who are most likely to want the item, as `Recommender.audience` finds them."""
        finder = Finder(unknown, quiet=True)
        [table] = audience_tables(self.source.served, one_id(item, "item"), k, exclude_seen, finder)
        pairs = zip(table["user_id"], table["score"].tolist(), strict=True)
        return [{"user_id": user, "score": score} for user, score in pairs]

    def record(self, events: Batch) -> int:
        """Store all of `events` or none, and return how many were new. Unknown users and items are added.

        Each has `user_id` and `item_id`, and may have `time`, `kind`, `basket`, `weight`, `list_id`, `value`, and an
        `id` by which a repeat is known.
        """
        [outcome] = self.record_each([events])
        if isinstance(outcome, DataError):
            raise outcome
        return outcome.stored

    def record_each(self, batches: Sequence[Batch]) -> list[Recorded | DataError]:
        """`record` for each batch, with one write to the disk for them all. A bad one gets its error as its result."""
        outcomes: list[Recorded | DataError] = []
        call = secrets.token_hex(8)

        def drafted(draft: Draft) -> None:
            outcomes[:], responses = record(draft, batches, call)
            # These go first. After a crash between the two, an event that is sent again would count as a repeat.
            self.source.shown.add(responses)

        self.source.change(drafted)
        return outcomes

    def add_items(
        self,
        items: changes.NewItems,
        *,
        vectors: ArrayLike | None = None,
        replace: bool = False,
        attributes: ItemAttributes | None = None,
    ) -> None:
        changes.add_items(self.source, items, vectors, replace, attributes)

    def remove_items(self, items: Ids, *, undo: bool = False, unknown: str = "raise") -> None:
        changes.remove_items(self.source, items, undo, unknown)

    def remove_users(self, users: Ids, *, unknown: str = "raise") -> None:
        changes.remove_users(self.source, users, unknown)

    def merge_user(self, visitor: Id, into: Id) -> int:
        return merge_user(self.source, visitor, into)

    def rollback(self, to: int | None = None) -> int:
        return roll_back(self.source, to)

    def history(self, user: Id, limit: int = 100, offset: int = 0) -> list[dict[str, Any]]:
        """The user's latest events, newest first."""
        return lookup.history_of(self.source.served, one_id(user, "user"), limit, offset)

    def find_users(self, text: str, limit: int = 20, offset: int = 0) -> list[dict[str, Any]]:
        """Users whose id holds `text`, the most active first."""
        return lookup.find_users(self.source.served, text, limit, offset)

    def find_items(self, text: str, limit: int = 20, offset: int = 0) -> list[dict[str, Any]]:
        """Items that have every word, as a search matches them, or else as a part of their id."""
        return lookup.find_items(self.source.served, text, limit, offset)

    def info(self) -> dict[str, Any]:
        served = self.source.served
        with served.lock:
            return describe(served.state, served.opened.manifest.serving)
