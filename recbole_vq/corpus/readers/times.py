"""Times as Unix seconds. Arrow reads ISO 8601 and pandas the calendar; this decides what a column's spelling is."""

import logging
import re
import time
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_vq.corpus.readers.coded import Coder
from recbole_vq.corpus.readers.numbers import Cells, fits, numbers_in
from recbole_vq.corpus.readers.table import Table
from recbole_vq.errors import SettingsError

logger = logging.getLogger(__name__)

DAY = 86400
PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
SHEET_EPOCH = 25569  # A spreadsheet's day number for 1970-01-01.
EARLIEST = 1e8  # 1973. A thousand times as many seconds is the year 5138, so Unix times show their unit.

DATE_ORDERS = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y"), "ymd": ("%y %m %d",)}
_CLEAR_DATES = ("%Y %m %d", "%Y%m%d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y")
_FILLERS = re.compile("st|nd|rd|th|of|at|t|z|utc|gmt|mon|tue|wed|thu|fri|sat|sun|年|月|日")
_NUMBER = r"[+-]?(\d+|\d{1,3}([,' ]\d{3})+|\d{1,3}(\.\d{3})+)([.,]\d+)?([eE][+-]?\d+)?"
_WITH_CLOCK = (
    r"(?i)^(?P<day>[^:]*[ ,T日])(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d)(?:[.,](?P<fraction>\d{1,6})\d*)?)? *(?:(?P<half>[ap])\.?m\.?)?"
    r" *(?:UTC|GMT|Z)? *(?:(?P<sign>[+-])(?P<zone_hour>[01]\d):?(?P<zone_minute>[0-5]\d)?)?$"
)
_YEAR = r"(?:19|20)\d\d"
_MONTH = r"(?:0[1-9]|1[0-2])"
_DAY = r"(?:0[1-9]|[12]\d|3[01])"
_HOUR = r"(?:[01]\d|2[0-3])"
_CLOCK = rf"(?:{_HOUR}[0-5]\d(?:[0-5]\d(?:\d\d\d)?)?)?"
_DAY_AND_MONTH = f"(?:{_DAY}{_MONTH}|{_MONTH}{_DAY})"
_DIGIT_DATES = {
    _YEAR + _MONTH + _DAY + _CLOCK: "(....)(..)(..)",
    rf"{_DAY_AND_MONTH}\d\d|\d\d{_MONTH}{_DAY}": "(..)(..)(..)..",
    _DAY_AND_MONTH + _YEAR + _CLOCK: "(..)(..)(....)",
}
"""Dates that are written as digits alone, such as 20240315 or 150320241030, and where their three parts are."""

Reading = tuple[np.ndarray, dict[str, str]]
"""Seconds, and the options that they have settled."""


def parse_times(
    column: pd.Series,
    table: Table,
    *,
    rows: np.ndarray | None = None,
    date_order: str | None = None,
    time_format: str | None = None,
    time_unit: str | None = None,
    times_are: str | None = None,
    decimal: str | None = None,
    later: bool = False,
) -> pd.Series:
    """Read a column as Unix seconds, NaN where missing. A time with no zone is taken as UTC.

    The result's `attrs` hold the options that the column has settled, for a `later` file that may not. Among them,
    `times_are` is "dates" with no zone, "zoned" dates, "unix" or "positions".
    """
    cells = Cells(column, table, rows)
    if not cells.filled.any():
        return pd.Series(np.nan, index=column.index)
    if time_format:
        seconds, settled = _by_format(cells, time_format)
    elif cells.share(_NUMBER) <= 0.5:
        seconds, settled = from_dates(cells, date_order)
    elif not time_unit and times_are != "positions" and (layout := _digit_layout(cells, times_are)):
        seconds, settled = _from_spelled(cells, date_order, layout)
    else:
        numbers = numbers_in(cells, decimal)[0]
        if not (time_unit or later) and _are_sheet_days(numbers, str(column.name)):
            time_unit = "sheet"
        seconds, settled = _from_numbers(cells, numbers, time_unit)
    if (unread := cells.unread(seconds)).any():
        cure = "Correct or empty it, or give the column's spelling, such as --time_format='%d.%m.%Y %Hh%M'."
        raise cells.refuse(unread, f"is not a time like the others. {cure}")
    if "times_are" not in settled:
        settled["times_are"] = "zoned" if cells.all_fit(r".*:\d\d.*(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)") else "dates"
    if times_are and (times_are == "positions") != (settled["times_are"] == "positions"):
        earlier = "small numbers that only give an order" if times_are == "positions" else "dates or Unix times"
        other = "" if times_are == "positions" else ", or pass --time_unit=sheet for a spreadsheet's day numbers"
        problem = f"cannot follow the earlier times, which were {earlier}. Write these as those were{other}."
        raise cells.refuse(cells.filled, problem)
    return cells.series(seconds, settled)


def _are_sheet_days(numbers: np.ndarray, name: str) -> bool:
    """Days from 1990 until today, with times of day or under a date's name. A count of events starts lower."""
    if np.nanmin(numbers) < SHEET_EPOCH + 20 * 365 or np.nanmax(numbers) > SHEET_EPOCH + time.time() / DAY + 1:
        return False
    return "date" in name.lower() or bool((numbers % 1 > 0).any())


def _from_numbers(cells: Cells, numbers: np.ndarray, unit: str | None) -> Reading:
    settled = {"times_are": "dates", "time_unit": "sheet"} if unit == "sheet" else {"times_are": "unix"}
    if unit:
        seconds = ((numbers - SHEET_EPOCH) * DAY).round(3) if unit == "sheet" else numbers / PER_SECOND[unit]
        if unit != "s" and (beyond := seconds > 1000 * EARLIEST).any():
            raise cells.refuse(beyond, f"is too large for --time_unit={unit}.")
        return seconds, settled
    middle = typical(numbers, cells.filled)
    unit = next((unit for unit in reversed(PER_SECOND) if middle > EARLIEST * PER_SECOND[unit]), None)
    if unit is None:
        logger.warning(
            f"{cells.column.name!r} holds small numbers, such as positions or a spreadsheet's day numbers. "
            "They are written as they are: they give the order of events, but not their dates. "
            "For day numbers, pass --time_unit=sheet."
        )
        return numbers, {"times_are": "positions"}
    if (others := (numbers > 100 * middle) | ((numbers > EARLIEST) & (numbers < middle / 100))).any():
        cure = "Write them in one unit, or pass --time_unit if they are."
        raise cells.refuse(others, f"and {middle:.0f} look like Unix times in different units. {cure}")
    if unit != "s":
        logger.info(f"The times are taken as Unix times in {unit}, and written as seconds.")
        numbers /= PER_SECOND[unit]
    return numbers, settled


def typical(values: np.ndarray, rows: np.ndarray) -> float:
    """The lower median of the `rows` of bool."""
    return float(np.quantile(values[rows], 0.5, method="lower", overwrite_input=True))


def _by_format(cells: Cells, time_format: str) -> Reading:
    def convert(texts: pa.Array) -> np.ndarray:
        coded = texts.dictionary_encode()
        return _seconds(coded.dictionary.to_pandas(), time_format).to_numpy()[coded.indices]

    try:
        seconds = cells.map(convert)
    except (ValueError, re.error) as error:
        raise SettingsError(f"--time_format={time_format} is not a strptime format: {error}") from error
    # Times that a DataFrame or a sheet has already read arrive as ISO 8601.
    if np.isnan(seconds).all() and cells.share(r"\d{4}-.*"):
        return from_dates(cells, None)
    return seconds, {}


def from_dates(cells: Cells, date_order: str | None) -> Reading:
    def from_iso(texts: pa.Array, zone: str | None) -> np.ndarray:
        return texts.cast(pa.timestamp("us", zone)).cast(pa.int64()).to_numpy() / 1e6

    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            from_iso(cells.sample, zone)
            return cells.map(partial(from_iso, zone=zone)), {}
    return _from_spelled(cells, date_order)


def _digit_layout(cells: Cells, times_are: str | None) -> str | None:
    """The key in `_DIGIT_DATES` that nearly all cells fit."""
    if not times_are and cells.all_fit(_YEAR + _MONTH + _DAY + _HOUR):
        year = pd.Timestamp(int(cells.sample[0].as_py()), unit="s").year
        cure = "Pass --time_format=%Y%m%d%H or --time_unit=s."
        raise cells.refuse(cells.filled, f"could be a date and an hour, or Unix seconds in {year}. {cure}")
    if cells.share(rf"{_YEAR}\d\d") == 1:  # A year and its month or week, such as 201045, already sorts as it should.
        return None
    for layout in _DIGIT_DATES:
        if _separated(cells.sample, layout).null_count < len(cells.sample) / 10:
            return layout
    return None


def _separated(digits: pa.Array, layout: str) -> pa.Array:
    """With marks between the parts, or null. A spreadsheet may have dropped a leading zero, or added .0."""
    digits = pc.replace_substring_regex(pc.replace_substring_regex(digits, r"\.0$", ""), r"^\d{7}$", r"0\0")
    padded = pc.utf8_rpad(pc.if_else(fits(digits, layout), digits, None), 17, "0")
    return pc.replace_substring_regex(padded, f"^{_DIGIT_DATES[layout]}(..)(..)(..)", r"\1/\2/\3 \4:\5:\6.")


def _from_spelled(cells: Cells, date_order: str | None, layout: str | None = None) -> Reading:
    """Clocks are taken off first. Few texts are then distinct, and need the calendar."""
    coder = Coder()

    def clock(texts: pa.Array) -> np.ndarray:
        coded = texts.dictionary_encode()
        days, microseconds = _split_clocks(_separated(coded.dictionary, layout) if layout else coded.dictionary)
        coder.append(days.fill_null("").take(coded.indices).cast(pa.large_string()))
        return microseconds[coded.indices]

    microseconds = cells.map(clock)
    days = coder.column()
    codes = np.full(len(microseconds), -1, dtype=np.int32)
    codes[cells.filled] = days.codes
    starts, settled = _day_starts(pd.Series([*map(_date_words, days.categories)]), codes, cells, date_order)
    microseconds += (starts.to_numpy() * 1e6)[codes]
    microseconds /= 1e6
    return microseconds, settled


def _split_clocks(texts: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The days, and the microseconds from their midnight in UTC."""
    texts = pc.replace_substring_regex(texts, r"(?i)( \d\d?)( ?[ap]\.?m\b)", r"\1:00\2")
    parts = pc.extract_regex(texts, _WITH_CLOCK)

    def number(name: str, digits: int = 1) -> np.ndarray:
        return pc.utf8_rpad(pc.struct_field(parts, name), digits, "0").cast(pa.int64()).fill_null(0).to_numpy()

    def has(name: str, *marks: str) -> np.ndarray:
        return np.asarray(pc.is_in(pc.struct_field(parts, name), pa.array(marks)))

    hours = np.where(has("half", "p", "P"), number("hour") % 12 + 12, number("hour"))
    hours = np.where(has("half", "a", "A"), np.where(hours > 12, np.nan, hours % 12), hours)
    offsets = np.where(has("sign", "-"), -1, 1) * (number("zone_hour") * 60 + number("zone_minute"))
    seconds = (hours * 60 + number("minute") - offsets) * 60 + number("second")
    return pc.coalesce(pc.struct_field(parts, "day"), texts), seconds * 1e6 + number("fraction", 6)


def _date_words(day: str) -> str:
    """Turns "Wed, 1st of September 2010" into "1 sep 2010"."""
    if ":" in day:
        return ""
    words = (word if word.isdecimal() else word[:3] for word in re.findall(r"\d+|[^\W\d]+", day.lower()))
    return " ".join(word for word in words if not _FILLERS.fullmatch(word))


def _day_starts(
    days: pd.Series, codes: np.ndarray, cells: Cells, order: str | None
) -> tuple[pd.Series, dict[str, str]]:
    """The whole column decides whether the day or the month comes first. `codes` give each row's place in `days`."""
    unclear = days.str.fullmatch(r"\d\d? \d\d? (\d\d|\d{4})")
    starts = _seconds(days.mask(unclear, ""), *_CLEAR_DATES)
    if not unclear.any():
        return starts, {}

    def rows_of(marked: pd.Series) -> np.ndarray:
        return cells.filled & marked.reindex(days.index, fill_value=False).to_numpy()[codes]

    readings = {name: _seconds(days[unclear], *formats) for name, formats in DATE_ORDERS.items()}
    possible = [name for name, reading in readings.items() if reading.notna().all()]
    if not order:
        order = max(readings, key=lambda name: readings[name].count())
        for rival in possible:
            if (differs := readings[rival] != readings[order]).any():
                cure = f"Pass --date_order={order} or --date_order={rival} (d is the day, m the month, y the year)."
                raise cells.refuse(rows_of(differs), f"can be read in two ways, and no other row settles it. {cure}")
    year_first = days.str.fullmatch(r"\d{4} \d\d \d\d")
    if _half_swapped(days[year_first], readings[order]):
        raise cells.refuse(
            rows_of(unclear),
            "is text, while the days up to the 12th are dates. A spreadsheet that expects the other order leaves a "
            "column so, with day and month swapped in the dates. Use the original file, or import the column as text.",
        )
    return starts.fillna(readings[order]), {"date_order": order} if possible == [order] else {}


def _half_swapped(dates: pd.Series, texts: pd.Series) -> bool:
    """Whether all `dates` could be swapped and none of the `texts`, and swapping would not scatter the log."""
    own = _seconds(dates, "%Y %m %d")
    swapped = _seconds(dates, "%Y %d %m")
    if own.equals(swapped) or swapped.hasnans or not (pd.to_datetime(texts, unit="s").dt.day > 12).all():
        return False
    return bool(np.ptp([*swapped, *texts]) <= 2 * np.ptp([*own, *texts]))


def _seconds(texts: pd.Series, *formats: str) -> pd.Series:
    """By the first of the strptime `formats` that each text fits, else NaN."""
    seconds = pd.Series(np.nan, index=texts.index)
    texts = texts[~texts.isin(["now", "today"])]  # pandas reads these words under any format.
    for spelling in formats:
        times = pd.to_datetime(texts, format=spelling, utc=True, errors="coerce", cache=False)
        seconds[times.index] = (times.dt.as_unit("us").astype("int64") / 1e6).where(times.notna())
        texts = texts[times.isna()]
    return seconds
