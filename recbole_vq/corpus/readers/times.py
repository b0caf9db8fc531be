"""Dates and times in their usual spellings, as Unix seconds."""

import logging
import re
from contextlib import suppress
from datetime import UTC, datetime
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_vq.corpus.readers.numbers import distinct_cells, distinct_values, only_digits, parse_distinct, spread
from recbole_vq.corpus.readers.table import Table
from recbole_vq.errors import SettingsError

logger = logging.getLogger(__name__)

ROWS_PER_PARSE = 200_000  # pandas parses Python strings, which are too large to hold for a whole column.

NUMBER = r"[+-]?(\d+|\d{1,3}([,' ]\d{3})+|\d{1,3}(\.\d{3})+)([.,]\d+)?([eE][+-]?\d+)?"
_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_HOUR = r"(?:[01]\d|2[0-3])"
_CLOCK = rf"{_HOUR}[0-5]\d(?:[0-5]\d)?"
COMPACT_DATE = rf"{_YEAR}{_MONTH}{_DAY}(?:{_CLOCK}|\d{{9}})?"
COMPACT_HOUR = _YEAR + _MONTH + _DAY + _HOUR
COMPACT_YEAR_LAST = rf"(?:{_DAY}{_MONTH}|{_MONTH}{_DAY}){_YEAR}(?:{_CLOCK})?"
SIX_DIGIT_DATE = rf"(?:{_DAY}{_MONTH}|{_MONTH}{_DAY})\d\d|\d\d{_MONTH}{_DAY}"
PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
SHEET_EPOCH = 25569  # A spreadsheet's day number for 1970-01-01.
EARLIEST = 1e8  # 1973. A thousand times as many seconds is the year 5138, so Unix times show their unit.
ISO = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?"
ZONE = r" ?(Z|[+-]\d\d(:?\d\d)?)"
ZONED = rf".*:\d\d.*({ZONE}|UTC|GMT)"
YEAR_NOT_FIRST = r"\d{1,2}[/.-] ?\d{1,2}[/.-] ?(\d{4}|\d\d)(\b|T)"
CLOCK_PARTS = (
    r"^(?P<day>[^:]*[ ,T])(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d)(?:[.,](?P<fraction>\d{1,6})\d*)?)?(?P<rest>[^\d:.,].*)?$"
)

DATE_ORDERS = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y"), "ymd": ("%y %m %d",)}
CLEAR_DATES = ("%Y %m %d", "%Y%m%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%b %d %y")
CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I %p", " %I:%M %p", " %I:%M:%S %p", " %I:%M:%S.%f %p")
# Rewrites that leave one spelling of each format above: lower case, with spaces between the parts.
TIDYING = (
    (r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?", ""),
    (r"(\d)(st|nd|rd|th)\b", r"\1"),
    (r"(:\d\d),(\d)", r"\1.\2"),
    (r"(\d)t(\d)", r"\1 \2"),
    (r"(\d) ?([ap])\.?m\b\.?", r"\1 \2m"),
    ("[, \u00a0\u202f年月日]+|\\bat\\b|\\bof\\b", " "),
    (r"^ *([0-9a-z]+)[/. -]+([0-9a-z]+)[/. -]+(\d+)\.?", r"\1 \2 \3"),
    (r"\bsept\b", "sep"),
    (r" ?(utc|gmt|z)$", " +0000"),
    (r"(:\d\d|:\d\d\.\d+|[ap]m) ?(?:utc|gmt)?([+-]\d\d):?(\d\d)$", r"\1 \2\3"),
    (r" +", " "),
)


def parse_times(
    cells: pd.Series,
    table: Table,
    *,
    date_order: str | None = None,
    time_format: str | None = None,
    time_unit: str | None = None,
    times_are: str | None = None,
    decimal: str | None = None,
) -> pd.Series:
    """Read a column as Unix seconds, NaN where missing. A time with no zone is taken as UTC.

    The result's `attrs` hold the options that the column has settled, for a later file that may not. Among them,
    `times_are` is "dates" with no zone, "zoned" dates, "unix" or "positions".
    """
    places, distinct = distinct_values(cells)
    if distinct.empty:
        return pd.Series(np.nan, index=cells.index)
    if time_format:
        seconds = _by_given_format(distinct, time_format)
    elif not (only_digits(distinct) or _all_fit(distinct, NUMBER)):
        seconds = _from_dates(distinct, table, date_order)
    elif time_unit == "sheet":
        seconds = ((parse_distinct(distinct, table, decimal=decimal) - SHEET_EPOCH) * 86400).round(3)
        seconds.attrs = {}
    elif time_unit:
        seconds = parse_distinct(distinct, table, decimal=decimal) / PER_SECOND[time_unit]
        seconds.attrs = {"times_are": "unix"}
    elif times_are != "positions" and (dates := _with_separators(distinct, table, times_are)) is not None:
        seconds = _from_dates(dates, table, date_order)
    else:
        seconds = _from_numbers(parse_distinct(distinct, table, decimal=decimal), distinct, table)
    if seconds.isna().any():
        line = seconds.isna().idxmax()
        raise table.refuse(
            line,
            f"{distinct[line][:80]!r} in {cells.name!r} is not a time like the others. Correct or empty it, "
            "or give the column's spelling, such as --time_format='%d.%m.%Y %Hh%M'.",
        )
    if time_unit not in (None, "s") and (beyond := seconds > 1000 * EARLIEST).any():
        line = beyond.idxmax()
        raise table.refuse(line, f"{distinct[line]!r} in {cells.name!r} is too large for --time_unit={time_unit}.")
    times = spread(seconds, places)
    times.attrs = {"times_are": "zoned" if _all_fit(distinct, ZONED) else "dates", **seconds.attrs}
    if times_are and (times_are == "positions") != (times.attrs["times_are"] == "positions"):
        earlier = "small numbers that only give an order" if times_are == "positions" else "dates or Unix times"
        other = "" if times_are == "positions" else ", or pass --time_unit=sheet for a spreadsheet's day numbers"
        raise table.refuse(
            distinct.index[0],
            f"{distinct.iloc[0]!r} in {cells.name!r} cannot follow the earlier times, which were {earlier}. "
            f"Write these as those were{other}.",
        )
    return times


def _fits(texts: pd.Series, pattern: str) -> pd.Series:
    return texts.str.fullmatch(f"({pattern})").astype(bool)


def _all_fit(texts: pd.Series, pattern: str) -> bool:
    """Most columns show at once that they do not."""
    return bool(_fits(texts.head(100), pattern).all() and _fits(texts, pattern).all())


def _by_given_format(texts: pd.Series, time_format: str) -> pd.Series:
    try:
        seconds = _seconds(texts, time_format)
    except (ValueError, re.error) as error:
        raise SettingsError(f"--time_format={time_format} is not a strptime format: {error}") from error
    # Times that a DataFrame or a sheet has already read arrive as ISO 8601.
    return _from_iso(texts) if seconds.isna().all() else seconds


def _with_separators(digits: pd.Series, table: Table, times_are: str | None) -> pd.Series | None:
    """Dates that were written as digits alone, such as 20240315 or 150320241030. None for other numbers."""
    if not _fits(digits.head(100), r"\d+(\.0)?").all():
        return None
    digits = digits if only_digits(digits) else digits.str.removesuffix(".0")
    if not times_are and _all_fit(digits, COMPACT_HOUR):
        text = digits.iloc[0]
        raise table.refuse(
            digits.index[0],
            f"{text!r} in {digits.name!r} could be a date and an hour, or Unix seconds in "
            f"{datetime.fromtimestamp(int(text), UTC).year}. Pass --time_format=%Y%m%d%H or --time_unit=s.",
        )
    if _all_fit(digits, COMPACT_DATE):
        whole = digits.str.pad(17, side="right", fillchar="0")
        return whole.str.replace(r"(....)(..)(..)(..)(..)(..)(...)", r"\1-\2-\3 \4:\5:\6.\7", regex=True)
    # A year and its month or week, such as 201045, already sorts as it should.
    if _all_fit(digits, SIX_DIGIT_DATE) and not _all_fit(digits, rf"{_YEAR}\d\d"):
        return digits.str.replace(r"(..)(..)(..)", r"\1/\2/\3", regex=True)
    if (digits.str.len() == 7).any():  # A spreadsheet drops the leading zero.
        digits = digits.str.replace(r"^(\d{7})$", r"0\1", regex=True)
    if _all_fit(digits, COMPACT_YEAR_LAST):
        whole = digits.str.pad(14, side="right", fillchar="0")
        return whole.str.replace(r"(..)(..)(....)(..)(..)(..)", r"\1/\2/\3 \4:\5:\6", regex=True)
    return None


def _from_numbers(numbers: pd.Series, texts: pd.Series, table: Table) -> pd.Series:
    middle = numbers.quantile(0.5, interpolation="lower")
    unit = next((unit for unit in reversed(PER_SECOND) if middle > EARLIEST * PER_SECOND[unit]), None)
    if unit is None:
        logger.warning(
            f"{texts.name!r} holds small numbers, such as positions or a spreadsheet's day numbers. "
            "They are written as they are: they give the order of events, but not their dates. "
            "For day numbers, pass --time_unit=sheet."
        )
        numbers.attrs = {"times_are": "positions"}
        return numbers
    large = numbers[numbers > EARLIEST]
    if large.max() > 100 * large.min():
        low, high = large.idxmin(), large.idxmax()
        raise table.refuse(
            max(low, high),
            f"{texts[low]!r} and {texts[high]!r} in {texts.name!r} look like Unix times in different units, such as "
            "seconds and milliseconds. Write them in one unit, or pass --time_unit if they are.",
        )
    if unit != "s":
        logger.info(f"The times are taken as Unix times in {unit}, and written as seconds.")
    seconds = numbers / PER_SECOND[unit]
    seconds.attrs = {"times_are": "unix"}
    return seconds


def _from_iso(texts: pd.Series) -> pd.Series:
    seconds = pd.Series(np.nan, index=texts.index)
    # Apart, because pandas gives a time with no zone the zone of the one before it.
    for pattern in (ISO, ISO + ZONE):
        fitting = _fits(texts, pattern)
        seconds[fitting] = _seconds(texts[fitting], "ISO8601").to_numpy()
    return seconds


def _from_dates(texts: pd.Series, table: Table, date_order: str | None) -> pd.Series:
    seconds = _from_iso(texts)
    if (unread := seconds.isna()).any():
        spelled = _spelled(texts[unread], table, date_order)
        seconds[unread] = spelled.to_numpy()
        seconds.attrs = spelled.attrs
    return seconds


def _spelled(texts: pd.Series, table: Table, date_order: str | None) -> pd.Series:
    """Read dates that are not ISO 8601. The whole column decides whether the day or the month comes first."""
    every_day, microseconds = _without_clocks(texts)
    places, days = distinct_cells(every_day)
    tidy = days.str.lower()
    for pattern, replacement in TIDYING:
        tidy = tidy.str.replace(pattern, replacement, regex=True)
    tidy = tidy.str.strip()
    unclear = days.str.match(YEAR_NOT_FIRST).astype(bool)
    readings = {order: _by_formats(tidy[unclear], DATE_ORDERS[order]) for order in DATE_ORDERS}
    order = date_order or max(readings, key=lambda order: readings[order].count())
    if not date_order and readings[order].notna().all():
        for rival, reading in readings.items():
            if reading.notna().all() and (differs := reading != readings[order]).any():
                line = differs.idxmax()
                raise table.refuse(
                    line,
                    f"{texts[line]!r} in {texts.name!r} can be read in two ways, and no other row settles it. "
                    f"Pass --date_order={order} or --date_order={rival} (d is the day, m the month, y the year).",
                )
    starts = readings[order].reindex(days.index).fillna(_by_formats(tidy[~unclear], CLEAR_DATES))
    seconds = ((spread(starts, places) * 1e6).round() + microseconds) / 1e6
    if sum(reading.notna().all() for reading in readings.values()) == 1:
        seconds.attrs = {"date_order": order}
    return seconds


def _without_clocks(texts: pd.Series) -> tuple[pd.Series, np.ndarray]:
    """The texts with their clocks set back, and the microseconds taken off. Few are then distinct, and need parsing."""
    column = pa.array(texts).cast(pa.string())
    parts = pc.extract_regex(column, CLOCK_PARTS)
    day, hour, minute, second, fraction, rest = (pc.struct_field(parts, place) for place in range(6))
    counts = (hour, minute, pc.utf8_lpad(second, 1, "0"), pc.utf8_rpad(fraction, 6, "0"))
    hours, minutes, seconds, microseconds = (np.asarray(count.cast(pa.int64()).fill_null(0)) for count in counts)
    # A half of the day begins at 12. An hour that no half has stays, to be refused.
    in_halves = np.asarray(pc.match_substring_regex(rest, r"(?i)[ap]\.?m").fill_null(False))
    first_hours = np.where(in_halves, np.where((hours >= 1) & (hours <= 12), 12, hours), 0)
    hours = np.where(in_halves, hours % 12, hours)
    stem = pc.binary_join_element_wise(day, pa.array(first_hours).cast(pa.string()), ":00", rest, "")
    stems = pd.Series(pd.arrays.ArrowStringArray(pc.coalesce(stem, column)), index=texts.index)
    return stems, ((hours * 60 + minutes) * 60 + seconds) * 1_000_000 + microseconds


def _by_formats(texts: pd.Series, dates: tuple[str, ...]) -> pd.Series:
    """Apply the format of the first unread text to all that are unread, until none is left or none fits."""
    formats = ["".join(parts) for parts in product(dates, CLOCKS, ("", " %z"))]
    seconds = pd.Series(np.nan, index=texts.index)
    while len(unread := texts[seconds.isna()]) and (found := _format_of(unread.iloc[0], formats)):
        formats.remove(found)
        seconds.loc[unread.index] = _seconds(unread, found)
    return seconds


def _format_of(text: str, formats: list[str]) -> str | None:
    for candidate in formats:
        with suppress(ValueError):
            datetime.strptime(text, candidate)
            return candidate
    return None


def _seconds(texts: pd.Series, spelling: str) -> pd.Series:
    # pandas reads the words "now" and "today" under any format, so only texts with a digit reach it.
    texts = texts.where(texts.str.contains(r"\d"), "")
    seconds = np.empty(len(texts))
    for start in range(0, len(texts), ROWS_PER_PARSE):
        part = slice(start, start + ROWS_PER_PARSE)
        times = pd.to_datetime(texts.iloc[part], format=spelling, utc=True, errors="coerce", cache=False)
        seconds[part] = (times.dt.as_unit("us").astype("int64") / 1e6).where(times.notna())
    return pd.Series(seconds, index=texts.index)
