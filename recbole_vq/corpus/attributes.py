"""The types of the items' attributes, and how each holds its values.

A column of numbers is float64, with NaN for a missing value. Any other is of `str` objects, with "":

    text      Acme
    date      2024-06-07 or 2024-06-07T10:30:00, in UTC
    boolean   true or false
    list      Western|Musical
"""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime
from numbers import Real
from typing import Literal, TypeAlias, get_args

import numpy as np

AttributeType: TypeAlias = Literal["text", "number", "date", "boolean", "list"]
TYPES: tuple[AttributeType, ...] = get_args(AttributeType)
BAR = "|"

_YES_AND_NO = ({"yes", "no"}, {"y", "n"}, {"t", "f"})
_TRUTHS = dict.fromkeys(("true", "yes", "y", "t", "1"), "true") | dict.fromkeys(("false", "no", "n", "f", "0"), "false")
_STORED_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?")
_PERIOD = re.compile(r"\d{4}(?:-\d\d){0,2}")


def missing_values(count: int, dtype: np.dtype) -> np.ndarray:
    return np.full(count, "" if dtype.kind == "O" else np.nan, dtype=dtype)


def empty_column(count: int, kind: AttributeType) -> np.ndarray:
    return missing_values(count, np.dtype(float if kind == "number" else object))


def is_missing(value: object) -> bool:
    return value is None or value == "" or value != value


def type_shown_by(values: np.ndarray) -> AttributeType:
    """For a column whose type nobody has named."""
    if values.dtype != object:
        return "number"
    distinct = set(values.tolist()) - {""}
    if not distinct:
        return "text"
    if are_truths(distinct):
        return "boolean"
    if all(map(_STORED_DATE.fullmatch, distinct)):
        with suppress(ValueError):
            seconds_of(np.array([*distinct]))
            return "date"
    return "list" if BAR in "".join(distinct) else "text"


def are_truths(texts: Iterable[str]) -> bool:
    """A lone "no" or "f" may be a country or a sex, so those count only beside their opposites."""
    words = set(map(str.casefold, texts))
    return words <= {"true", "false"} or words in _YES_AND_NO


def truth_of(value: object) -> str | None:
    """As a boolean attribute holds it, or None for a value that is neither."""
    return _TRUTHS.get(str(value).strip().casefold())


def values_in(cell: str) -> list[str]:
    """The several values of a list's cell."""
    return [*filter(None, map(str.strip, cell.split(BAR)))]


def list_cell(values: Iterable[str]) -> str:
    return BAR.join(dict.fromkeys(part for value in values for part in values_in(value)))


def number_of(value: object, column: np.ndarray) -> float | None:
    """True and False are numbers only for a `column` that holds nothing but 1 and 0."""
    if isinstance(value, bool | np.bool_):
        return float(value) if np.isin(column[~np.isnan(column)], (0, 1)).all() else None
    if isinstance(value, Real) and not math.isnan(value):
        return float(value)
    return None


def seconds_of(dates: np.ndarray) -> np.ndarray:
    """Unix seconds, with NaN where a date is missing."""
    moments = dates.astype("datetime64[us]")
    return (moments - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def date_cells(seconds: np.ndarray) -> list[str]:
    """The reverse of `seconds_of`, to the second."""
    texts = np.datetime_as_string(np.floor(seconds).astype("datetime64[s]")).tolist()
    return [text.removesuffix("T00:00:00").removesuffix("NaT") for text in texts]


def period_of(value: object) -> tuple[float, float] | None:
    """The Unix seconds at which a year, month, day or second begins and ends, or None for what is no date."""
    text = value.isoformat() if isinstance(value, date) else str(value).strip()
    try:
        if _PERIOD.fullmatch(text):
            start = np.datetime64(text)
        else:
            moment = datetime.fromisoformat(text)
            in_utc = moment.astimezone(UTC) if moment.tzinfo else moment
            start = np.datetime64(in_utc.replace(tzinfo=None), "s")
    except (ValueError, OverflowError):
        return None
    first, last = seconds_of(np.array([start, start + 1])).tolist()
    return first, last
