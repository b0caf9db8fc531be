"""`allow` and `deny`: filters by id."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from recbole_vq.errors import SettingsError
from recbole_vq.serving.by_name import ByName, items_by_list
from recbole_vq.serving.ids import Id, Ids, id_list
from recbole_vq.serving.options.option import Call, Option, Subject
from recbole_vq.serving.options.values import item_ids

if TYPE_CHECKING:
    from recbole_vq.serving.served import Served

_MOST_OVER_HTTP = 10_000


@dataclass(frozen=True)
class Only:
    items: np.ndarray

    def __call__(self, served: "Served", allowed: np.ndarray) -> np.ndarray:
        narrowed = np.zeros_like(allowed)
        narrowed[self.items] = allowed[self.items]
        return narrowed


@dataclass(frozen=True)
class Never:
    items: np.ndarray

    def __call__(self, served: "Served", allowed: np.ndarray) -> np.ndarray:
        narrowed = allowed.copy()
        narrowed[self.items] = False
        return narrowed


def _allow(ids: Ids, call: Call) -> None:
    items = call.finder.find(call.served.state.items, ids, "allow")
    call.rules.filters.append(Only(items))


def _deny(ids: ByName, call: Call) -> None:
    if isinstance(ids, Mapping) and call.subject is not Subject.QUESTION:
        for place, denied in enumerate(items_by_name(ids, call, "deny")):
            call.requests[place] = call.requests[place]._replace(denied=denied)
        return
    items = call.finder.find(call.served.state.items, ids, "deny")
    call.rules.filters.append(Never(items))


def items_by_name(by_name: Mapping[Id, Ids], call: Call, option: str) -> list[np.ndarray]:
    """For each list of the call, the items under its user or the name of its history."""
    if call.subject is Subject.SIMILAR_ITEMS:
        raise SettingsError(f"{option} names users, but similar items belong to none. Pass its items as a list.")
    if call.subject is Subject.HISTORY:
        raise SettingsError(f"{option} names users, but this history belongs to none. Pass its items as a list.")
    keys = id_list(list(by_name), option)
    ids = [id_list(each, option) for each in by_name.values()]
    items = call.finder.find_each(call.served.state.items, ids, option)
    return items_by_list(call.names, keys, items, call.finder, option)


ALLOW = Option(
    name="allow",
    takes=item_ids(most_over_http=_MOST_OVER_HTTP),
    apply=_allow,
    help="List only these items.",
)
DENY = Option(
    name="deny",
    takes=item_ids(most_over_http=_MOST_OVER_HTTP, python=ByName),
    apply=_deny,
    help="Never list these items.",
    python_help="A mapping holds them by user, or by the name of a history.",
)
