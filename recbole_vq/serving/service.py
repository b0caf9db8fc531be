"""A model folder for a server: in plain lists and dicts, with no pandas."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from recbole_vq.errors import DataError, RecboleVQError, SettingsError
from recbole_vq.serving import changes, lookup
from recbole_vq.serving.asking import Options, histories
from recbole_vq.serving.catalogue import Finder, Id, Ids, numbers_of, one_id
from recbole_vq.serving.description import describe
from recbole_vq.serving.draft import Draft
from recbole_vq.serving.lists import NO_ITEMS, Listed, Lists, Request
from recbole_vq.serving.publishing import roll_back
from recbole_vq.serving.recording import Batch, Receipt, record
from recbole_vq.serving.served import Served
from recbole_vq.serving.source import Source

Rows = list[dict[str, Any]]


class Service:
    """Threads can share one. It survives a fork and a pickle. A change is on the disk before its method returns."""

    def __init__(self, folder: str | Path, mirror: Path | None = None) -> None:
        self.source = Source(folder, mirror)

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
        question = {"user": user, "history": history, "similar_to": similar_to, "unknown": unknown}
        [outcome] = self.answer_each([question | options])
        if isinstance(outcome, RecboleVQError):
            raise outcome
        return outcome

    def answer_each(self, questions: Sequence[Mapping[str, Any]]) -> list[Rows | RecboleVQError]:
        """`answer` for each one's arguments, which are plain lists and dicts. A bad one gets its error as its result.

        Those with the same options share one pass of the model, most of whose time goes to reading its weights.
        """
        served = self.source.served
        outcomes: list[Rows | RecboleVQError] = [[] for _ in questions]
        groups: list[_Group] = []
        with served.lock:
            for place, question in enumerate(questions):
                try:
                    options, lists, asked = _read(served, **question)
                    if not isinstance(asked, Request):
                        outcomes[place] = _rows(lists, lists.similar_items(asked)[0]) if len(asked) else []
                    elif group := next((each for each in groups if each.takes(options)), None):
                        group.requests[place] = asked
                    else:
                        groups.append(_Group(options, lists, {place: asked}))
                except RecboleVQError as error:
                    outcomes[place] = error
            for _, lists, requests in groups:
                for place, listed in zip(requests, lists.next_items([*requests.values()]), strict=True):
                    outcomes[place] = _rows(lists, listed)
        return outcomes

    def record(self, events: Batch) -> int:
        """Store all of `events` or none, and return how many were new. Unknown users and items are added.

        Each has `user_id` and `item_id`, and may have `time`, `kind`, `basket`, `weight`, and an `id` by which a
        repeat is known.
        """
        [outcome] = self.record_each([events])
        if isinstance(outcome, DataError):
            raise outcome
        return outcome.stored

    def record_each(self, batches: Sequence[Batch]) -> list[Receipt | DataError]:
        """`record` for each batch, with one write to the disk for them all. A bad one gets its error as its result."""
        outcomes: list[Receipt | DataError] = []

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

    def rollback(self, to: int | None = None) -> int:
        return roll_back(self.source, to)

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
            return describe(served.state, served.opened.manifest.serving)


class _Group(NamedTuple):
    """`requests` are by their place among the questions."""

    options: Options
    lists: Lists
    requests: dict[int, Request]

    def takes(self, options: Options) -> bool:
        return len(self.requests) < self.lists.batch_size and options == self.options


def _read(
    served: Served,
    *,
    user: Id | None = None,
    history: Ids | None = None,
    similar_to: Id | None = None,
    unknown: str = "skip",
    **options: Any,
) -> tuple[Options, Lists, Request | np.ndarray]:
    """Last comes a request, or the item to find the like of, if the model has it."""
    finder, chosen, state = Finder(unknown, quiet=True), Options(**options), served.state
    if isinstance(chosen.deny, Mapping):
        raise SettingsError("deny takes ids, not a mapping. Pass a list.")
    lists = chosen.lists(served, finder)
    if similar_to is None:
        number = -1 if user is None else int(numbers_of(state.users, [one_id(user, "user")])[0])
        return chosen, lists, Request(number, NO_ITEMS if history is None else histories(served, finder, [history])[0])
    if user is not None or history is not None:
        raise SettingsError("similar_to goes with neither a user nor a history. Leave them out.")
    return chosen, lists, finder.find(state.items, one_id(similar_to, "similar_to"), "similar_to")


def _rows(lists: Lists, listed: Listed) -> Rows:
    state, rows = lists.served.state, []
    for place, (item, score) in enumerate(zip(listed.items.tolist(), listed.scores.tolist(), strict=True)):
        rows.append({"item_id": state.items.ids[item], "score": score})
        if state.has_text:
            rows[-1]["text"] = state.texts[item]
        if lists.explain:
            rows[-1]["reasons"] = listed.reasons[place]
    return rows
