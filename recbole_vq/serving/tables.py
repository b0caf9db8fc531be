"""Lists for many users, histories or items, as tables that are made on demand."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from recbole_vq.errors import SettingsError
from recbole_vq.serving.asking import ByName, Options, requests_for
from recbole_vq.serving.catalogue import Finder, Ids
from recbole_vq.serving.lists import NO_ITEMS, Listed, Lists
from recbole_vq.serving.served import Served

Columns = dict[str, np.ndarray]
"""A table: its text is in arrays of objects."""


def tables(
    served: Served,
    options: Options,
    unknown: str,
    *,
    users: Ids | None = None,
    history: ByName | None = None,
    similar_to: Ids | None = None,
    all_users: bool = False,
) -> Iterator[Columns]:
    """At least one table, and never a large one. The arguments are checked before the first is asked for."""
    if (similar_to is not None) + (users is not None or history is not None) + all_users != 1:
        raise SettingsError("Give exactly one of history, users and similar_to, or users with a history on top.")
    finder, state = Finder(unknown), served.state
    with served.lock:
        lists = options.lists(served, finder)
        if similar_to is not None:
            if isinstance(options.deny, Mapping):
                raise SettingsError("deny names users, but similar items belong to none. Pass its items as a list.")
            items = finder.find(state.items, similar_to, "similar_to")
            ids = [state.items.ids[item] for item in items.tolist()]
            return _tables(lists, lists.similar_items, items, [""] * len(ids), ids)
        numbers = None if users is None else finder.find(state.users, users, "users")
        numbers = np.arange(len(state.users)) if all_users else numbers
        names, requests = requests_for(served, finder, numbers, history, options.deny)
        return _tables(lists, lists.next_items, requests, names, None)


def _tables(
    lists: Lists, make: Callable[[Any], list[Listed]], asked: Any, names: list[str], sources: list[str] | None
) -> Iterator[Columns]:
    """The lock is free between batches, so a slow reader holds up no change."""
    served = lists.served
    with served.lock:
        size, with_text = lists.batch_size, served.state.has_text
    for start in range(0, max(len(names), 1), size):
        batch = slice(start, start + size)
        with served.lock:
            found = make(asked[batch]) if names else []
        lengths = np.array([len(listed.items) for listed in found], dtype=np.int64)
        items = np.concatenate([NO_ITEMS, *(listed.items for listed in found)]).tolist()
        columns = {
            "user_id": _objects(names[batch]).repeat(lengths),
            "rank": np.arange(1, len(items) + 1) - (lengths.cumsum() - lengths).repeat(lengths),
            "item_id": _objects([served.state.items.ids[item] for item in items]),
            "score": np.concatenate([NO_ITEMS, *(listed.scores for listed in found)], dtype=np.float32),
        }
        if with_text:
            columns["text"] = _objects([served.state.texts[item] for item in items])
        if sources is not None:
            columns["similar_to"] = _objects(sources[batch]).repeat(lengths)
        if lists.explain:
            columns["reasons"] = _objects(["; ".join(each) for listed in found for each in listed.reasons])
        yield columns


def _objects(texts: Sequence[str]) -> np.ndarray:
    return np.array(texts, dtype=object)
