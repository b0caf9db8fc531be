"""Splitting CSV, TSV and atomic files into cells with Arrow's reader, and keeping each row's line number."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from recbole_vq.corpus.readers.source import Source
from recbole_vq.corpus.readers.table import Batch
from recbole_vq.corpus.readers.text import MAX_LINE_LENGTH, read_blocks
from recbole_vq.errors import DataError

logger = logging.getLogger(__name__)

QUOTED_CELL = r'"[^"]*(?:""[^"]*)*"'


class _BadQuotes(DataError):
    pass


class Splitter:
    """Reads the rows below the line `header`, which has the cells `names`."""

    def __init__(self, source: Source, encoding: str, separator: str, header: int, names: Sequence[str]) -> None:
        self._source = source
        self._encoding = encoding
        self._separator = separator
        self._header = header
        self._width = len(names)
        self._named = max(place for place, name in enumerate(names, 1) if name)
        # Arrow's separator is one byte, so the unit separator stands in for a longer one.
        self._mark = separator if len(separator.encode()) == 1 else "\x1f"
        self._escaped = f"\\x{ord(self._mark):02x}"

    def has_quoted(self, cell: str = "") -> bool:
        """Whether all quotes follow CSV's rules, and the pattern `cell` is found within some of them.

        pandas and spreadsheets quote the cells of a TSV file, but most programs do not, and their titles hold quotes.
        """
        found = False
        try:
            for _, text in self._whole_rows(rf'[^"\n{self._escaped}]*'):
                for quoted in re.findall(QUOTED_CELL, text):
                    if self._holds_rows(quoted) and '""' not in quoted:
                        return False
                    found = found or bool(re.search(cell, quoted[1:-1]))
        except _BadQuotes:
            return False
        return found

    def batches(self, *, quoted: bool) -> Iterator[Batch]:
        """The rows that are not blank. A short row ends in empty cells, and one with too many is an error."""
        plain = rf'(?:[^" \n{self._escaped}][^\n{self._escaped}]*)?'
        cell = rf" *({QUOTED_CELL}|{plain})([\n{self._escaped}])"
        spaced = rf'\A(?:{cell})* +"'
        short: list[int] = []
        for first, text in self._whole_rows(plain) if quoted else self._blocks():
            # Arrow takes a quote after a space for text, and each of several separating spaces for a cell.
            if self._mark == " " or (quoted and ' "' in text and pc.match_substring_regex(text, spaced).as_py()):
                text = pc.replace_substring_regex(text, cell, r"\1\2").as_py()
            yield without_blank_rows(*self._split(first, text, quoted, short))
        if short:
            logger.warning(
                f"{self._source}: {len(short):,} rows have fewer cells than the header, the first on line {short[0]}. "
                "Their last columns are read as empty."
            )

    def _holds_rows(self, cell: str) -> bool:
        """Whether a cell looks like the rows that lie between the stray quotes of two titles."""
        return 0 < cell.count("\n") * (self._named - 1) <= cell.count(self._mark)

    def _blocks(self) -> Iterator[tuple[int, str]]:
        for first, block in read_blocks(self._source, self._encoding):
            above = max(self._header + 1 - first, 0)
            if body := block.split("\n", above)[-1]:
                yield first + above, body.replace(self._separator, self._mark)

    def _whole_rows(self, plain: str) -> Iterator[tuple[int, str]]:
        """Blocks that do not end within quotes. Arrow would let a quote that is never shut swallow the rows below."""
        cell = rf" *(?:{QUOTED_CELL}|{plain})"
        rows = rf"\A(?:{cell}(?:{self._escaped}{cell})*\n)*"
        rest = ""
        for first, block in self._blocks():
            line = first - rest.count("\n")
            text = rest + block
            rest = pc.replace_substring_regex(text, rows, "").as_py() if '"' in text else ""
            if whole := text[: len(text) - len(rest)]:
                yield line, whole
            if len(rest) > MAX_LINE_LENGTH:
                break
        if rest:
            line += whole.count("\n")
            raise _BadQuotes(
                f"{self._source}, line {line}: this row cannot be read. "
                "A cell that opens with a quote must end with one, and a quote inside it is written twice."
            )

    def _split(self, first: int, text: str, quoted: bool, short: list[int]) -> Batch:
        """Adds the lines of short rows to `short`."""
        uneven: list[csv.InvalidRow] = []

        def set_aside(row: csv.InvalidRow) -> str:
            uneven.append(row)
            return "skip"

        cells = self._parse(text, quoted, set_aside)
        places = np.array([row.number - 1 for row in uneven], dtype=int)
        even = np.delete(np.arange(len(cells) + len(places)), places)
        heights = np.ones(len(cells) + len(places), dtype=int)
        if '"' in text and len(heights) < text.count("\n"):
            heights[even] += sum(pc.count_substring(column, "\n").to_numpy() for column in cells.columns)
            heights[places] = [row.text.count("\n") + 1 for row in uneven]
        lines = first + np.cumsum(heights) - heights
        for place in np.flatnonzero(heights[even] > 1):
            if any(self._holds_rows(column[place].as_py()) for column in cells.columns):
                doubt = "a quoted cell seems to hold whole rows. If it should not, take out the quote that opens it."
                logger.warning(f"{self._source}, line {lines[even[place]]}: {doubt}")
                break
        if uneven:
            evened = [self._evened(row, line, short) for row, line in zip(uneven, lines[places], strict=True)]
            cells = pa.concat_tables([cells, self._parse("".join(evened), quoted)])
            cells = cells.take(np.argsort(np.append(even, places)))
        return lines, cells

    def _evened(self, row: csv.InvalidRow, line: int, short: list[int]) -> str:
        """The row's text with as many cells as the header."""
        count = min(row.actual_columns, self._named)
        if count < self._named and row.text.strip(f" \t{self._mark}") not in ("", "```"):
            short.append(line)
        if row.actual_columns < self._width:
            return row.text + self._mark * (self._width - row.actual_columns) + "\n"
        text, *surplus = row.text.rsplit(self._mark, row.actual_columns - count)
        if any(cell.strip() not in ("", '""') for cell in surplus):
            raise DataError(
                f"{self._source}, line {line}: {row.actual_columns} cells under a header of {self._width}. "
                f"Put double quotes around a cell that holds {self._separator!r}, or name the extra column."
            )
        return text + self._mark * (self._width - count) + "\n"

    def _parse(self, text: str, quoted: bool, if_uneven: Callable[[csv.InvalidRow], str] | None = None) -> pa.Table:
        names = [str(place) for place in range(self._width)]
        data = text.encode()
        return csv.read_csv(
            pa.py_buffer(data),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(
                delimiter=self._mark, quote_char=quoted and '"', ignore_empty_lines=False, invalid_row_handler=if_uneven
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
        )


def without_blank_rows(lines: np.ndarray, cells: pa.Table) -> Batch:
    blank = np.ones(len(lines), dtype=bool)
    for column in cells.columns:
        blank &= pc.binary_length(pc.utf8_trim_whitespace(column)).to_numpy() == 0
        if not blank.any():
            return lines, cells
    return lines[~blank], cells.filter(~blank)
