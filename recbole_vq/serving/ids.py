"""The ids that a caller gives, checked and looked up."""

import logging
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from recbole_vq.corpus.names import Names
from recbole_vq.corpus.readers.ids import id_text
from recbole_vq.errors import DataError, SettingsError
from recbole_vq.serving.limits import MAX_ID_LENGTH

logger = logging.getLogger(__name__)

Id = str | int
Ids = Id | Iterable[Id]

_BAD_ID = re.compile(r"^$|^\s|\s$|[\x00-\x1f\ud800-\udfff]")


def is_pandas(value: object, kind: str) -> bool:
    """Without importing pandas: if nobody has, `value` is none of its kinds."""
    return isinstance(value, getattr(sys.modules.get("pandas"), kind, ()))


def id_list(ids: Ids, argument: str, most: int | None = None) -> list[str]:
    """One id or many, as text. Whole numbers stand for their digits. Reading stops after `most`."""
    if isinstance(ids, os.PathLike):
        raise SettingsError(f"{argument} takes ids, not a file. Read them from it first.")
    if is_pandas(ids, "DataFrame"):
        raise SettingsError(f'{argument} cannot be a DataFrame. Pass its column of ids, as in frame["item_id"].')
    if isinstance(ids, Mapping):
        raise SettingsError(f"{argument} takes ids, not a mapping. Pass a list.")
    given = islice(ids, most) if isinstance(ids, Iterable) and not isinstance(ids, str | bytes) else [ids]
    return [each if type(each) is str else one_id(each, argument) for each in given]


def one_id(value: Any, argument: str) -> str:
    # Past 2**53 a float has lost digits, and could name another's id.
    whole_float = isinstance(value, float) and value.is_integer() and abs(value) <= 2**53
    if isinstance(value, bool) or not (isinstance(value, str | Integral) or whole_float):
        raise DataError(f"{argument} holds {value!r:.60}, which is no id. Give ids as text or as whole numbers.")
    return id_text(value)


def check_new_ids(ids: Iterable[str], argument: str) -> None:
    if bad := [each for each in ids if len(each) > MAX_ID_LENGTH or _BAD_ID.search(each)]:
        raise DataError(
            f"{argument}: {some(bad)} cannot be an id. Use up to {MAX_ID_LENGTH:,} characters, with no control "
            "character and no space at the ends."
        )


def some(ids: Sequence[object]) -> str:
    return ", ".join(f"{each!r:.60}" for each in ids[:5]) + (f" and {len(ids) - 5:,} more" if len(ids) > 5 else "")


class Finder:
    """Looks up ids under one call's rule for those that the model lacks: "raise", or "skip" with a warning."""

    def __init__(self, unknown: str, *, quiet: bool = False) -> None:
        if unknown not in ("raise", "skip"):
            raise SettingsError(f"unknown cannot be {unknown!r}. Use 'raise' or 'skip'.")
        self.raising = unknown == "raise"
        self.is_silent = quiet and not self.raising

    def find(self, names: Names, ids: Ids, argument: str) -> np.ndarray:
        """The numbers of the known ids."""
        return self.find_each(names, [id_list(ids, argument)], argument)[0]

    def find_each(self, names: Names, lists: Sequence[list[str]], argument: str) -> list[np.ndarray]:
        """`find` for each list, with one error or warning for them all."""
        found = [names.find(ids) for ids in lists]
        pairs = zip(lists, found, strict=True)
        if missing := [ids[at] for ids, numbers in pairs for at in np.flatnonzero(numbers < 0)]:
            self._report(names, some([*dict.fromkeys(missing)]), argument)
        return [numbers[numbers >= 0] for numbers in found]

    def report_unknown(self, message: str) -> None:
        """For what is no id, such as a value of an attribute."""
        if self.raising:
            raise DataError(f"{message} Check the spelling, or pass unknown='skip' (--unknown=skip).")
        if not self.is_silent:
            logger.warning("%s", message)

    def _report(self, names: Names, missing: str, argument: str) -> None:
        if self.raising:
            example = f" Its ids look like {names.ids[0]!r}." if names.ids else ""
            other = "give such a user's items as a history, " if argument == "users" else ""
            raise DataError(
                f"{argument}: the model has no {names.kind} {missing}.{example} Check the spelling, {other}or pass "
                "unknown='skip' (--unknown=skip)."
            )
        if not self.is_silent:
            logger.warning("%s: skipping the unknown %s %s.", argument, names.kind, missing)
