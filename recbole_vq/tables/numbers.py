"""Numbers as spreadsheets spell them."""

import numpy as np
import pandas as pd

from recbole_vq.tables.table import Table

MISSING = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n", "-")


def parse_numbers(cells: pd.Series, table: Table, *, decimal: str | None = None) -> pd.Series:
    """Read a column as floats, NaN where missing. `decimal` is the mark, where the column does not show which it uses.

    Where it does show, the result's `attrs["decimal"]` holds it.
    """
    cells = cells.mask(cells.str.lower().isin(MISSING))
    distinct = cells.dropna().drop_duplicates()
    readings = _readings(distinct)
    whole = {mark: reading for mark, reading in readings.items() if reading.notna().all()}
    if not whole:
        line = max(readings.values(), key=pd.Series.count).isna().idxmax()
        raise table.refuse(
            line, f"{distinct[line][:80]!r} in {cells.name!r} is not a number like the others. Correct or empty it."
        )
    typed = cells.name in table.typed
    mark = "." if typed else decimal
    if len(whole) > 1 and not mark and (differs := whole["."] != whole[","]).any():
        line = differs.idxmax()
        raise table.refuse(
            line,
            f"{distinct[line]!r} in {cells.name!r} could be {whole['.'][line]:g} or {whole[','][line]:g}. "
            "Pass --decimal=. or --decimal=, to say which mark is the decimal point.",
        )
    mark = mark if mark in whole else next(iter(whole))
    values = spread(whole[mark], cells)
    if np.isinf(values).any():
        raise table.refuse(np.isinf(values).idxmax(), f"the number in {cells.name!r} is too large. Correct it.")
    if len(whole) == 1 and not typed:
        values.attrs["decimal"] = mark
    return values


def holds_numbers(cells: pd.Series) -> bool:
    """Whether a column holds quantities. Codes such as 007, and those too long for a float, are text."""
    distinct = cells[~cells.str.lower().isin(MISSING)].drop_duplicates()
    if distinct.empty or distinct.str.fullmatch(r"0\d+|\d{16,}").any():
        return False
    return any(reading.notna().all() for reading in _readings(distinct).values())


def _readings(texts: pd.Series) -> dict[str, pd.Series]:
    bare = texts.str.replace("[$€£¥%'’ \u00a0\u202f]", "", regex=True).str.replace("\u2212", "-")
    bare = bare.str.replace(r"^\((.*)\)$|^(.*)-$", r"-\1\2", regex=True)  # Accountants' negatives: (5) and 5-.
    return {mark: _read(bare, mark) for mark in ".,"}


def spread(values: pd.Series, cells: pd.Series) -> pd.Series:
    """Give each of `cells` its entry in `values`, which has one per distinct cell in order of first appearance."""
    codes = pd.factorize(cells)[0]  # -1 where missing, which picks the NaN at the end.
    return pd.Series(np.append(values.to_numpy(dtype=float), np.nan)[codes], index=cells.index)


def _read(texts: pd.Series, decimal: str) -> pd.Series:
    group = "," if decimal == "." else "."
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group}]\d{{2,3}})*[{group}]\d{{3}})"
    fits = texts.str.fullmatch(rf"[+-]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?")
    plain = texts[fits].str.replace(group, "").str.replace(decimal, ".")
    return plain.astype("float64[pyarrow]").astype(float).reindex(texts.index)
