"""Tables whose columns have types: Parquet, and DataFrames."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from recbole_vq.corpus.readers.source import Source
from recbole_vq.corpus.readers.table import ROWS_PER_BATCH, Batch, Table
from recbole_vq.errors import DataError


class _ColumnarTable(Table):
    unit = "row"

    def _from_values(self, values: Sequence[object], name: str, first: int) -> pa.Array:
        return pa.array([self._text(value, name, row) for row, value in enumerate(values, first)], pa.large_string())

    def _from_arrow(self, column: pa.Array | pa.ChunkedArray, name: str, first: int) -> pa.Array | pa.ChunkedArray:
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if pa.types.is_duration(column.type):
            column = pa.array(column.to_pandas().dt.total_seconds(), from_pandas=True)
        if pa.types.is_nested(column.type):
            return self._from_values(column.to_pylist(), name, first)
        if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
            self.typed.add(name)
        if pa.types.is_floating(column.type):
            column = _float_texts(column)
        elif pa.types.is_timestamp(column.type):
            column = column.cast(pa.timestamp(column.type.unit))  # The stored instant, in UTC.
        return column.cast(pa.large_string()).fill_null("")


class ParquetTable(_ColumnarTable):
    """A file, or a folder of parts."""

    def __init__(self, source: Source | Path) -> None:
        super().__init__(source)
        try:
            if isinstance(source, Source):
                self._stored = pq.ParquetFile(source.whole())
                self.columns = self._stored.schema_arrow.names
            else:
                self._stored = ds.dataset(source, partitioning=ds.HivePartitioning.discover(infer_dictionary=True))
                self.columns = self._stored.schema.names
        except pa.ArrowException as error:
            kind = "Parquet file" if isinstance(source, Source) else "folder of Parquet parts"
            raise DataError(f"{source} is not a whole {kind} ({error}). Export it again.") from error
        if not self.columns:
            raise DataError(f"{source} is empty. Name a table's file, or a folder of Parquet parts.")

    def _batches(self, columns: list[str]) -> Iterator[Batch]:
        first = 1
        batches = self._stored.iter_batches if isinstance(self._stored, pq.ParquetFile) else self._stored.to_batches
        try:
            for stored in batches(columns=columns, batch_size=ROWS_PER_BATCH, use_threads=False):
                cells = pa.table({name: self._from_arrow(stored[name], name, first) for name in columns})
                yield np.arange(first, first + len(cells)), cells
                first += len(cells)
        except pa.ArrowException as error:
            raise DataError(
                f"{self.name}: the columns {columns} cannot be read ({error}). Export them as text, numbers or times."
            ) from error


class FrameTable(_ColumnarTable):
    """A named index counts as a column. `columns` name those of a frame that only numbers its own."""

    def __init__(self, frame: pd.DataFrame, columns: Sequence[str] = ()) -> None:
        super().__init__("The DataFrame")
        if list(frame.columns) == list(range(len(columns))):
            frame = frame.set_axis(list(columns), axis="columns")
        levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        self._frame = frame.reset_index(levels) if levels else frame
        self.columns = [str(name) for name in self._frame.columns]

    def _batches(self, columns: list[str]) -> Iterator[Batch]:
        # Each batch converts a column's categories anew, so there are few.
        size = max(ROWS_PER_BATCH, len(self._frame) // 20)
        for start in range(0, len(self._frame), size):
            part = self._frame.iloc[start : start + size]
            cells = {name: self._cells(part.iloc[:, self.columns.index(name)], name, start + 1) for name in columns}
            yield start + 1 + np.arange(len(part)), pa.table(cells)

    def _cells(self, values: pd.Series, name: str, first: int) -> pa.Array | pa.ChunkedArray:
        try:
            return self._from_arrow(pa.array(values, from_pandas=True), name, first)
        except (pa.ArrowException, OverflowError, UnicodeError):  # Mixed, as read_excel gives 71053 and "85123A".
            return self._from_values(values.tolist(), name, first)


def _float_texts(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Whole numbers in full, as far as the type holds them exactly."""
    exact = 2.0 ** (np.finfo(column.type.to_pandas_dtype()).nmant + 1)
    wide = column.cast(pa.float64())
    whole = pc.and_(pc.equal(pc.floor(wide), wide), pc.less_equal(pc.abs(wide), exact))
    integers = pc.if_else(whole, wide, None).cast(pa.int64())
    others = pc.if_else(pc.or_(whole, pc.is_nan(wide)), None, column)
    return pc.coalesce(integers.cast(pa.large_string()), others.cast(pa.large_string()))
