"""A model folder's items and users, between the caller's ids and the numbers that the arrays use."""

import logging
import os
from collections.abc import Iterable
from functools import cached_property
from itertools import islice
from numbers import Integral

import numpy as np
import pandas as pd

from recbole_vq.errors import DataError, SettingsError
from recbole_vq.store.folder import ModelFolder

logger = logging.getLogger(__name__)

Id = str | int
Ids = Id | Iterable[Id]


def id_list(ids: Ids, argument: str, most: int | None = None) -> list[str]:
    """One id or many, as text. Whole numbers stand for their digits. Reading stops after `most`."""
    if isinstance(ids, os.PathLike):
        raise SettingsError(f"{argument} takes ids, not a file. Read them from it first.")
    if isinstance(ids, pd.DataFrame):
        raise SettingsError(f'{argument} cannot be a DataFrame. Pass its column of ids, as in frame["item_id"].')
    given = list(islice(ids, most)) if isinstance(ids, Iterable) and not isinstance(ids, str | bytes) else [ids]
    for kind in set(map(type, given)):
        if kind is bool or not issubclass(kind, str | Integral):
            odd = next(each for each in given if type(each) is kind)
            raise DataError(f"{argument} holds {odd!r:.60}, which is no id. Give ids as text or as whole numbers.")
    return list(map(str, given))


def some(ids: list[str]) -> str:
    return ", ".join(f"{each!r:.60}" for each in ids[:5]) + (f" and {len(ids) - 5:,} more" if len(ids) > 5 else "")


class Names:
    """The ids of one kind, "item" or "user", in the order of their numbers."""

    def __init__(self, kind: str, ids: list[str]) -> None:
        self.kind, self.ids = kind, np.array(ids, dtype=object)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return dict(zip(self.ids.tolist(), range(len(self.ids)), strict=True))

    def numbers(self, ids: list[str]) -> np.ndarray:
        """Each id's number, or -1."""
        return np.array([self._numbers.get(each, -1) for each in ids], dtype=np.int64)

    def find(self, ids: Ids, argument: str, unknown: str) -> np.ndarray:
        """The numbers of the known ids. Any other raises or is skipped, as `unknown` says."""
        numbers = self.checked(id_list(ids, argument), argument, unknown)
        return numbers[numbers >= 0]

    def checked(self, given: list[str], argument: str, unknown: str) -> np.ndarray:
        """`numbers`, after one error or warning for all the unknown ids."""
        if unknown not in ("raise", "skip"):
            raise SettingsError(f"unknown cannot be {unknown!r}. Use 'raise' or 'skip'.")
        numbers = self.numbers(given)
        if (numbers < 0).any():
            missing = some([*dict.fromkeys(given[at] for at in np.flatnonzero(numbers < 0))])
            if unknown == "raise":
                other = "give such a user's items as a history, " if self.kind == "user" else ""
                raise DataError(
                    f"{argument}: the model has no {self.kind} {missing}. Its ids look like {self.ids[0]!r}. Check the "
                    f"spelling, {other}or pass unknown='skip' (--unknown=skip)."
                )
            logger.warning("%s: skipping the unknown %s %s.", argument, self.kind, missing)
        return numbers


class Catalogue:
    """`offered` [items] is False for retired items, which still count in a history."""

    def __init__(self, content: ModelFolder) -> None:
        items, users = content.parts["items.safetensors"], content.parts["users.safetensors"]
        self.items, self.users = (Names(kind, content.parts[f"{kind}_ids.json"]) for kind in ("item", "user"))
        texts = content.parts["item_texts.json"]
        self.texts = np.array(texts, dtype=object) if any(texts) else None
        self.offered = ~retired(content)
        self.popularity = items["popularity"].astype(np.float32)
        self._starts, self._events = users["history_starts"], users["history_items"]

    def history(self, user: int) -> np.ndarray:
        """All of a user's items, oldest first."""
        return self._events[self._starts[user] : self._starts[user + 1]].astype(np.int64)


def retired(content: ModelFolder) -> np.ndarray:
    """[items] of bool. A folder has no such array until it is first changed."""
    items = content.parts["items.safetensors"]
    return items.get("retired", np.zeros(len(items["codes"]), dtype=bool))
