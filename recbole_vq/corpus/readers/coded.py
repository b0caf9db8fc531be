"""Columns of ids as categories: a number for each row, and each text once."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

ROWS_PER_GROUP = 2_000_000


class Coder:
    """Numbers texts in the order in which they first come, holding few of them at a time."""

    def __init__(self) -> None:
        self._distinct = pa.array([], pa.large_string())
        self._waiting: list[pa.Array] = []
        self._codes = [np.zeros(0, dtype=np.int32)]

    def append(self, texts: pa.Array) -> None:
        self._waiting.append(texts)
        # Arrow keeps no hash table between calls, so each must be worth hashing the known texts again.
        if sum(map(len, self._waiting)) >= 4 * len(self._distinct):
            self._encode()

    def column(self) -> pd.Categorical:
        self._encode()
        return pd.Categorical.from_codes(np.concatenate(self._codes), pd.arrays.ArrowStringArray(self._distinct))

    def _encode(self) -> None:
        coded = pc.dictionary_encode(pa.chunked_array([self._distinct, *self._waiting]))
        self._codes += [chunk.indices.to_numpy() for chunk in coded[len(self._distinct) :].chunks]
        self._distinct, self._waiting = coded.chunk(0).dictionary if coded.num_chunks else self._distinct, []


def firsts(cells: pd.Series, rows: np.ndarray) -> pd.Series:
    """Among the `rows` of bool in a column of categories, the first cell with each text."""
    repeated = pd.Series(np.where(rows, cells.array.codes, -1), copy=False).duplicated().to_numpy()
    return cells[rows & ~repeated].astype("string[pyarrow]")


def among(cells: pd.Series, rows: np.ndarray) -> np.ndarray:
    """For each cell of a column of categories, whether its text occurs in the `rows` of bool."""
    codes, occurs = cells.cat.codes.to_numpy(), np.zeros(len(cells.cat.categories), dtype=bool)
    occurs[codes[rows]] = True
    return occurs[codes]


def respelt(cells: pd.Series, spellings: pd.Series) -> pd.Categorical:
    """`spellings` has a text for each category, and two may share one."""
    codes, texts = pd.factorize(spellings)
    return pd.Categorical.from_codes(codes.astype(np.int32)[cells.cat.codes], texts)


def duplicated(
    events: pd.DataFrame,
    alike: Sequence[str],
    keep: Literal["first", "last", False] = "first",
    *,
    by_time: bool = False,
) -> np.ndarray:
    """`DataFrame.duplicated` on the column user_id and those `alike`, a group of users at a time to save memory."""
    groups = min(len(events) // ROWS_PER_GROUP + 1, 256)
    group_of = (events["user_id"].cat.codes.to_numpy() % np.int32(groups)).astype(np.uint8)
    columns = [_numbers(events[name]) for name in ("user_id", *alike)]
    result = np.zeros(len(events), dtype=bool)
    for group in range(groups):
        rows = np.flatnonzero(group_of == group)
        if by_time and "timestamp" in events:
            rows = rows[np.argsort(events["timestamp"].to_numpy()[rows], kind="stable")]
        result[rows] = pd.DataFrame({place: column[rows] for place, column in enumerate(columns)}).duplicated(keep=keep)
    return result


def _numbers(column: pd.Series) -> np.ndarray:
    return column.array.codes if column.dtype == "category" else column.to_numpy()
