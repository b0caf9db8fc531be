"""The types of options' values, as Python, the command line and JSON spell them."""

import argparse
import csv
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from types import ModuleType
from typing import Any

from recbole_vq.corpus.readers.ids import read_ids
from recbole_vq.errors import DataError, SettingsError
from recbole_vq.serving.ids import Ids

Conditions = Mapping[str, Any] | str | Iterable[str]
"""By attribute, or as on the command line: "brand:Acme"."""
Boosts = Iterable[Mapping[str, Any] | str] | Mapping[str, Any] | str
"""Each with its `where` and `by`, or as on the command line: "brand:Acme:2"."""


@dataclass(frozen=True)
class ValueType:
    """`python` is an annotation, and `flag` holds keywords of argparse's `add_argument`.

    `json` makes the annotation that pydantic checks a request by, with its limits. It is a function
    so that only the server pays for importing pydantic.
    """

    python: Any
    flag: Mapping[str, Any]
    json: Callable[[], Any]


def whole_number(*, least: int, most_over_http: int) -> ValueType:
    return ValueType(int, {"type": int}, lambda: _json().whole_number(least, most_over_http))


def item_ids(*, most_over_http: int, python: Any = Ids) -> ValueType:
    return ValueType(python, IDS_FLAG, lambda: _json().id_list(most_over_http))


def switch() -> ValueType:
    return ValueType(bool, SWITCH_FLAG, lambda: bool)


def switch_or_kinds() -> ValueType:
    flag = {"type": _parse_switch_or_kinds, "nargs": "?", "const": True, "metavar": "True|False|KIND,KIND"}
    return ValueType(bool | str | Iterable[str], flag, lambda: _json().SwitchOrKinds)


def text(*, metavar: str, most_over_http: int) -> ValueType:
    return ValueType(str, {"metavar": metavar}, lambda: _json().text(most_over_http))


def boosts(*, most_over_http: int) -> ValueType:
    flag = {"action": "append", "metavar": "NAME:VALUE:FACTOR"}
    return ValueType(Boosts, flag, lambda: _json().boosts(most_over_http))


def by_attribute(*, metavar: str, most_over_http: int, most_values_over_http: int) -> ValueType:
    """A value, or several, for each of some attributes."""
    flag = {"action": "append", "metavar": metavar}
    return ValueType(Conditions, flag, lambda: _json().conditions(most_over_http, most_values_over_http))


def _json() -> ModuleType:
    from recbole_vq.serving.options import json_types

    return json_types


def is_whole_number(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def checked_number(value: Any, name: str, least: int) -> int:
    if not is_whole_number(value) or value < least:
        raise SettingsError(f"{name} cannot be {value!r}. Use a whole number from {least} up.")
    return int(value)


def checked_switch(value: Any, name: str) -> bool:
    if value not in (True, False):
        raise SettingsError(f"{name} cannot be {value!r}. Use True or False.")
    return bool(value)


def attribute_pairs(given: Conditions, name: str, example: str) -> list[tuple[Any, Any]]:
    """Each attribute with its value, from a mapping or from texts such as "brand:Acme"."""
    if isinstance(given, Mapping):
        return list(given.items())
    if isinstance(given, str) or not isinstance(given, Iterable):
        given = [given]
    pairs = []
    for text in given:
        if not isinstance(text, str) or ":" not in text:
            raise SettingsError(f"{name} cannot be {text!r:.60}. Name an attribute and a value, as in {example}.")
        attribute, _, value = text.partition(":")
        pairs.append((attribute.strip(), value.strip()))
    return pairs


def parse_ids(text: str) -> list[str]:
    """Ids between commas, quoted as in CSV if they hold one, or @FILE for a file with an id on each line."""
    try:
        if text.startswith("@"):
            return read_ids(Path(text[1:]).expanduser())
        rows = csv.reader(text.splitlines(), skipinitialspace=True, strict=True)
        return [cell.strip() for row in rows for cell in row if cell.strip()]
    except DataError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
    except (OSError, csv.Error) as error:
        raise argparse.ArgumentTypeError(
            f'{error}. Give ID,ID or @FILE, and put an id with a comma or a leading @ in "double quotes"'
        ) from error


def _parse_switch(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"{text!r} is neither True nor False; put MODEL before the options")
    return text.lower() == "true"


def _parse_switch_or_kinds(text: str) -> bool | list[str]:
    if text.lower() in ("true", "false"):
        return _parse_switch(text)
    return parse_ids(text)


IDS_FLAG: dict[str, Any] = {"type": parse_ids, "action": "extend", "metavar": "IDS"}
SWITCH_FLAG: dict[str, Any] = {"type": _parse_switch, "nargs": "?", "const": True, "metavar": "True|False"}
