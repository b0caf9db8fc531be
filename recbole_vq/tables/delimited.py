"""CSV and TSV files as people export them: any usual separator, and titles above the header."""

import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from recbole_vq.errors import DataError
from recbole_vq.tables.table import Record, Table, collect, plain_name
from recbole_vq.tables.text import read_blocks

logger = logging.getLogger(__name__)

SEPARATORS = ("\t", ",", ";", "|")
HEADER_LINES = 50
LONE_QUOTE = re.compile(r'"(?<=[^\t\n"]")[^\t\n"]')


class DelimitedTable(Table):
    """The header is the first line, of the first `HEADER_LINES`, that names the most of the `expected` columns."""

    def __init__(self, path: Path, *, expected: Collection[str], encoding: str, separator: str | None) -> None:
        self.path, self._encoding = path, encoding
        names = set(map(plain_name, expected))
        candidates = [
            (number, mark, cells)
            for number, line in enumerate(islice(self._lines(), HEADER_LINES), 1)
            for mark in ([separator] if separator else SEPARATORS)
            if any(cells := self._header_cells(line, mark))
        ]
        if not candidates:
            raise DataError(f"{path} is empty. It needs a header that names its columns, and rows below that.")
        self._header_line, self._separator, self.columns = max(
            candidates,
            key=lambda row: (len(names & set(map(plain_name, row[2]))), len(row[2]) > 1, -row[0], len(row[2])),
        )
        while not self.columns[-1]:
            self.columns.pop()

    def _header_cells(self, line: str, separator: str) -> list[str]:
        try:
            return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
        except csv.Error:
            return []  # Too long a cell for this separator to be the right one.

    def _lines(self) -> Iterator[str]:
        return chain.from_iterable(io.StringIO(block) for _, block in read_blocks(self.path, self._encoding))

    def _rows(self, *, quoted: bool) -> Iterator[tuple[int, int, list[str]]]:
        """Yield the first line, last line and cells of each row below the header."""
        reader = csv.reader(
            islice(self._lines(), self._header_line, None),
            delimiter=self._separator,
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        last = self._header_line
        try:
            for cells in reader:
                first, last = last + 1, self._header_line + reader.line_num
                yield first, last, cells
        except csv.Error as error:
            raise self.refuse(
                last + 1,
                f"this row cannot be read ({error}). A cell that opens with a quote must end with one, "
                f"a quote inside it is written twice, and a cell holds at most {csv.field_size_limit():,} characters.",
            ) from error

    def _is_quoted(self) -> bool:
        """Spreadsheets quote the cells of a TSV file, but most programs do not, and their titles hold quotes too."""
        if self._separator != "\t":
            return True
        has_quotes = False
        for _, block in read_blocks(self.path, self._encoding):
            has_quotes = has_quotes or '"' in block
            if LONE_QUOTE.search(block):
                return False
        try:
            # A cell with both a tab and a line break is whole rows, caught between two titles' stray quotes.
            spanning = (cells for first, last, cells in self._rows(quoted=True) if last > first)
            return has_quotes and not any("\t" in cell and "\n" in cell for cells in spanning for cell in cells)
        except DataError:
            return False

    def _read(self, columns: list[str]) -> tuple[np.ndarray, pa.Table]:
        return collect(self._records([self.columns.index(name) for name in columns]), columns)

    def _records(self, places: list[int]) -> Iterator[Record]:
        width = len(self.columns)
        counts: Counter[str] = Counter()
        firsts: dict[str, int] = {}

        def note(oddity: str, line: int) -> None:
            counts[oddity] += 1
            firsts.setdefault(oddity, line)

        for first, last, cells in self._rows(quoted=self._is_quoted()):
            if not (cells and cells[0].strip()) and not "".join(cells).strip():
                continue
            if len(cells) < width:
                note("have fewer cells than the header, so their last columns are read as empty", first)
                cells += [""] * (width - len(cells))
            elif len(cells) > width and "".join(cells[width:]).strip():
                raise self.refuse(
                    first,
                    f"{len(cells)} cells under a header of {width}. "
                    f"Put double quotes around a cell that holds {self._separator!r}, or name the extra column.",
                )
            if cells[0] == self.columns[0] and cells[:width] == self.columns:
                note("repeat the header and are skipped", first)
                continue
            if last > first:
                note("have a quoted cell that runs over several lines", first)
            yield first, [cells[place] for place in places]
        if self._header_line > 1:
            logger.info(f"{self.path}: the header is on line {self._header_line}; the lines above it are skipped.")
        for oddity, count in counts.items():
            logger.warning(f"{self.path}: {count:,} rows {oddity} (the first on line {firsts[oddity]}).")
