"""A caller's arguments for lists, checked and turned into numbers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from recbole_vq.errors import DataError, SettingsError
from recbole_vq.serving import limits
from recbole_vq.serving.catalogue import Finder, Id, Ids, id_list, numbers_of, some
from recbole_vq.serving.lists import NO_ITEMS, Lists, Request
from recbole_vq.serving.rules import Conditions, Rules, read_caps, read_where
from recbole_vq.serving.served import Served
from recbole_vq.store.names import Names

USUAL_LENGTH = 10
ByName = Ids | Mapping[Id, Ids]


@dataclass(frozen=True, kw_only=True)
class Options:
    """Those of `Recommender.recommend`. A `k` of None is `USUAL_LENGTH`, or all of `candidates`."""

    k: int | None = None
    exclude_seen: bool | None = None
    allow: Ids | None = None
    deny: ByName | None = None
    candidates: Ids | None = None
    where: Conditions | None = None
    at_most_per: Conditions | None = None
    explain: bool = False

    def lists(self, served: Served, finder: Finder) -> Lists:
        state, k = served.state, self.k
        if k is not None and (isinstance(k, bool) or not isinstance(k, Integral) or k < 1):
            raise SettingsError(f"k cannot be {k!r}. Use a whole number from 1 up.")
        for name in ("exclude_seen", "explain"):
            if getattr(self, name) not in (None, True, False):
                raise SettingsError(f"{name} cannot be {getattr(self, name)!r}. Use True or False.")
        given = {"allow": self.allow, "candidates": self.candidates}
        only = {name: finder.find(state.items, ids, name) for name, ids in given.items() if ids is not None}
        usual = max(1, len(only["candidates"])) if "candidates" in only else USUAL_LENGTH
        length = int(k or usual)
        if min(length, len(state.items)) > limits.MAX_LIST_LENGTH:
            raise SettingsError(f"A list holds at most {limits.MAX_LIST_LENGTH:,} items. Lower k, or export the model.")

        for_all = self.deny is not None and not isinstance(self.deny, Mapping)
        never = finder.find(state.items, self.deny, "deny") if for_all and self.deny is not None else None
        rules = Rules([*only.values()], never, read_where(state, self.where), read_caps(state, self.at_most_per))
        hides_usually = not state.info["recommend_seen"] and "candidates" not in only
        hiding = hides_usually if self.exclude_seen is None else bool(self.exclude_seen)
        return Lists(served, rules, length, hiding, bool(self.explain))


def requests_for(
    served: Served, finder: Finder, users: np.ndarray | None, history: ByName | None, deny: ByName | None
) -> tuple[list[str], list[Request]]:
    """A name and a request for each list: one for each of `users`, or else for each history."""
    state, named = served.state, isinstance(history, Mapping)
    mapping: Mapping[Any, Any] = history if isinstance(history, Mapping) else {"": () if history is None else history}
    keys, fresh = id_list(list(mapping), "history"), histories(served, finder, mapping.values())
    if users is None:
        names, requests = keys, [Request(fresh=items) for items in fresh]
    else:
        names = [state.users.ids[user] for user in users.tolist()]
        on_top = _by_list(names, keys, fresh, finder, "history") if named else fresh * len(names)
        requests = [Request(user, items) for user, items in zip(users.tolist(), on_top, strict=True)]
    if isinstance(deny, Mapping):
        if users is None and not named:
            raise SettingsError("deny names users, but this history belongs to none. Pass its items as a list.")
        denied = finder.find_each(state.items, [id_list(ids, "deny") for ids in deny.values()], "deny")
        by_list = _by_list(names, id_list(list(deny), "deny"), denied, finder, "deny")
        requests = [request._replace(denied=items) for request, items in zip(requests, by_list, strict=True)]
    return names, requests


def histories(served: Served, finder: Finder, given: Iterable[Ids]) -> list[np.ndarray]:
    lists = [id_list(items, "history", limits.MAX_HISTORY_LENGTH + 1) for items in given]
    if max(map(len, lists), default=0) > limits.MAX_HISTORY_LENGTH:
        raise DataError(f"A history holds at most {limits.MAX_HISTORY_LENGTH:,} items. Give only the latest.")
    return finder.find_each(served.state.items, lists, "history")


def _by_list(
    names: list[str], keys: list[str], items: list[np.ndarray], finder: Finder, argument: str
) -> list[np.ndarray]:
    """For each of `names`, the items under that key. A key that names no list is likelier a slip than a spare."""
    asked = Names("list", dict.fromkeys(names))
    places = numbers_of(asked, keys)
    if finder.raising and (strays := [keys[at] for at in np.flatnonzero(places < 0)]):
        raise DataError(
            f"{argument} has items for {some(strays)}, for whom no list is asked. Check the spelling, or pass "
            "unknown='skip'."
        )
    found: dict[int, np.ndarray] = {}
    for place, each in zip(places.tolist(), items, strict=True):
        found[place] = np.append(found.get(place, NO_ITEMS), each)
    return [found.get(place, NO_ITEMS) for place in asked.numbers(names).tolist()]
