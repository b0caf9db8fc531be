"""CSV and TSV files as people lay them out: titles above the header, gaps, and a total at the end."""

import csv
import logging
import re
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recbole_vq.corpus.readers.source import Source
from recbole_vq.corpus.readers.splitting import Splitter
from recbole_vq.corpus.readers.table import Batch, Table, plain_name
from recbole_vq.corpus.readers.text import read_lines
from recbole_vq.errors import DataError

logger = logging.getLogger(__name__)

HEADER_LINES = 50
MAX_CELL_LENGTH = 131_072
SEPARATORS = ("\t", ",", ";", "|", "::")
_TOTAL = re.compile(r"(grand |sub-?)?totals?:?|sum:?", re.IGNORECASE)

Candidate = tuple[int, str, list[str]]
"""A row that may be the header: its number, the separator or the sheet, and its cells."""


def named(cells: Sequence[str], expected: Collection[str]) -> int:
    """How many of the `expected` columns a row names."""
    return len(set(map(plain_name, expected)) & set(map(plain_name, cells)))


def likeliest_header(candidates: Iterable[Candidate], expected: Collection[str]) -> Candidate:
    """The first that names the most of the `expected` columns."""
    return max(candidates, key=lambda row: (named(row[2], expected), len(row[2]) > 1, -row[0], len(row[2])))


class GridTable(Table):
    """Text or a sheet. `header` is the number of the header's row, or 0 where the user named the columns."""

    header = 0

    @abstractmethod
    def _rows(self) -> Iterator[Batch]:
        """The rows below the header that are not blank, with all columns as text."""

    def _name_columns(self, cells: Sequence[str]) -> None:
        self.columns = list(cells)
        while not self.columns[-1]:
            self.columns.pop()

    def _batches(self, columns: list[str]) -> Iterator[Batch]:
        if self.header > 1:
            logger.info(f"{self.name}: the header is on {self.unit} {self.header}; all above it is skipped.")
        places = [self.columns.index(name) for name in columns]
        for lines, cells in self._without_total(map(self._without_headers, self._rows())):
            yield lines, cells.select(places).rename_columns(columns)

    def _without_headers(self, batch: Batch) -> Batch:
        """Files that were joined each bring their header."""
        lines, cells = batch
        first = self.columns[0]
        openings = pa.array([first, first.lower(), first.upper(), first.title()])
        repeats = pc.is_in(pc.utf8_trim_whitespace(cells[0]), openings).to_numpy().copy()
        for column, name in zip(cells.columns, self.columns, strict=False):
            if not repeats.any():
                return batch
            repeats[repeats] = [plain_name(cell) == plain_name(name) for cell in column.filter(repeats).to_pylist()]
        return lines[~repeats], cells.filter(~repeats)

    def _without_total(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        held = None
        for batch in batches:
            if len(batch[0]):
                if held:
                    yield held
                held = batch
        if not held:
            return
        lines, cells = held
        filled = [text for column in cells.columns if (text := column[-1].as_py().strip())]
        total = _TOTAL.fullmatch(filled[0])
        where = f"{self.name}, {self.unit} {lines[-1]}"
        # Three backticks end a table that was copied from Markdown.
        if filled == ["```"] or (total and (total[1] or len(filled) < len(self.columns))):
            logger.info(f"{where}: the closing row {filled[0]!r} is skipped.")
            held = lines[:-1], cells[:-1]
        elif total:
            logger.warning(f"{where}: the row {filled[0]!r} is kept. If it is a sum, remove it.")
        yield held


class DelimitedTable(GridTable):
    """Without `columns`, the header is among the first `HEADER_LINES` lines."""

    def __init__(
        self, source: Source, *, expected: Collection[str], encoding: str, separator: str | None, columns: Sequence[str]
    ) -> None:
        super().__init__(source)
        candidates = [
            (number, mark, cells)
            for number, line in islice(read_lines(source, encoding), HEADER_LINES)
            for mark in ([separator] if separator else SEPARATORS)
            if any(cells := _cells_of(line, mark))
        ]
        if not candidates:
            raise DataError(f"{source} is empty. It needs a header that names its columns, and rows below that.")
        if columns:
            self._separator = self._separator_for(candidates, len(columns))
        else:
            self.header, self._separator, columns = likeliest_header(candidates, expected)
            self.advice = " If it has no header, name its columns with --columns."
            self.advice += "" if source.suffix else " If it is not CSV, name its format with --format."
        self._name_columns(columns)
        self._splitter = Splitter(source, encoding, self._separator, self.header, columns)

    def _separator_for(self, candidates: list[Candidate], width: int) -> str:
        """The first that divides a line into as many cells as there are names."""
        for _, mark, cells in candidates:
            if len(cells) >= width and not any(cells[width:]):
                return mark
        number, _, cells = max(candidates, key=lambda row: (-row[0], len(row[2])))
        raise self.refuse(
            number, f"{len(cells)} cells, but {width} columns are named. Name every column, or pass --separator."
        )

    def _rows(self) -> Iterator[Batch]:
        quoted = self._splitter.has_quoted() if self._separator == "\t" else len(self._separator) == 1
        for lines, cells in self._splitter.batches(quoted=quoted):
            for column in cells.columns:
                if (pc.max(pc.binary_length(column)).as_py() or 0) <= MAX_CELL_LENGTH:
                    continue
                for place in np.flatnonzero(pc.utf8_length(column).to_numpy() > MAX_CELL_LENGTH):
                    raise self.refuse(lines[place], f"a cell holds at most {MAX_CELL_LENGTH:,} characters. Cut it.")
            yield lines, cells


def _cells_of(line: str, separator: str) -> list[str]:
    if len(separator) > 1:
        return [cell.strip() for cell in line.split(separator)]
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error:
        return []  # Too long a cell for this separator to be the right one.
