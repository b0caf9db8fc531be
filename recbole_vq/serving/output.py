"""Streaming tables of recommendations to CSV or Parquet."""

import gzip
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TextIO

import pandas as pd

from recbole_vq.errors import SettingsError
from recbole_vq.files import replacing

# A negative number is only a number, so such an id stays as it was typed.
_FORMULA = re.compile(r"^(?!-\d+(\.\d+)?\Z)(?=[\t\r]|\s*[=+@-])")


def write_tables(tables: Iterator[pd.DataFrame], path: Path) -> None:
    """Write one file in the format that its name asks for. It appears only when it is whole."""
    name = path.name.lower()
    if path.is_dir() or not name.endswith((".csv", ".csv.gz", ".parquet")):
        raise SettingsError(f"Cannot write {path}. Name a file that ends in .csv, .csv.gz or .parquet.")
    with replacing(path) as draft:
        if name.endswith(".parquet"):
            _write_parquet(tables, draft)
            return
        with (gzip.open if name.endswith(".gz") else open)(draft, "wt", encoding="utf-8", newline="") as file:
            write_csv(tables, file)


def write_csv(tables: Iterator[pd.DataFrame], file: TextIO) -> None:
    """A cell that a spreadsheet would run as a formula gets an apostrophe in front, which makes it text."""
    for number, table in enumerate(tables):
        texts = {name: table[name].str.replace(_FORMULA, "'", regex=True) for name in table.select_dtypes(object)}
        table.assign(**texts).to_csv(file, header=number == 0, index=False, lineterminator="\n")


def _write_parquet(tables: Iterator[pd.DataFrame], path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    first = next(tables)
    # An empty table's columns of text would be taken for nulls.
    kinds = {
        name: pa.string() if kind.kind == "O" else pa.from_numpy_dtype(kind) for name, kind in first.dtypes.items()
    }
    with pq.ParquetWriter(path, pa.schema(kinds)) as writer:
        for table in chain([first], tables):
            writer.write_table(pa.Table.from_pandas(table, writer.schema, preserve_index=False))
