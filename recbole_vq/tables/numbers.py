"""Numbers as spreadsheets spell them."""

import numpy as np
import pandas as pd

from recbole_vq.tables.table import Table

MISSING = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n", "-")


def parse_numbers(cells: pd.Series, table: Table, *, decimal: str | None = None) -> pd.Series:
    """Read a column as floats, NaN where missing. Without `decimal`, the column must show which mark it uses."""
    cells = cells.mask(cells.str.lower().isin(MISSING))
    distinct = cells.dropna().drop_duplicates()
    bare = distinct.str.replace("[$€£¥%'’ \u00a0\u202f]", "", regex=True).str.replace("\u2212", "-")
    bare = bare.str.replace(r"^\((.*)\)$|^(.*)-$", r"-\1\2", regex=True)  # Accountants' negatives: (5) and 5-.
    readings = [_read(bare, mark) for mark in decimal or ".,"]
    whole = [reading for reading in readings if reading.notna().all()]
    if not whole:
        line = max(readings, key=pd.Series.count).isna().idxmax()
        raise table.refuse(
            line, f"{distinct[line][:80]!r} in {cells.name!r} is not a number like the others. Correct or empty it."
        )
    if (differs := whole[0] != whole[-1]).any():
        line = differs.idxmax()
        raise table.refuse(
            line,
            f"{distinct[line]!r} in {cells.name!r} could be {whole[0][line]:g} or {whole[-1][line]:g}. "
            "Pass --decimal=. or --decimal=, to say which mark is the decimal point.",
        )
    return spread(whole[0], cells)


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
