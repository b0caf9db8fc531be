"""CSV and TSV files, with any usual separator."""

import csv
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from recbole_vq.errors import DataError
from recbole_vq.tables.grid import HEADER_LINES, GridTable, likeliest_header
from recbole_vq.tables.quoting import is_quoted, lines_of
from recbole_vq.tables.source import Source

SEPARATORS = ("\t", ",", ";", "|", "::")


class DelimitedTable(GridTable):
    """Without `columns`, the header is among the first `HEADER_LINES` lines."""

    def __init__(
        self, source: Source, *, expected: Collection[str], encoding: str, separator: str | None, columns: Sequence[str]
    ) -> None:
        super().__init__(source)
        self._source, self._encoding = source, encoding
        candidates = [
            (number, mark, cells)
            for number, line in enumerate(islice(lines_of(source, encoding), HEADER_LINES), 1)
            for mark in ([separator] if separator else SEPARATORS)
            if any(cells := _cells_of(line, mark))
        ]
        if not candidates:
            raise DataError(f"{source} is empty. It needs a header that names its columns, and rows below that.")
        if columns:
            self.columns = list(columns)
            self._separator = self._separator_for(candidates)
        else:
            self.header, self._separator, self.columns = likeliest_header(candidates, expected)
            self.advice = " If it has no header, name its columns with --columns."
            self.advice += "" if source.suffix else " If it is not CSV, name its format with --format."
        self.surplus_cure = f"Put double quotes around a cell that holds {self._separator!r}, or name the extra column."

    def _separator_for(self, candidates: list[tuple[int, str, list[str]]]) -> str:
        """The first that divides a line into as many cells as there are names."""
        width = len(self.columns)
        for _, mark, cells in candidates:
            if len(cells) >= width and not any(cells[width:]):
                return mark
        number, _, cells = max(candidates, key=lambda row: (-row[0], len(row[2])))
        raise self.refuse(
            number, f"{len(cells)} cells, but {width} columns are named. Name every column, or pass --separator."
        )

    def _rows(self) -> Iterator[tuple[int, int, list[str]]]:
        lines = islice(lines_of(self._source, self._encoding), self.header, None)
        if len(self._separator) > 1:
            for number, line in enumerate(lines, self.header + 1):
                yield number, number, line.split(self._separator)
            return
        quoted = self._separator != "\t" or is_quoted(self._source, self._encoding, "\t")
        reader = csv.reader(
            lines,
            delimiter=self._separator,
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        last = self.header
        try:
            for cells in reader:
                first, last = last + 1, self.header + reader.line_num
                yield first, last, cells
        except csv.Error as error:
            raise self.refuse(
                last + 1,
                f"this row cannot be read ({error}). A cell that opens with a quote must end with one, "
                f"a quote inside it is written twice, and a cell holds at most {csv.field_size_limit():,} characters.",
            ) from error


def _cells_of(line: str, separator: str) -> list[str]:
    if len(separator) > 1:
        return [cell.strip() for cell in line.split(separator)]
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error:
        return []  # Too long a cell for this separator to be the right one.
