"""Lists for a server's questions, as plain lists and dicts."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from recbole_vq.errors import RecboleVQError, SettingsError
from recbole_vq.families.query import NOBODY
from recbole_vq.serving.ids import Finder, one_id
from recbole_vq.serving.impact.records import MODEL
from recbole_vq.serving.lists import ListMaker, RankedList
from recbole_vq.serving.options import apply_options, prepared_options
from recbole_vq.serving.options.option import Call, Subject
from recbole_vq.serving.queries import NO_ITEMS, Request
from recbole_vq.serving.reasons import as_evidence, worded
from recbole_vq.serving.requests import find_histories
from recbole_vq.serving.served import Served

_SUBJECT = ("user", "history", "similar_to", "unknown", "group", "tired")
"""The fields of a question that are no options."""


class Answer(list[dict[str, Any]]):
    """A list's rows, with the `version` of the model that made it. A `fallback` had nothing to go by."""

    def __init__(self, rows: Iterable[dict[str, Any]] = (), version: int = 0, fallback: bool = False) -> None:
        super().__init__(rows)
        self.version = version
        self.fallback = fallback


class _Group(NamedTuple):
    """Questions with the same options. `requests` are by their place among the questions."""

    options: Mapping[str, Any]
    maker: ListMaker
    requests: dict[int, Request]


def answers_to(by_group: Mapping[str, Served], questions: Sequence[Mapping[str, Any]]) -> list[Answer | RecboleVQError]:
    """`by_group` has what serves each group of users. They share one lock."""
    outcomes: dict[int, Answer | RecboleVQError] = {}
    options = {}
    for place, question in enumerate(questions):
        try:
            own = {name: value for name, value in question.items() if name not in _SUBJECT}
            options[place] = prepared_options(own, by_group[question.get("group", MODEL)])
        except RecboleVQError as error:
            outcomes[place] = error
    groups: list[_Group] = []
    with by_group[MODEL].lock:
        for place, own in options.items():
            question = questions[place]
            served = by_group[question.get("group", MODEL)]
            try:
                call, similar = _read(served, question, own)
                if similar is None:
                    _group_for(call, groups).requests[place] = call.requests[0]
                else:
                    outcomes[place] = _similar_items(ListMaker(served, call.rules), similar, _tired(served, question))
            except RecboleVQError as error:
                outcomes[place] = error
        for _, maker, requests in groups:
            lists = maker.next_items(list(requests.values()))
            for place, listed in zip(requests, lists, strict=True):
                outcomes[place] = _answer(maker, listed)
    return [outcomes[place] for place in range(len(questions))]


def _group_for(call: Call, groups: list[_Group]) -> _Group:
    """One with the call's options and room for it, which is added to `groups` if there is none."""
    for group in groups:
        is_alike = group.maker.served is call.served and group.options == call.options
        if is_alike and len(group.requests) < group.maker.batch_size:
            return group
    groups.append(_Group(call.options, ListMaker(call.served, call.rules), {}))
    return groups[-1]


def _read(served: Served, question: Mapping[str, Any], options: Mapping[str, Any]) -> tuple[Call, np.ndarray | None]:
    """The call with its options applied, and with `similar_to` that item's number, if the model has it."""
    state = served.state
    user = question.get("user")
    history = question.get("history")
    similar_to = question.get("similar_to")
    finder = Finder(question.get("unknown", "skip"), quiet=True)
    similar = None
    if similar_to is None:
        number = NOBODY
        if user is not None:
            number = int(state.users.find([one_id(user, "user")])[0])
        request = Request(number)
        if history is not None:
            [passed_in] = find_histories(served, finder, [history])
            request = passed_in._replace(user=number)
        if "tired" in question:
            request = request._replace(tired=_tired(served, question))
        call = Call(served, finder, options, Subject.QUESTION, [request])
    elif user is None and history is None:
        similar = finder.find(state.items, one_id(similar_to, "similar_to"), "similar_to")
        call = Call(served, finder, options, Subject.SIMILAR_ITEMS)
    else:
        raise SettingsError("similar_to goes with neither a user nor a history. Leave them out.")
    apply_options(call)
    return call, similar


def _tired(served: Served, question: Mapping[str, Any]) -> np.ndarray:
    if "tired" not in question:
        return NO_ITEMS
    items = served.state.items.find(question["tired"])
    return items[items >= 0]


def _similar_items(maker: ListMaker, item: np.ndarray, tired: np.ndarray) -> Answer:
    if not len(item):
        return Answer([], maker.served.version)
    return _answer(maker, maker.similar_items(item, tired)[0])


def _answer(maker: ListMaker, listed: RankedList) -> Answer:
    state = maker.served.state
    rows = []
    for place, (item, score) in enumerate(zip(listed.items.tolist(), listed.scores.tolist(), strict=True)):
        row = {"item_id": state.items.ids[item], "score": score}
        if state.has_text:
            row["text"] = state.texts[item]
        if maker.rules.explain:
            row["reasons"] = [worded(state, reason) for reason in listed.reasons[place]]
            row["evidence"] = [as_evidence(state, reason, item) for reason in listed.reasons[place]]
        rows.append(row)
    return Answer(rows, maker.served.version, listed.fallback)
