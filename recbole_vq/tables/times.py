"""Dates and times in their usual spellings, as Unix seconds."""

import logging
from contextlib import suppress
from datetime import datetime
from itertools import product

import numpy as np
import pandas as pd

from recbole_vq.errors import SettingsError
from recbole_vq.tables.numbers import MISSING, parse_numbers, spread
from recbole_vq.tables.table import Table

logger = logging.getLogger(__name__)

ROWS_PER_PARSE = 200_000  # pandas parses Python strings, which are too large to hold for a whole column.

NUMBER = r"[+-]?(\d+|\d{1,3}([,' ]\d{3})+|\d{1,3}(\.\d{3})+)([.,]\d+)?([eE][+-]?\d+)?"
COMPACT_DATE = r"(19|20)\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])(\d{6})?"
ISO = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?"
ZONE = r" ?(Z|[+-]\d\d(:?\d\d)?)"
YEAR_NOT_FIRST = r"\d{1,2}[/.-] ?\d{1,2}[/.-] ?(\d{4}|\d\d)\b"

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
    cells: pd.Series, table: Table, *, date_order: str | None = None, time_format: str | None = None
) -> pd.Series:
    """Read a column as Unix seconds, NaN where missing. A time with no zone is taken as UTC."""
    cells = cells.mask(cells.str.lower().isin(MISSING))
    distinct = cells.dropna().drop_duplicates()
    if time_format:
        try:
            seconds = _seconds(distinct, time_format)
        except ValueError as error:
            raise SettingsError(f"--time_format={time_format} is not a strptime format: {error}") from error
    elif _fits(distinct, COMPACT_DATE).all():
        seconds = _seconds(distinct.str.pad(14, side="right", fillchar="0"), "%Y%m%d%H%M%S")
    elif _fits(distinct, NUMBER).all():
        return _in_seconds(parse_numbers(cells, table).rename(cells.name))
    else:
        # Apart, because pandas gives a time with no zone the zone of the one before it.
        kinds = [distinct[_fits(distinct, pattern)] for pattern in (ISO, ISO + ZONE)]
        seconds = pd.Series(np.nan, index=distinct.index)
        for texts in kinds:
            seconds.loc[texts.index] = _seconds(texts, "ISO8601")
        if len(rest := distinct[seconds.isna()]):
            seconds.loc[rest.index] = _spelled(rest, table, date_order)
    if seconds.isna().any():
        line = seconds.isna().idxmax()
        raise table.refuse(
            line,
            f"{distinct[line][:80]!r} in {cells.name!r} is not a time like the others. Correct or empty it, "
            "or give the column's spelling, such as --time_format='%d.%m.%Y %Hh%M'.",
        )
    return spread(seconds, cells)


def _fits(texts: pd.Series, pattern: str) -> pd.Series:
    return texts.str.fullmatch(f"({pattern})").astype(bool)


def _in_seconds(numbers: pd.Series) -> pd.Series:
    # 10^11 seconds is the year 5138, and as many milliseconds is 1973.
    for unit, per_second in (("nanoseconds", 1e9), ("microseconds", 1e6), ("milliseconds", 1e3)):
        if numbers.median() > 1e8 * per_second:
            logger.info(f"The times are taken as Unix {unit}, and written as seconds.")
            return numbers / per_second
    if numbers.median() < 1e8:
        logger.warning(
            f"{numbers.name!r} holds small numbers, such as positions or a spreadsheet's day numbers. "
            "They are written as they are: they give the order of events, but not their dates."
        )
    return numbers


def _spelled(texts: pd.Series, table: Table, date_order: str | None) -> pd.Series:
    """Read dates that are not ISO 8601. The whole column decides whether the day or the month comes first."""
    tidy = texts.str.lower()
    for pattern, replacement in TIDYING:
        tidy = tidy.str.replace(pattern, replacement, regex=True)
    tidy = tidy.str.strip()
    unclear = texts.str.match(YEAR_NOT_FIRST).astype(bool)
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
    return readings[order].reindex(texts.index).fillna(_by_formats(tidy[~unclear], CLEAR_DATES))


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
