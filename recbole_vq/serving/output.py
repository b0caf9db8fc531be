"""Streaming tables of recommendations to CSV or Parquet."""

import csv
import gzip
import io
import json
import re
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TextIO

import numpy as np

from recbole_vq.errors import SettingsError
from recbole_vq.files import replacing
from recbole_vq.serving.batches import Columns, objects

# A negative number is only a number, so such an id stays as it was typed.
_FORMULA = re.compile(r"^(?!-\d+(\.\d+)?\Z)(?=[\t\r]|\s*[=+@-])")


def print_tables(tables: Iterator[Columns], path: Path | None) -> None:
    """As CSV on the standard output, unless there is a `path`."""
    if path:
        write_tables(tables, path)
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Items' text need not fit the locale's encoding.
        sys.stdout.reconfigure(encoding="utf-8")
    write_csv(tables, sys.stdout)
    sys.stdout.flush()


def write_tables(tables: Iterator[Columns], path: Path) -> None:
    """Write one file in the format that its name asks for. It appears only when it is whole."""
    path = path.expanduser()
    name = path.name.lower()
    if path.is_dir() or not name.endswith((".csv", ".csv.gz", ".parquet")):
        raise SettingsError(f"Cannot write {path}. Name a file that ends in .csv, .csv.gz or .parquet.")
    with replacing(path) as draft:
        if name.endswith(".parquet"):
            _write_parquet(map(_flat, tables), draft)
            return
        with (gzip.open if name.endswith(".gz") else open)(draft, "wt", encoding="utf-8", newline="") as file:
            write_csv(tables, file)


def write_csv(tables: Iterator[Columns], file: TextIO) -> None:
    """A cell that a spreadsheet would run as a formula gets an apostrophe in front, which makes it text."""
    writer = csv.writer(file, lineterminator="\n")
    for number, table in enumerate(map(_flat, tables)):
        if number == 0:
            writer.writerow(table)
        writer.writerows(zip(*map(_cells, table.values()), strict=True))


def _flat(table: Columns) -> Columns:
    """In a file, an item's evidence is JSON."""
    if "evidence" not in table:
        return table
    return table | {"evidence": objects([json.dumps(own, ensure_ascii=False) for own in table["evidence"]])}


def _cells(column: np.ndarray) -> list[str]:
    if column.dtype != object:
        return column.astype(str).tolist()
    return [f"'{text}" if _FORMULA.match(text) else text for text in column]


def _write_parquet(tables: Iterator[Columns], path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    first = next(tables)
    # An empty table's columns of text would be taken for nulls.
    kinds = {
        name: pa.string() if row.dtype == object else pa.from_numpy_dtype(row.dtype) for name, row in first.items()
    }
    with pq.ParquetWriter(path, pa.schema(kinds)) as writer:
        for table in chain([first], tables):
            writer.write_table(pa.table(table, writer.schema))
