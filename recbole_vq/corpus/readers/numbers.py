"""Numbers as spreadsheets spell them."""

import logging

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_vq.corpus.readers.table import Table

logger = logging.getLogger(__name__)

MISSING = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n", "-")


def parse_numbers(cells: pd.Series, table: Table, *, decimal: str | None = None) -> pd.Series:
    """Read a column as floats, NaN where missing. `decimal` is the mark, where the column does not show which it uses.

    Where it does show, the result's `attrs["decimal"]` holds it.
    """
    places, distinct = distinct_values(cells)
    values = parse_distinct(distinct, table, decimal=decimal)
    everywhere = spread(values, places)
    everywhere.attrs = values.attrs
    return everywhere


def parse_distinct(distinct: pd.Series, table: Table, *, decimal: str | None = None) -> pd.Series:
    """`parse_numbers` for the second of `distinct_values`."""
    readings, name = _readings(distinct), distinct.name
    whole = {mark: reading for mark, reading in readings.items() if reading.notna().all()}
    if not whole:
        line = max(readings.values(), key=pd.Series.count).isna().idxmax()
        raise table.refuse(
            line, f"{distinct[line][:80]!r} in {name!r} is not a number like the others. Correct or empty it."
        )
    typed = name in table.typed
    mark = "." if typed else decimal
    if len(whole) > 1 and not mark and (differs := whole["."] != whole[","]).any():
        line = differs.idxmax()
        raise table.refuse(
            line,
            f"{distinct[line]!r} in {name!r} could be {whole['.'][line]:g} or {whole[','][line]:g}. "
            "Pass --decimal=. or --decimal=, to say which mark is the decimal point.",
        )
    mark = mark if mark in whole else next(iter(whole))
    values = whole[mark]
    if (huge := values.abs() > np.finfo(np.float32).max).any():
        raise table.refuse(huge.idxmax(), f"the number in {name!r} is too large. Correct it.")
    if len(whole) == 1 and not typed:
        values.attrs["decimal"] = mark
    return values


def holds_numbers(cells: pd.Series, table: Table) -> bool:
    """Whether a column holds quantities. Codes such as 007, and those too long for a float, are text."""
    distinct = distinct_values(cells)[1]
    if distinct.empty or distinct.str.fullmatch(r"0\d+|\d{16,}").any():
        return False
    unread = max(_readings(distinct).values(), key=pd.Series.count).isna()
    if 0 < unread.mean() <= 0.5:
        line = unread.idxmax()
        logger.warning(
            f"{table.name}, {table.unit} {line}: {distinct[line][:80]!r} is not a number, so {cells.name!r} is kept as "
            "text and cannot be filtered by a range. If it holds quantities, correct or empty such cells."
        )
    return not unread.any()


def distinct_values(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    """As `distinct_cells`, without the missing ones, and with full-width digits as plain ones."""
    places, texts = distinct_cells(cells)
    if only_digits(texts):
        return places, texts
    distinct = texts.mask(texts.str.lower().isin(MISSING))
    if wide := distinct.str.contains("[\uff01-\uff5e]").any():
        distinct = distinct.str.normalize("NFKC")
    if wide or distinct.hasnans:
        merged, distinct = distinct_cells(distinct)
        places[:] = np.append(merged, -1)[places]
    return places, distinct


def distinct_cells(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Each cell's place among the distinct texts, -1 for a null; and the first cell with each."""
    places = pd.factorize(cells)[0]
    is_first = np.diff(np.maximum.accumulate(places), prepend=-1) > 0
    return pd.Series(places, index=cells.index, name=cells.name), cells[is_first]


def only_digits(texts: pd.Series) -> bool:
    """Unix times and counts are spared the patterns that other spellings need."""
    return bool(pc.all(pc.ascii_is_decimal(pa.array(texts)), skip_nulls=False).as_py())


def _readings(texts: pd.Series) -> dict[str, pd.Series]:
    if only_digits(texts):
        return dict.fromkeys(".,", texts.astype("float64[pyarrow]").astype(float))
    bare = texts.str.replace("[$€£¥%'’ \u00a0\u202f]", "", regex=True).str.replace("\u2212", "-")
    bare = bare.str.replace(r"^\((.*)\)$|^(.*)-$", r"-\1\2", regex=True)  # Accountants' negatives: (5) and 5-.
    return {mark: _read(bare, mark) for mark in ".,"}


def spread(values: pd.Series, places: pd.Series) -> pd.Series:
    """Give each cell the value of its text, by the `places` from `distinct_cells`. -1 picks the NaN at the end."""
    return pd.Series(np.append(values.to_numpy(dtype=float), np.nan)[places], index=places.index)


def _read(texts: pd.Series, decimal: str) -> pd.Series:
    group = "," if decimal == "." else "."
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group}]\d{{2,3}})*[{group}]\d{{3}})"
    fits = texts.str.fullmatch(rf"[+-]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?")
    plain = texts[fits].str.replace(group, "").str.replace(decimal, ".")
    return plain.astype("float64[pyarrow]").astype(float).reindex(texts.index)
