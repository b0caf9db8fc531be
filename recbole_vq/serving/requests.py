"""A caller's users and histories, checked and turned into a request for each list."""

from collections.abc import Iterable, Mapping

import numpy as np

from recbole_vq.errors import DataError
from recbole_vq.serving import limits
from recbole_vq.serving.by_name import ByName, items_by_list
from recbole_vq.serving.ids import Finder, Ids, id_list
from recbole_vq.serving.lists import Request
from recbole_vq.serving.served import Served


def requests_for(
    served: Served, finder: Finder, users: np.ndarray | None, history: ByName | None
) -> tuple[list[str], list[Request]]:
    """A name and a request for each list: one for each of `users`, or else for each history."""
    if isinstance(history, Mapping):
        keys = id_list(list(history), "history")
        fresh = find_histories(served, finder, history.values())
    else:
        keys = [""]
        fresh = find_histories(served, finder, [() if history is None else history])
    if users is None:
        return keys, [Request(fresh=items) for items in fresh]

    names = [served.state.users.ids[user] for user in users.tolist()]
    if isinstance(history, Mapping):
        on_top = items_by_list(names, keys, fresh, finder, "history")
    else:
        on_top = fresh * len(names)
    return names, [Request(user, items) for user, items in zip(users.tolist(), on_top, strict=True)]


def find_histories(served: Served, finder: Finder, given: Iterable[Ids]) -> list[np.ndarray]:
    """The numbers of each history's items."""
    most = limits.MAX_HISTORY_LENGTH
    histories = [id_list(items, "history", most + 1) for items in given]
    if any(len(history) > most for history in histories):
        raise DataError(f"A history holds at most {most:,} items. Give only the latest.")
    return finder.find_each(served.state.items, histories, "history")
