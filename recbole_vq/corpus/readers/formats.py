"""Opening a user's table. Its file name gives the format."""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from recbole_vq.corpus.readers.atomic import read_atomic, read_header
from recbole_vq.corpus.readers.columnar import FrameTable, ParquetTable
from recbole_vq.corpus.readers.delimited import DelimitedTable
from recbole_vq.corpus.readers.records import JsonTable
from recbole_vq.corpus.readers.source import COMPRESSIONS, Source
from recbole_vq.corpus.readers.table import Batch, Table
from recbole_vq.corpus.readers.text import UNICODE
from recbole_vq.errors import DataError, SettingsError

TableLike: TypeAlias = str | Path | pd.DataFrame | Table

_JSON, _PARQUET = (".jsonl", ".ndjson", ".json"), (".parquet", ".pq")
_ATOMIC, _EXCEL = (".inter", ".item"), (".xlsx", ".xlsm")
SUFFIXES = (".csv", ".tsv", *_JSON, *_PARQUET, *_ATOMIC, *_EXCEL, *COMPRESSIONS)


def open_table(
    given: TableLike,
    *,
    expected: Collection[str],
    encoding: str = UNICODE,
    separator: str | None = None,
    columns: Sequence[str] = (),
    sheet: str | None = None,
    like: str | None = None,
) -> Table:
    """The `expected` column names tell a header from the titles above it, and `columns` stand in for a header.

    `like`, such as "jsonl.gz", is the format of a file whose name shows none.
    """
    if isinstance(given, Table):
        return given
    if isinstance(given, pd.DataFrame):
        return FrameTable(given, columns)
    if not isinstance(given, str | os.PathLike):
        raise SettingsError(f"A table must be a path or a pandas DataFrame, not a {type(given).__name__}.")
    if like and any(f".{part}" not in (*SUFFIXES, ".txt", ".dat") for part in like.lower().lstrip(".").split(".")):
        raise SettingsError(f"--format cannot be {like!r}. Join one or two of {' '.join(SUFFIXES)}, as in jsonl.gz.")
    path = Path(given).expanduser()
    if path.is_dir() and str(given) != "-":
        return ParquetTable(path)
    source = Source(os.fspath(given), None if path.suffix.lower() in SUFFIXES else like)
    if source.suffix in _JSON:
        return JsonTable(source, encoding)
    if source.suffix in _PARQUET:
        return ParquetTable(source)
    if source.suffix in _ATOMIC:
        return AtomicTable(source, encoding, separator or "\t")
    if source.suffix in _EXCEL:
        from recbole_vq.corpus.readers.sheets import SheetTable  # openpyxl is slow to import.

        return SheetTable(source, expected=expected, columns=columns, sheet=sheet)
    if source.suffix in (".xls", ".xlsb", ".ods", ".numbers", ".tar", ".tgz", ".7z", ".rar", ".zst"):
        raise DataError(f"{source}: {source.suffix} files cannot be read. Save or unpack the table as CSV or .xlsx.")
    return DelimitedTable(source, expected=expected, encoding=encoding, separator=separator, columns=columns)


class AtomicTable(Table):
    def __init__(self, source: Source, encoding: str, separator: str) -> None:
        super().__init__(source)
        self._source, self._encoding, self._separator = source, encoding, separator
        self.types = read_header(source, separator=separator, encoding=encoding)
        self.columns = list(self.types)
        self.typed = {name for name, kind in self.types.items() if kind == "float"}

    def _batches(self, columns: list[str]) -> Iterator[Batch]:
        frame = read_atomic(self._source, columns=columns, separator=self._separator, encoding=self._encoding)
        for name in columns:
            if self.types[name].endswith("_seq") and (several := frame[name].str.contains(" ")).any():
                self.lists[name] = several.idxmax()
        for rows, cells in FrameTable(frame)._batches(columns):
            yield frame.index.to_numpy()[rows - 1], cells
