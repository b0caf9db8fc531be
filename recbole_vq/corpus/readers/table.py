"""What every format of a user's own table has in common: named columns of text."""

import difflib
import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import date
from itertools import groupby, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_vq.corpus.readers.coded import Coder
from recbole_vq.corpus.readers.ids import id_text
from recbole_vq.errors import DataError
from recbole_vq.progress import with_progress

ROWS_PER_CHUNK = 500  # Larger chunks outlive the young generations, and the garbage collector takes half the time.

ROWS_PER_BATCH = 250_000

Record = tuple[int, Sequence[str]]
Batch = tuple[np.ndarray, pa.Table]
"""The numbers of some rows, and their cells as large strings with no nulls."""


def plain_name(name: str) -> str:
    """A column name without the case, spaces and punctuation in which exports differ."""
    return "".join(filter(str.isalnum, name.casefold())) or name.strip()


class Table(ABC):
    """A table whose `columns` are known, and whose rows are read on demand.

    Reading notes what text cannot show: the columns that are `typed` as numbers, whose decimal mark is a point, and for
    those that hold `lists`, the first row with one.
    """

    columns: list[str]
    unit = "line"
    advice = ""
    """What else to try when a column is not found."""

    def __init__(self, name: object) -> None:
        self.name = str(name)
        self.typed: set[str] = set()
        self.lists: dict[str, int] = {}

    def read(self, columns: Iterable[str], *, coded: Collection[str] = ()) -> pd.DataFrame:
        """The cells as trimmed text, "" where empty, indexed by line or row number. Those `coded` are categories."""
        names = list(dict.fromkeys(columns))
        gathered: dict[str, Any] = {name: Coder() if name in coded else [] for name in names}
        runs = []
        for lines, cells in with_progress(_joined(self._batches(names)), f"Reading batches of {ROWS_PER_BATCH:,} rows"):
            unbroken = lines[-1] - lines[0] == len(lines) - 1
            runs.append(pd.RangeIndex(lines[0], lines[-1] + 1) if unbroken else pd.Index(lines))
            for name in names:
                gathered[name].append(pc.utf8_trim_whitespace(cells[name].combine_chunks()))
        data = {name: gathered.pop(name).column() if name in coded else _text(gathered.pop(name)) for name in names}
        return pd.DataFrame(data, index=pd.RangeIndex(0).append(runs), copy=False)

    def find(self, name: str, option: str) -> str:
        """The column that the user means by `name`, which they passed as `option`."""
        found = self._matches(name)
        if len(found) > 1:
            raise DataError(f"{self.name}: {option}={name} fits the columns {found}. Rename all but one.")
        if not found:
            nearest = difflib.get_close_matches(name, self.columns, n=1)
            raise DataError(
                f"{self.name} has no column {name!r}. Set {option} to one of {self.listing()}."
                + (f" Did you mean {nearest[0]!r}?" if nearest else self.advice)
            )
        return found[0]

    def present(self, names: Iterable[str]) -> list[str]:
        """The columns that go by any of `names`, in the order of `names`."""
        return list(dict.fromkeys(column for name in names for column in self._matches(name)))

    def listing(self) -> str:
        return ", ".join(repr(column[:40]) for column in self.columns[:40]) or "its columns, once it has some"

    def refuse(self, number: int, problem: str) -> DataError:
        return DataError(f"{self.name}, {self.unit} {number}: {problem}")

    def refuse_lists(self, column: str) -> None:
        if column in self.lists:
            cure = "Give each of its values a row of its own, as DataFrame.explode does."
            raise self.refuse(self.lists[column], f"{column!r} holds a list. {cure}")

    def _matches(self, name: str) -> list[str]:
        exact = [column for column in self.columns if column == name]
        return exact or [column for column in self.columns if plain_name(column) == plain_name(name)]

    def _text(self, value: object, column: str, number: int) -> str:
        """A cell that a library gave as a Python value."""
        if isinstance(value, str):
            # Half of an escaped emoji, left by a cut title, is valid JSON but no character.
            return value if value.isascii() else value.encode(errors="replace").decode()
        if isinstance(value, list | tuple | set | np.ndarray):
            if len(value) > 1:
                self.lists.setdefault(column, number)
            return " ".join(filter(None, (self._text(part, column, number) for part in value)))
        if isinstance(value, dict):
            raise self.refuse(number, f"{column!r} holds an object. Move the value you want to a column of its own.")
        if pd.isna(value):
            return ""
        if isinstance(value, bool):
            return json.dumps(value)
        if isinstance(value, float | np.floating):
            self.typed.add(column)
            return id_text(value) if abs(float(value)) <= 2**53 else str(value)
        return value.isoformat() if isinstance(value, date) else str(value)

    @abstractmethod
    def _batches(self, columns: list[str]) -> Iterator[Batch]:
        """The rows in their order, in batches of any size."""


def collect(records: Iterable[Record | Batch], columns: list[str]) -> Iterator[Batch]:
    """Gather (number, cells) a chunk at a time, so that few rows are ever Python objects at once."""
    schema = pa.schema([(name, pa.large_string()) for name in columns])
    run: Any
    for single, run in groupby(records, lambda record: type(record[0]) is int):
        while single and (chunk := list(islice(run, ROWS_PER_CHUNK))):
            lines, rows = zip(*chunk, strict=True)
            yield np.array(lines), pa.table(list(zip(*rows, strict=True)), schema=schema)
        if not single:
            yield from ((lines, cells.rename_columns(columns)) for lines, cells in run)


def _joined(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Batches of `ROWS_PER_BATCH` or more, but for the last. None is empty."""
    numbers, tables, count = [], [], 0
    for lines, cells in batches:
        numbers.append(lines)
        tables.append(cells)
        if (count := count + len(lines)) >= ROWS_PER_BATCH:
            yield np.concatenate(numbers), pa.concat_tables(tables)
            numbers, tables, count = [], [], 0
    if count:
        yield np.concatenate(numbers), pa.concat_tables(tables)


def _text(chunks: list[pa.Array]) -> pd.arrays.ArrowStringArray:
    """Arrow's strings take a fifth of the memory of Python's."""
    return pd.arrays.ArrowStringArray(pa.chunked_array(chunks, pa.large_string()))
