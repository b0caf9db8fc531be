"""How a user's table becomes events: the options of `prepare`, which a data set and a model folder remember."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

from recbole_vq.corpus.attributes import TYPES, AttributeType
from recbole_vq.errors import SettingsError

CHOICES = {
    "duplicates": ("keep", "same_time", "first", "last"),
    "decimal": (".", ","),
    "date_order": ("dmy", "mdy", "ymd"),
    "time_unit": ("s", "ms", "us", "ns", "sheet"),
}
ROLES = {
    "user": "user_id",
    "item": "item_id",
    "time": "timestamp",
    "basket": "basket_id",
    "kind": "event_kind",
    "weight": "event_weight",
}
"""Each option that names a column of events, and the field that the column becomes."""
_NEEDS = {"weights": "kind", "time_format": "time", "time_unit": "time"}
_RIVALS = (("weight", "weights"), ("time_format", "time_unit"), ("time", "in_order"))


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """`recbole_vq.prepare` describes the options. Those from `times_are` on are what it learns from the table."""

    user: str
    item: str
    time: str | None = None
    basket: str | None = None
    kind: str | None = None
    weight: str | None = None
    weights: dict[str, float] = field(default_factory=dict)
    rating: str | None = None
    liked_from: float | None = None
    guests: tuple[str, ...] | None = None
    in_order: bool = False
    text: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()
    attribute_types: dict[str, AttributeType] = field(default_factory=dict)
    items_id: str | None = None
    at_least: tuple[tuple[str, float], ...] = ()
    at_most: tuple[tuple[str, float], ...] = ()
    duplicates: str = "keep"
    k_core: int = 1
    columns: tuple[str, ...] = ()
    items_columns: tuple[str, ...] = ()
    sheet: str | None = None
    format: str | None = None
    encoding: str = "utf-8-sig"
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    time_format: str | None = None
    time_unit: str | None = None

    times_are: str | None = None
    earliest: float | None = None
    """Unix seconds before which a time is a mistake."""
    inline: tuple[str, ...] | None = None
    """The text and attribute columns that came with the events."""
    numeric: tuple[str, ...] | None = None
    """The attributes that are numbers."""
    spellings: dict[str, str] = field(default_factory=dict)
    """By attribute, the order of a date's parts, or what stands between a list's values."""
    order_cells: tuple[str, ...] | None = None
    """The columns that are named once for each basket."""
    unrated: float | None = None
    """The rating that stands for none."""
    drop_withdrawn: bool | None = None
    """Whether a liking is dropped if a dislike of the item follows it."""

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """From options as a command line, a caller or `to_json` spells them."""
        if unknown := sorted(options.keys() - {option.name for option in fields(cls)}):
            raise SettingsError(f"There is no option {unknown[0]!r}. See `recbole-vq prepare --help`.")
        values = {key: _value(key, value) for key, value in options.items() if value is not None}
        if not (values.get("user") and values.get("item")):
            raise SettingsError("Name the columns of the users and of the items, with --user and --item.")
        for key, needed in _NEEDS.items():
            if values.get(key) and not values.get(needed):
                raise SettingsError(f"--{key} describes the --{needed} column. Name that column too.")
        if values.get("date_order") and not (values.get("time") or values.get("attributes")):
            raise SettingsError("--date_order describes the --time column. Name that column too.")
        if strays := [name for name in values.get("attribute_types", ()) if name not in values.get("attributes", ())]:
            raise SettingsError(f"--attribute_types names {strays[0]!r}. Name it in --attributes too, spelt alike.")
        for one, other in _RIVALS:
            if values.get(one) and values.get(other):
                raise SettingsError(f"--{one} and --{other} do one job. Leave one of them out.")
        return cls(**values)

    def to_json(self) -> dict[str, Any]:
        return {key: _plain(value) for key, value in asdict(self).items() if value is not None}


def _plain(value: Any) -> Any:
    return [*map(_plain, value)] if isinstance(value, tuple) else value


def _value(key: str, value: Any) -> Any:
    if key in CHOICES and value not in CHOICES[key]:
        raise SettingsError(f"--{key} cannot be {value!r}. Use one of {CHOICES[key]}.")
    match key:
        case "text" | "attributes" | "columns" | "items_columns" | "inline" | "numeric" | "order_cells":
            return _names(key, value)
        case "at_least" | "at_most":
            return _pairs(key, [value] if isinstance(value, str) else value, "Quantity:1")
        case "weights":
            return _weights(value)
        case "attribute_types":
            return _types(value)
        case "spellings":
            return dict(value)
        case "k_core" if isinstance(value, bool) or not (str(value).isdecimal() and int(value) > 0):
            raise SettingsError(f"--k_core cannot be {value!r}. Use a whole number from 1 up.")
        case "k_core":
            return int(value)
        case "guests":
            return () if value == "none" else _names(key, value)
        case "liked_from" | "unrated" | "earliest":
            return _number(key, value)
        case "in_order" | "drop_withdrawn":
            return bool(value)
        case "separator":
            return _separator(str(value))
    if not isinstance(value, str | int):
        raise SettingsError(f"--{key} cannot be {value!r:.80}. Give one name.")
    return str(value)


def _names(key: str, value: Any) -> tuple[str, ...]:
    listed = isinstance(value, Iterable) and not isinstance(value, str)
    names = [str(name).strip() for name in (value if listed else str(value).split(","))]
    if not listed and not any(names):
        raise SettingsError(f"--{key} must name at least one {'id' if key == 'guests' else 'column'}.")
    if not key.endswith("columns"):
        return tuple(dict.fromkeys(filter(None, names)))
    if "" in names or len(set(names)) < len(names):
        raise SettingsError(f"--{key} must give each column a name of its own, such as user,item,rating,time.")
    return tuple(names)


def _number(key: str, value: Any) -> float:
    with suppress(TypeError, ValueError):
        if math.isfinite(float(value)):
            return float(value)
    raise SettingsError(f"--{key} cannot be {value!r}. Use a number.")


def _pairs(key: str, value: Any, example: str) -> tuple[tuple[str, float], ...]:
    pairs, entry = [], value
    try:
        for entry in value.items() if isinstance(value, Mapping) else value:
            name, number = entry.rsplit(":", 1) if isinstance(entry, str) else entry
            if not str(name).strip() or not math.isfinite(float(number)):
                raise ValueError(entry)
            pairs.append((str(name).strip(), float(number)))
    except (TypeError, ValueError) as error:
        raise SettingsError(f"--{key}: {entry!r} is not a name and a number, such as {example}.") from error
    return tuple(pairs)


def _weights(value: Any) -> dict[str, float]:
    pairs = _pairs("weights", value.split(",") if isinstance(value, str) else value, "view:1,buy:5")
    if len({kind.casefold() for kind, _ in pairs}) < len(pairs):
        raise SettingsError("--weights names a kind twice. Give each one weight.")
    return dict(pairs)


def _types(value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        value = dict(entry.rpartition(":")[::2] for entry in _names("attribute_types", value))
    types = {str(name).strip(): kind for name, kind in value.items()}
    if wrong := [f"{name}:{kind}" for name, kind in types.items() if not name or kind not in TYPES]:
        raise SettingsError(f"--attribute_types cannot be {wrong[0]!r}. Give COL:TYPE, with one of {', '.join(TYPES)}.")
    return types


def _separator(text: str) -> str:
    text = "\t" if text in ("tab", "\\t") else text
    if not text or set(text) & set('"\r\n'):
        raise SettingsError(f"--separator cannot be {text!r}. Give the characters between cells, or tab.")
    return text
