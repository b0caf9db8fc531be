"""Attributes' values as a caller gives them, in Python or JSON."""

import math
from collections.abc import Mapping
from datetime import date
from numbers import Real
from typing import Any

import numpy as np

from recbole_vq.corpus.attributes import (
    AttributeType,
    date_cells,
    is_missing,
    list_cell,
    number_of,
    period_of,
    truth_of,
    type_shown_by,
)
from recbole_vq.corpus.readers.recipe import ROLES
from recbole_vq.corpus.readers.text import tidy
from recbole_vq.errors import DataError
from recbole_vq.serving.changes.draft import Draft
from recbole_vq.serving.ids import id_list
from recbole_vq.serving.limits import MAX_ATTRIBUTE_NAME_LENGTH, MAX_ATTRIBUTES, MAX_TEXT_LENGTH
from recbole_vq.serving.rules import known_attribute

ItemAttributes = Mapping[Any, Mapping[str, Any]]
_SEVERAL = list | tuple | set | frozenset
_CURES = {
    "number": "a number",
    "date": "a date such as 2024-06-07 or 2024-06-07T10:30:00Z",
    "boolean": "true or false",
    "text": f"text of up to {MAX_TEXT_LENGTH:,} characters",
    "list": f"texts of up to {MAX_TEXT_LENGTH:,} characters in all",
}


def set_attributes(draft: Draft, attributes: ItemAttributes) -> None:
    """An attribute that the model lacks is added, with the type that its values show."""
    ids = id_list(list(attributes), "attributes")
    numbers = dict(zip(ids, draft.known(draft.state.items, ids).tolist(), strict=True))
    columns: dict[str, dict[str, Any]] = {}
    for item, values in zip(ids, attributes.values(), strict=True):
        if numbers[item] < 0:
            raise DataError(f"attributes: the model has no item {item!r}. Give it among the items too.")
        if not isinstance(values, Mapping):
            raise DataError(f'attributes: the item {item!r} has {values!r:.60}. Give a mapping, as {{"price": 5}}.')
        for given, value in values.items():
            if isinstance(value, _SEVERAL) or not is_missing(value):
                name = known_attribute([*draft.state.attributes, *columns], given) or _new_name(given)
                columns.setdefault(name, {})[item] = value
    if len(columns.keys() | draft.state.attributes.keys()) > max(MAX_ATTRIBUTES, len(draft.state.attributes)):
        raise DataError(f"attributes: a model has at most {MAX_ATTRIBUTES}. Use the names that it has.")
    for name, values in columns.items():
        set_column(draft, name, {numbers[item]: (item, value) for item, value in values.items()})


def set_column(
    draft: Draft, name: str, values: Mapping[int, tuple[str, Any]], *, only_missing: bool = False, listed: bool = False
) -> None:
    """`values` has an item's id and value by its number. A text becomes a list once it is `listed` or gets several."""
    given = [value for _, value in values.values()]
    kind = draft.state.attribute_types.get(name) or _type_of_new(given)
    if kind == "text" and (listed or any(isinstance(value, _SEVERAL) for value in given)):
        kind = "list"
    column = draft.state.attributes.get(name, np.zeros(0))
    stored = {}
    for number, (item, value) in values.items():
        stored[number] = _as_stored(value, kind, column)
        if stored[number] is None:
            raise DataError(f"attributes: the {name} of the item {item!r} is {value!r:.60}. Give {_CURES[kind]}.")
    draft.set_attribute(name, kind, stored, only_missing=only_missing)


def _new_name(given: object) -> str:
    """One that `prepare` would keep as it is, so that later tables and flags can name it too."""
    name = tidy(given) if isinstance(given, str) else ""
    if name in ROLES.values():
        raise DataError(f"attributes: {name!r} names a field of the events. Call the attribute something else.")
    if 0 < len(name) <= MAX_ATTRIBUTE_NAME_LENGTH and name.isprintable() and not set(name) & set(':"'):
        return name
    limit = f"1 to {MAX_ATTRIBUTE_NAME_LENGTH} characters"
    raise DataError(f"attributes: {given!r:.60} cannot name an attribute. Use {limit}, with no colon or quote.")


def _type_of_new(values: list[Any]) -> AttributeType:
    if all(isinstance(value, bool | np.bool_) for value in values):
        return "boolean"
    if all(isinstance(value, Real) for value in values):
        return "number"
    if all(_is_full_date(value) for value in values):
        return "date"
    return type_shown_by(np.array([str(value) for value in values], dtype=object))


def _is_full_date(value: object) -> bool:
    """A bare year, or eight digits, may as well be a code."""
    return isinstance(value, date) or (isinstance(value, str) and value.count("-") > 1 and bool(period_of(value)))


def _as_stored(value: object, kind: AttributeType, column: np.ndarray) -> float | str | None:
    """None if the value is not of that type."""
    match kind:
        case "number":
            number = number_of(value, column)
            return number if number is not None and math.isfinite(number) else None
        case "boolean":
            return truth_of(value)
        case "date":
            period = period_of(value)
            return date_cells(np.array(period[:1]))[0] if period else None
        case "list":
            parts = sorted(value, key=str) if isinstance(value, set | frozenset) else value
            texts = [_text(part) for part in (parts if isinstance(parts, list | tuple) else [parts])]
            return None if None in texts else _text(list_cell(filter(None, texts)))
    return _text(value)


def _text(value: object) -> str | None:
    if isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value):
        return str(value)
    if not isinstance(value, str) or len(value) > MAX_TEXT_LENGTH:
        return None
    # Half of an escaped emoji is valid JSON, but cannot be stored.
    return tidy(value) if value == value.encode(errors="replace").decode() else None
