"""Opening a user's table by its file name: JSON Lines, Parquet, an atomic file, or else delimited text."""

import json
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from recbole_vq.errors import DataError
from recbole_vq.tables.atomic import read_atomic, read_header
from recbole_vq.tables.delimited import DelimitedTable
from recbole_vq.tables.table import Table, collect
from recbole_vq.tables.text import read_blocks

KEY_LINES = 10_000


def open_table(
    path: Path, *, expected: Collection[str], encoding: str = "utf-8-sig", separator: str | None = None
) -> Table:
    """Open a table, gzipped or not. The `expected` column names tell a header from the titles above it."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".jsonl", ".ndjson", ".json"):
        return JsonLinesTable(path, encoding)
    if suffix in (".parquet", ".pq"):
        return ParquetTable(path)
    if suffix in (".inter", ".item"):
        return AtomicTable(path, encoding, separator or "\t")
    if suffix in (".xlsx", ".xls", ".ods", ".zip"):
        raise DataError(f"{path}: {suffix} files cannot be read. Save or unpack the table as CSV.")
    return DelimitedTable(path, expected=expected, encoding=encoding, separator=separator)


class JsonLinesTable(Table):
    """The columns are the keys of the first `KEY_LINES` objects."""

    def __init__(self, path: Path, encoding: str) -> None:
        self.path, self._encoding = path, encoding
        self.columns = list({key: None for _, record in islice(self._objects(), KEY_LINES) for key in record})
        if not self.columns:
            raise DataError(f"{path} is empty. It needs one JSON object on each line.")

    def _objects(self) -> Iterator[tuple[int, dict[str, Any]]]:
        # Numbers stay as typed: as floats, long ids would be rounded and 1.10 would be 1.1.
        decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
        cure = "Write one whole object on each line, with no array around them."
        for first, block in read_blocks(self.path, self._encoding):
            for number, line in enumerate(block.split("\n"), first):
                if not line.strip():
                    continue
                try:
                    record = decoder.decode(line)
                except (ValueError, RecursionError) as error:
                    raise self.refuse(number, f"not JSON ({getattr(error, 'msg', error)}). {cure}") from error
                if not isinstance(record, dict):
                    raise self.refuse(number, f"not a JSON object. {cure}")
                yield number, record

    def _read(self, columns: list[str]) -> tuple[np.ndarray, pa.Table]:
        records = ((line, [self._text(row.get(key), line) for key in columns]) for line, row in self._objects())
        return collect(records, columns)

    def _text(self, value: Any, line: int) -> str:
        if isinstance(value, str):
            # Half of an escaped emoji, left by a cut title, is valid JSON but no character.
            return value if value.isascii() else value.encode(errors="replace").decode()
        if isinstance(value, list):
            return " ".join(self._text(part, line) for part in value)
        if isinstance(value, dict):
            raise self.refuse(line, "a chosen column holds an object. Move the value you want to a key of its own.")
        return "" if value is None else json.dumps(value)


class ParquetTable(Table):
    unit = "row"

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            zipped = path.suffix.lower() == ".gz"  # Parquet is read from its end, which a gzip stream cannot do.
            self._file = pq.ParquetFile(pa.BufferReader(pa.input_stream(path, "gzip").read()) if zipped else path)
        except pa.ArrowException as error:
            raise DataError(f"{path} is not a whole Parquet file ({error}). Export it again.") from error
        self.columns = self._file.schema_arrow.names

    def _read(self, columns: list[str]) -> tuple[np.ndarray, pa.Table]:
        try:
            stored = self._file.read(columns)
            cells = pa.table({name: self._text(stored[name]) for name in columns})
        except pa.ArrowException as error:
            raise DataError(
                f"{self.path}: the columns {columns} cannot be read ({error}). Export them as text, numbers or times."
            ) from error
        return np.arange(1, len(cells) + 1), cells

    def _text(self, column: pa.ChunkedArray) -> pa.ChunkedArray:
        if pa.types.is_floating(column.type):
            column = pc.if_else(pc.is_nan(column), None, column)
        elif pa.types.is_timestamp(column.type):
            column = column.cast(pa.timestamp(column.type.unit))  # The stored instant, in UTC.
        elif pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
            column = pa.chunked_array([[" ".join(str(v) for v in row or () if v) for row in column.to_pylist()]])
        return column.cast(pa.large_string()).fill_null("")


class AtomicTable(Table):
    def __init__(self, path: Path, encoding: str, separator: str) -> None:
        self.path, self._encoding, self._separator = path, encoding, separator
        self.types = read_header(path, separator=separator, encoding=encoding)
        self.columns = list(self.types)

    def _read(self, columns: list[str]) -> tuple[np.ndarray, pa.Table]:
        frame = read_atomic(self.path, columns=columns, separator=self._separator, encoding=self._encoding)
        cells = {name: pa.array(frame[name]).cast(pa.large_string()).fill_null("") for name in columns}
        return frame.index.to_numpy(), pa.table(cells)
