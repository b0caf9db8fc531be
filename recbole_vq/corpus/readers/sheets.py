"""Excel workbooks."""

import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any

import openpyxl
from openpyxl.utils.exceptions import InvalidFileException

from recbole_vq.corpus.readers.grid import HEADER_LINES, GridTable, likeliest_header, named
from recbole_vq.corpus.readers.source import Source
from recbole_vq.corpus.readers.table import Batch
from recbole_vq.errors import DataError

_DAMAGE = (zipfile.BadZipFile, zlib.error, InvalidFileException, KeyError, SyntaxError)


class SheetTable(GridTable):
    """The sheet called `sheet`, or else the one whose header names the most of the `expected` columns."""

    unit = "row"

    def __init__(self, source: Source, *, expected: Collection[str], columns: Sequence[str], sheet: str | None) -> None:
        super().__init__(source)
        self._source = source
        headers = {}
        with self._workbook() as book:
            if sheet and sheet not in book.sheetnames:
                raise DataError(f"{source} has no sheet {sheet!r}. Set --sheet to one of {book.sheetnames}.")
            for page in [book[sheet]] if sheet else book.worksheets:
                rows = ((number, [self._text(v, "", number).strip() for v in row]) for number, row in _values(page))
                if top := [(number, page.title, cells) for number, cells in islice(rows, HEADER_LINES) if any(cells)]:
                    headers[page.title] = (0, page.title, list(columns)) if columns else likeliest_header(top, expected)
        if not headers:
            raise DataError(f"{source} is empty. It needs a header that names its columns, and rows below that.")
        scores = {title: named(header[2], expected) for title, header in headers.items()}
        best = [title for title, score in scores.items() if score == max(scores.values())]
        if len(best) > 1 and scores[best[0]]:
            raise DataError(f"{source}: the table could be in any of the sheets {best}. Name one with --sheet.")
        self.header, self._sheet, self.columns = headers[best[0]]
        self.name = f"{source}, sheet {self._sheet!r}"

    @contextmanager
    def _workbook(self) -> Iterator[Any]:
        try:
            # openpyxl warns of each style and extension that it passes over.
            quiet = warnings.catch_warnings(action="ignore", category=UserWarning)
            with quiet, closing(openpyxl.load_workbook(self._source.whole(), read_only=True, data_only=True)) as book:
                yield book
        except _DAMAGE as error:
            raise DataError(f"{self._source} is not a whole workbook ({error}). Save it again, or as CSV.") from error

    def _batches(self, columns: list[str]) -> Iterator[Batch]:
        with self._workbook() as self._book:
            yield from super()._batches(columns)

    def _rows(self) -> Iterator[tuple[int, int, list[str]]]:
        width = len(self.columns)
        for number, row in islice(_values(self._book[self._sheet]), self.header, None):
            # Cells beside the table are notes: unlike in text, they shift nothing.
            cells = [self._text(value, column, number) for value, column in zip(row, self.columns, strict=False)]
            yield number, number, cells + [""] * (width - len(cells))


def _values(page: Any) -> Iterator[tuple[int, tuple[Any, ...]]]:
    page.reset_dimensions()  # Some programs record a wrong size, at which openpyxl would stop.
    return enumerate(page.iter_rows(values_only=True), 1)
