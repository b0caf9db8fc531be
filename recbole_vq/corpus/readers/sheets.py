"""Excel and OpenDocument workbooks, read by calamine."""

import re
import warnings
import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum

from recbole_vq.corpus.readers.delimited import HEADER_LINES, GridTable, likeliest_header, named
from recbole_vq.corpus.readers.source import Source
from recbole_vq.corpus.readers.splitting import without_blank_rows
from recbole_vq.corpus.readers.table import Batch
from recbole_vq.errors import DataError


class SheetTable(GridTable):
    """The sheet called `sheet`, or else the one whose header names the most of the `expected` columns."""

    unit = "row"

    def __init__(self, source: Source, *, expected: Collection[str], columns: Sequence[str], sheet: str | None) -> None:
        super().__init__(source)
        self._source = source
        try:
            with CalamineWorkbook.from_object(source.whole()) as book:
                titles = [page.name for page in book.sheets_metadata if page.typ == SheetTypeEnum.WorkSheet]
                if sheet and sheet not in titles:
                    raise DataError(f"{source} has no sheet {sheet!r}. Set --sheet to one of {titles}.")
                pages = {
                    title: book.get_sheet_by_name(title, load_merged_cells=source.suffix != ".ods")
                    for title in ([sheet] if sheet else titles)
                }
        except CalamineError as error:
            raise DataError(f"{source} is not a whole workbook ({error}). Save it again, as CSV or .xlsx.") from error
        headers = []
        for title, page in pages.items():
            top = enumerate(page.to_python(skip_empty_area=False, nrows=HEADER_LINES), 1)
            rows = [(number, title, [self._text(cell, "", number).strip() for cell in row]) for number, row in top]
            if rows := [row for row in rows if any(row[2])]:
                headers.append((0, title, list(columns)) if columns else likeliest_header(rows, expected))
        if not headers:
            raise DataError(f"{source} is empty. It needs a header that names its columns, and rows below that.")
        self.header, title, names = max(headers, key=lambda header: named(header[2], expected))
        best = [header[1] for header in headers if named(header[2], expected) == named(names, expected) > 0]
        if len(best) > 1:
            raise DataError(f"{source}: the table could be in any of the sheets {best}. Name one with --sheet.")
        self._name_columns(names)
        self._page = pages[title]
        self.name = f"{source}, sheet {title!r}"

    def _rows(self) -> Iterator[Batch]:
        rows: list[list[Any]] = self._page.to_python(skip_empty_area=False, preserve_errors=True)
        for row, column, digits in self._zero_padded():
            rows[row][column] = digits
        # A merged cell is stored in its first row only. One across columns is a title, and no value of the others.
        for (top, left), (bottom, _) in [] if self._source.suffix == ".ods" else self._page.merged_cell_ranges:
            for below in rows[top + 1 : bottom + 1] if top >= self.header else ():
                below[left : left + 1] = rows[top][left : left + 1]
        rows = rows[self.header :]
        lines = self.header + 1 + np.arange(len(rows))
        # Cells beside the table are notes: unlike in text, they shift nothing.
        cells = [
            self._from_values((row[place] if place < len(row) else "" for row in rows), name, lines)
            for place, name in enumerate(self.columns)
        ]
        yield without_blank_rows(lines, pa.table(cells, names=self.columns))

    def _text(self, value: object, column: str, number: int) -> str:
        return value.value if isinstance(value, CellError) else super()._text(value, column, number)

    def _zero_padded(self) -> Iterator[tuple[int, int, str]]:
        """The row, column and text of each number that is shown as 00007. calamine does not give a cell's format."""
        if self._source.suffix not in (".xlsx", ".xlsm") or not zipfile.is_zipfile(self._source.whole()):
            return
        with zipfile.ZipFile(self._source.whole()) as parts:
            styles = b"".join(parts.read(name) for name in parts.namelist() if name.endswith("styles.xml"))
        if not re.search(rb'formatCode="00+[";]', styles):
            return
        import openpyxl  # It is slow to import, and to read.

        quiet = warnings.catch_warnings(action="ignore", category=UserWarning)  # Of each style that it passes over.
        with quiet, closing(openpyxl.load_workbook(self._source.whole(), read_only=True, data_only=True)) as book:
            if self._page.name not in book:
                raise DataError(f"{self.name}: its leading zeros cannot be read. Save it as a plain .xlsx, or as CSV.")
            book[self._page.name].reset_dimensions()  # Some programs record a wrong size.
            for cell in chain.from_iterable(book[self._page.name].iter_rows()):
                if type(cell.value) is int and (zeros := re.fullmatch("(00+)(;.*)?", cell.number_format)):
                    yield cell.row - 1, cell.column - 1, str(cell.value).zfill(len(zeros[1]))
