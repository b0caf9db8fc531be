"""A model folder for a server: in plain lists and dicts, with no pandas."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from recbole_vq.errors import DataError, RecboleVQError, SettingsError
from recbole_vq.families.query import NOBODY
from recbole_vq.serving import lookup
from recbole_vq.serving.changes import items_and_users as changes
from recbole_vq.serving.changes.attribute_values import ItemAttributes
from recbole_vq.serving.changes.draft import Draft
from recbole_vq.serving.changes.publishing import roll_back
from recbole_vq.serving.changes.recording import Batch, Recorded, record
from recbole_vq.serving.description import describe
from recbole_vq.serving.ids import Finder, Id, Ids, one_id
from recbole_vq.serving.lists import NO_ITEMS, ListMaker, RankedList, Request
from recbole_vq.serving.options import apply_options, given_options
from recbole_vq.serving.options.option import Call, Subject
from recbole_vq.serving.requests import find_histories
from recbole_vq.serving.served import Served
from recbole_vq.serving.served_folder import ServedFolder

Rows = list[dict[str, Any]]


class Service:
    """Threads can share one. It survives a fork and a pickle. A change is on the disk before its method returns."""

    def __init__(self, folder: str | Path, mirror: Path | None = None) -> None:
        self.source = ServedFolder(folder, mirror)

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
                    call, similar = _read(served, **question)
                    if similar is None:
                        _group_for(call, groups).requests[place] = call.requests[0]
                    elif len(similar):
                        maker = ListMaker(served, call.rules)
                        outcomes[place] = _rows(maker, maker.similar_items(similar)[0])
                except RecboleVQError as error:
                    outcomes[place] = error
            for _, maker, requests in groups:
                lists = maker.next_items(list(requests.values()))
                for place, listed in zip(requests, lists, strict=True):
                    outcomes[place] = _rows(maker, listed)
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

    def record_each(self, batches: Sequence[Batch]) -> list[Recorded | DataError]:
        """`record` for each batch, with one write to the disk for them all. A bad one gets its error as its result."""
        outcomes: list[Recorded | DataError] = []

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
        attributes: ItemAttributes | None = None,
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
    """Questions with the same options. `requests` are by their place among the questions."""

    options: Mapping[str, Any]
    maker: ListMaker
    requests: dict[int, Request]


def _group_for(call: Call, groups: list[_Group]) -> _Group:
    """One with the call's options and room for it, which is added to `groups` if there is none."""
    for group in groups:
        if group.options == call.options and len(group.requests) < group.maker.batch_size:
            return group
    groups.append(_Group(call.options, ListMaker(call.served, call.rules), {}))
    return groups[-1]


def _read(
    served: Served,
    *,
    user: Id | None = None,
    history: Ids | None = None,
    similar_to: Id | None = None,
    unknown: str = "skip",
    **options: Any,
) -> tuple[Call, np.ndarray | None]:
    """The call with its options applied, and with `similar_to` that item's number, if the model has it."""
    state = served.state
    finder = Finder(unknown, quiet=True)
    call = Call(served, finder, given_options(options), Subject.QUESTION)
    similar = None
    if similar_to is None:
        number = NOBODY
        if user is not None:
            number = int(state.users.find([one_id(user, "user")])[0])
        fresh = NO_ITEMS
        if history is not None:
            [fresh] = find_histories(served, finder, [history])
        call.requests.append(Request(number, fresh))
    elif user is None and history is None:
        similar = finder.find(state.items, one_id(similar_to, "similar_to"), "similar_to")
    else:
        raise SettingsError("similar_to goes with neither a user nor a history. Leave them out.")
    apply_options(call)
    return call, similar


def _rows(maker: ListMaker, listed: RankedList) -> Rows:
    state = maker.served.state
    rows = []
    for place, (item, score) in enumerate(zip(listed.items.tolist(), listed.scores.tolist(), strict=True)):
        row = {"item_id": state.items.ids[item], "score": score}
        if state.has_text:
            row["text"] = state.texts[item]
        if maker.rules.explain:
            row["reasons"] = listed.reasons[place]
        rows.append(row)
    return rows
