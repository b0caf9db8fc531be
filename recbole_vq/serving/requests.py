"""A caller's users and histories, checked and turned into a request for each list."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np

from recbole_vq.errors import DataError
from recbole_vq.serving import limits
from recbole_vq.serving.by_name import items_by_list
from recbole_vq.serving.ids import Finder, Id, id_list, is_pandas
from recbole_vq.serving.queries import USUAL_KIND, Request
from recbole_vq.serving.rules import kind_number
from recbole_vq.serving.served import Served

History = Id | Iterable[Id | Mapping[str, Any]]
"""Item ids, oldest first. An entry may also be `{"item_id": "A", "kind": "view"}`."""
Histories = History | Mapping[Id, History]


def requests_for(
    served: Served, finder: Finder, users: np.ndarray | None, history: Histories | None
) -> tuple[list[str], list[Request]]:
    """A name and a request for each list: one for each of `users`, or else for each history."""
    if isinstance(history, Mapping):
        keys = id_list(list(history), "history")
        requests = find_histories(served, finder, history.values())
    else:
        keys = [""]
        requests = find_histories(served, finder, [() if history is None else history])
    if users is None:
        return keys, requests

    names = [served.state.users.ids[user] for user in users.tolist()]
    if isinstance(history, Mapping):
        requests = _by_list(names, keys, requests, finder)
    else:
        requests *= len(names)
    pairs = zip(users.tolist(), requests, strict=True)
    return names, [Request(user, request.fresh, request.kinds) for user, request in pairs]


def find_histories(served: Served, finder: Finder, given: Iterable[History]) -> list[Request]:
    """A request of nobody's for each history."""
    histories = [_entries(served, history) for history in given]
    names = served.state.items
    found = finder.find_each(names, [ids for ids, _ in histories], "history")
    requests = []
    for (ids, kinds), items in zip(histories, found, strict=True):
        known_kinds = None if kinds is None else kinds[names.find(ids) >= 0]
        requests.append(Request(fresh=items, kinds=known_kinds))
    return requests


def _entries(served: Served, history: Any) -> tuple[list[str], np.ndarray | None]:
    """A history's ids, and their kinds if it names any."""
    most = limits.MAX_HISTORY_LENGTH
    if (
        not isinstance(history, Iterable)
        or isinstance(history, str | bytes | Mapping)
        or is_pandas(history, "DataFrame")
    ):
        return id_list(history, "history"), None
    entries = [*islice(history, most + 1)]
    if len(entries) > most:
        raise DataError(f"A history holds at most {most:,} items. Give only the latest.")
    kinds = np.full(len(entries), USUAL_KIND)
    for place, entry in enumerate(entries):
        if type(entry) is str or not isinstance(entry, Mapping):
            continue
        if entry.keys() - {"kind"} != {"item_id"}:
            raise DataError(f'history holds {entry!r:.60}. Give an id, or {{"item_id": "A", "kind": "view"}}.')
        entries[place] = entry["item_id"]
        if entry.get("kind") is not None:
            kinds[place] = kind_number(served.state, entry["kind"], "history")
    return id_list(entries, "history"), kinds if (kinds != USUAL_KIND).any() else None


def _by_list(names: list[str], keys: list[str], requests: list[Request], finder: Finder) -> list[Request]:
    """For each of `names`, the history under that key."""
    items = items_by_list(names, keys, [request.fresh for request in requests], finder, "history")
    if all(request.kinds is None for request in requests):
        return [Request(fresh=each) for each in items]
    kinds = [np.full(len(each.fresh), USUAL_KIND) if each.kinds is None else each.kinds for each in requests]
    pairs = zip(items, items_by_list(names, keys, kinds, finder, "history"), strict=True)
    return [Request(fresh=own_items, kinds=own_kinds) for own_items, own_kinds in pairs]
