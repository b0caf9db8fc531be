"""CSV and TSV files, with any usual separator."""

import csv
import io
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from recbole_vq.corpus.readers.grid import HEADER_LINES, GridTable, PlainRows, Row, likeliest_header
from recbole_vq.corpus.readers.quoting import is_quoted, lines_of
from recbole_vq.corpus.readers.source import Source
from recbole_vq.corpus.readers.text import read_blocks
from recbole_vq.errors import DataError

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

    def _rows(self) -> Iterator[Row | PlainRows]:
        """Arrow splits the blocks that hold nothing odd; the others are looked at row by row."""
        mark, blocks = self._separator, self._blocks()
        quoted = len(mark) == 1 and (mark != "\t" or is_quoted(self._source, self._encoding, "\t"))
        for first, block in blocks:
            if (cells := self._plain_cells(block, quoted=quoted)) is not None:
                yield PlainRows(first, cells[:-1])
                last = first + len(cells) - 1
                yield last, last, [column[-1].as_py() for column in cells.columns]
            elif len(mark) > 1:
                yield from ((number, number, line.split(mark)) for number, line in enumerate(io.StringIO(block), first))
            else:
                yield from self._any_rows(first, block, blocks, quoted=quoted)

    def _blocks(self) -> Iterator[tuple[int, str]]:
        for first, block in read_blocks(self._source, self._encoding):
            above = max(self.header + 1 - first, 0)
            if body := block.split("\n", above)[-1]:
                yield first + above, body

    def _plain_cells(self, block: str, *, quoted: bool) -> pa.Table | None:
        """None unless every line is a whole row that `_any_rows` would split alike, and that nothing is said of."""
        mark, names = self._separator, [str(place) for place in range(len(self.columns))]
        if len(mark.encode()) > 1 or mark == " ":
            return None
        if quoted and '"' in block:
            other = rf"[^\x{ord(mark):02x}\n"
            cell = rf'(?:"(?:[^"\n]|"")*"| *(?:{other}" ]{other}]*)?)'
            if not pc.match_substring_regex(block, rf"^(?:{cell}[\x{ord(mark):02x}\n])*$").as_py():
                return None
        try:
            cells = pyarrow.csv.read_csv(
                pa.py_buffer(block.encode()),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=4 * len(block)),
                pyarrow.csv.ParseOptions(delimiter=mark, quote_char=quoted and '"', ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
            )
        except pa.ArrowInvalid:
            return None
        longest = max(pc.max(pc.binary_length(column)).as_py() for column in cells.columns)
        headings = pc.is_in(pc.utf8_trim_whitespace(cells[0]), pa.array(self._openings()))
        empty = cells
        for place in range(len(names)):
            empty = empty.filter(pc.equal(pc.utf8_trim_whitespace(empty[place]), ""))
        return None if longest > csv.field_size_limit() or len(empty) or pc.any(headings).as_py() else cells

    def _any_rows(self, first: int, block: str, later: Iterator[tuple[int, str]], *, quoted: bool) -> Iterator[Row]:
        """The rows of `block`, and of as many `later` ones as a quoted cell runs into."""
        waiting: deque[str] = deque()

        def lines() -> Iterator[str]:
            for _, text in chain([(first, block)], later):
                waiting.extend(io.StringIO(text))
                while waiting:
                    yield waiting.popleft()

        quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
        reader = csv.reader(lines(), delimiter=self._separator, quoting=quoting, skipinitialspace=True, strict=True)
        last = above = first - 1
        try:
            for cells in reader:
                begin, last = last + 1, above + reader.line_num
                yield begin, last, cells
                if not waiting:
                    return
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
