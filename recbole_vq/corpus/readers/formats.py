"""Opening a user's table. Its file name gives the format."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from recbole_vq.corpus.readers.atomic import AtomicTable
from recbole_vq.corpus.readers.columnar import ArrowFrame, FrameTable, ParquetTable
from recbole_vq.corpus.readers.delimited import DelimitedTable
from recbole_vq.corpus.readers.records import JsonTable
from recbole_vq.corpus.readers.sheets import SheetTable
from recbole_vq.corpus.readers.source import COMPRESSIONS, Source
from recbole_vq.corpus.readers.table import Table
from recbole_vq.corpus.readers.text import UNICODE
from recbole_vq.corpus.readers.urls import is_url, scheme_only
from recbole_vq.errors import DataError, SettingsError

TableLike: TypeAlias = str | Path | pd.DataFrame | ArrowFrame | Table

_JSON = (".jsonl", ".ndjson", ".json")
_PARQUET = (".parquet", ".pq")
_ATOMIC = (".inter", ".item")
_EXCEL = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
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
    if isinstance(given, pd.DataFrame | ArrowFrame):
        return FrameTable(given, columns)
    if not isinstance(given, str | os.PathLike):
        raise SettingsError(
            f"A table must be a path or a pandas DataFrame or other Arrow frame, not a {type(given).__name__}."
        )
    if is_url(given):
        raise SettingsError(
            f"{scheme_only(given)} is no file. For a database, give fit, prepare or update the query too: "
            '--sql="SELECT * FROM orders" for the events, and --items_sql for the items. Else download the file.'
        )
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
        return SheetTable(source, expected=expected, columns=columns, sheet=sheet)
    if source.suffix in (".numbers", ".tar", ".tgz", ".7z", ".rar", ".zst"):
        raise DataError(f"{source}: {source.suffix} files cannot be read. Save or unpack the table as CSV or .xlsx.")
    return DelimitedTable(source, expected=expected, encoding=encoding, separator=separator, columns=columns)
