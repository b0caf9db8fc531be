"""Checks that no declaration can make: of a name, and of a value that only has a default to go by."""

import difflib
import math
from collections.abc import Collection
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from recbole_vq.errors import SettingsError
from recbole_vq.settings.declaring import refuse

# RecBole's defaults write some real numbers as 0 or 1, so an integer default asks only for a number.
_KINDS: dict[type, tuple[tuple[type, ...], str]] = {
    bool: ((bool,), "True or False"),
    int: ((int, float), "a number"),
    float: ((int, float), "a number"),
    list: ((list, type(None)), "a list, such as [a, b]"),
    dict: ((dict, type(None)), "a mapping, such as {a: 1}"),
}


def nearest_name(name: str, known: Collection[str], cutoff: float = 0) -> str | None:
    by_lower = {other.lower(): other for other in sorted(known)}
    matches = difflib.get_close_matches(str(name).lower(), by_lower, n=1, cutoff=cutoff)
    return by_lower[matches[0]] if matches else None


def check_name(name: str, known: Collection[str], kind: str) -> None:
    if name not in known:
        raise SettingsError(f"There is no {kind} {name!r}. Did you mean {nearest_name(name, known)!r}?")


def check_like_default(key: str, value: Any, default: Any) -> None:
    if type(default) in _KINDS:
        kinds, wanted = _KINDS[type(default)]
        if type(value) not in kinds or (isinstance(value, float) and math.isnan(value)):
            raise refuse(key, value, wanted)


def recbole_folder() -> Path:
    spec = find_spec("recbole")
    assert spec and spec.origin
    return Path(spec.origin).parent
