"""Holding later rows to the `val_interval` that training's rows had to pass."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from recbole_vq.corpus.readers.logs import Log, read_log
from recbole_vq.corpus.readers.table import Table
from recbole_vq.errors import DataError


def read_within(table: Table, options: Mapping[str, Any], intervals: Mapping[str, Any]) -> Log:
    """The log of those rows whose fields are within `intervals`, as RecBole spells them."""
    on_columns = {field: values for field, values in intervals.items() if table.present([field])}
    if on_columns:
        rows = table.read(table.columns)
        kept = np.ones(len(rows), dtype=bool)
        for field, values in on_columns.items():
            cells = rows[table.find(field, "val_interval")]
            kept &= _passes(cells if isinstance(values, list) else _numbers(cells, table), values)
        log = read_log(rows[kept], options)
        log.report.dropped["outside training's val_interval"] = int(np.count_nonzero(~kept))
    else:
        log = read_log(table, options)

    # Prepared data has its own names for the columns of times, kinds and weights.
    for field in intervals.keys() - on_columns.keys():
        if field not in log.events:
            raise DataError(
                f"{table.name} has no column {field!r}, and this model holds only rows with {field} in "
                f"{intervals[field]}. Add that column."
            )
        log = replace(log, events=log.events[_passes(log.events[field], intervals[field])])
    return log


def _numbers(cells: pd.Series, table: Table) -> pd.Series:
    texts = cells.astype(str)
    numbers = pd.to_numeric(texts, errors="coerce")
    if (unread := numbers.isna() & (texts != "")).any():
        line = unread.idxmax()
        raise table.refuse(line, f"{texts[line]!r:.60} in {cells.name!r} is no number. Write it as in 4 or 4.5.")
    return numbers


def _passes(cells: pd.Series, values: Any) -> np.ndarray:
    """`values` is a list of tokens, or intervals such as "(0,1];[4,inf)"."""
    if isinstance(values, list):
        return cells.astype(str).isin([*map(str, values)]).to_numpy()
    numbers = cells.to_numpy(dtype=np.float64, na_value=np.nan)
    within = np.zeros(len(numbers), dtype=bool)
    for interval in map(str.strip, str(values).split(";")):
        low, high = map(float, interval[1:-1].split(","))
        above = numbers >= low if interval[0] == "[" else numbers > low
        below = numbers <= high if interval[-1] == "]" else numbers < high
        within |= above & below
    return within
