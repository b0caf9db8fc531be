"""Tables whose columns have types: Parquet, and the frames of pandas, Polars and other libraries."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol, runtime_checkable
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from recbole_vq.corpus.readers.source import Source
from recbole_vq.corpus.readers.table import ROWS_PER_BATCH, Batch, Table
from recbole_vq.errors import DataError

_LAKE_LOGS = {"_delta_log": "a Delta", ".hoodie": "a Hudi", "metadata/*.metadata.json": "an Iceberg"}


@runtime_checkable
class ArrowFrame(Protocol):
    """A frame that offers Arrow's stream interface, as those of Polars, DuckDB and pyarrow do."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


class ParquetTable(Table):
    """A file, or a folder of parts. Each part is read by its own types, and `key=value` folders give text columns."""

    unit = "row"

    def __init__(self, source: Source | Path) -> None:
        super().__init__(source)
        self._parts: Sequence[tuple[object, dict[str, str]]]
        self._parts = [(source.whole(), {})] if isinstance(source, Source) else _parts_in(source)
        self.columns = []
        for part, keys in self._parts:
            with self._open(part) as file:
                self.columns += [name for name in (*file.schema_arrow.names, *keys) if name not in self.columns]
        if not self.columns:
            raise DataError(f"{source} is empty. Name a table's file, or a folder of Parquet parts.")

    @contextmanager
    def _open(self, part: object) -> Iterator[pq.ParquetFile]:
        try:
            with pq.ParquetFile(part) as file:
                yield file
        except (pa.ArrowException, OSError) as error:
            name = part if isinstance(part, Path) else self.name
            raise DataError(f"{name} is not a whole Parquet file ({error}). Export it again.") from error

    def _batches(self, columns: list[str]) -> Iterator[Batch]:
        first = 1
        for part, keys in self._parts:
            with self._open(part) as file:
                stored = [name for name in columns if name in file.schema_arrow.names]
                for batch in file.iter_batches(ROWS_PER_BATCH, columns=stored, use_threads=False):
                    cells = {name: pa.repeat(keys.get(name, ""), len(batch)) for name in columns if name not in stored}
                    yield first + np.arange(len(batch)), pa.table(cells | {name: batch[name] for name in stored})
                    first += len(batch)


def _parts_in(folder: Path) -> list[tuple[Path, dict[str, str]]]:
    """The parts in the order of their numbers, each with the keys in its path."""
    root = next(path for path in (folder.resolve(), *folder.resolve().parents) if "=" not in path.name)
    for log, kind in _LAKE_LOGS.items():
        if any(root.glob(log)):
            raise DataError(
                f"{folder} is {kind} table, whose files also hold deleted rows. Export its rows as Parquet, or read "
                "it with its own library and pass the frame."
            )
    parts = []
    for path in sorted(folder.rglob("*"), key=lambda path: re.sub(r"\d+", lambda run: run[0].zfill(20), str(path))):
        names = path.relative_to(folder).parts
        if path.is_file() and not any(name.startswith((".", "_")) for name in names):
            pairs = (name.replace("__HIVE_DEFAULT_PARTITION__", "").partition("=") for name in names[:-1])
            parts.append((path, {unquote(key): unquote(value) for key, sign, value in pairs if sign}))
    return parts


class FrameTable(Table):
    """A named index counts as a column. `columns` name those of a frame that only numbers its own."""

    unit = "row"

    def __init__(self, frame: pd.DataFrame | ArrowFrame, columns: Sequence[str] = ()) -> None:
        super().__init__("The DataFrame")
        if not isinstance(frame, pd.DataFrame):
            stored = pa.table(frame)
            self._cells = stored.columns
            self.columns = stored.column_names
            return
        if list(frame.columns) == list(range(len(columns))):
            frame = frame.set_axis(list(columns), axis="columns")
        if levels := [name for name in frame.index.names if name is not None and name not in frame.columns]:
            frame = frame.reset_index(levels)
        self._cells = [cells for _, cells in frame.items()]
        self.columns = [str(name) for name in frame.columns]

    def _batches(self, columns: list[str]) -> Iterator[Batch]:
        count = len(self._cells[0])
        size = max(ROWS_PER_BATCH, count // 20)  # Each batch converts a column's categories anew, so there are few.
        for start in range(0, count, size):
            lines = 1 + np.arange(start, min(start + size, count))
            yield lines, pa.table({name: self._column(name, lines) for name in columns})

    def _column(self, name: str, lines: np.ndarray) -> pa.Array | pa.ChunkedArray:
        values = self._cells[self.columns.index(name)]
        if isinstance(values, pa.ChunkedArray):
            return values[lines[0] - 1 : lines[-1]]
        values = values.iloc[lines[0] - 1 : lines[-1]]
        # Arrow gives objects the type of the first, so that datetimes after a date would lose their times of day.
        kinds = values.cat.categories if values.dtype == "category" else values
        if kinds.dtype != object or pd.api.types.infer_dtype(kinds) in ("string", "bytes", "integer"):
            with suppress(pa.ArrowException, OverflowError, UnicodeError):
                return pa.array(values, from_pandas=True)
        return self._from_values(values.tolist(), name, lines)
