"""Rows of cells as people lay them out: titles above the header, gaps, and a total at the end."""

import logging
import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from recbole_vq.corpus.readers.table import Batch, Record, Table, collect, plain_name

logger = logging.getLogger(__name__)

HEADER_LINES = 50
_TOTAL = re.compile(r"(grand |sub-?)?totals?:?|sum:?", re.IGNORECASE)

Layout = TypeVar("Layout")
Row = tuple[int, int, list[str]]
"""The first line, the last line and the cells."""


class PlainRows(NamedTuple):
    """Lines from `first` on that each hold a whole row. None is empty, the last, or like the header."""

    first: int
    cells: pa.Table


def named(cells: Sequence[str], expected: Collection[str]) -> int:
    """How many of the `expected` columns a row names."""
    return len(set(map(plain_name, expected)) & set(map(plain_name, cells)))


def likeliest_header(
    candidates: Iterable[tuple[int, Layout, list[str]]], expected: Collection[str]
) -> tuple[int, Layout, list[str]]:
    """Of (number, layout, cells), the first that names the most of the `expected` columns."""
    number, layout, cells = max(
        candidates, key=lambda row: (named(row[2], expected), len(row[2]) > 1, -row[0], len(row[2]))
    )
    while not cells[-1]:
        cells.pop()
    return number, layout, cells


class GridTable(Table):
    """`header` is the number of the header's row, or 0 where the user named the columns."""

    header = 0
    surplus_cure = "Name the extra column."

    @abstractmethod
    def _rows(self) -> Iterator[Row | PlainRows]:
        """The rows below the header."""

    def _openings(self) -> set[str]:
        """How a row that repeats the header begins."""
        name = self.columns[0]
        return {name, name.lower(), name.upper(), name.title()}

    def _batches(self, columns: list[str]) -> Iterator[Batch]:
        return collect(self._records([self.columns.index(name) for name in columns]), columns)

    def _body(self) -> Iterator[Row | PlainRows]:
        """The rows that are not empty, but for a closing total."""
        held: Row | None = None
        for row in self._rows():
            if isinstance(row, PlainRows):
                if held:
                    yield held
                yield row
                held = None
                continue
            cells = row[2]
            if (cells and cells[0].strip()) or "".join(cells).strip():
                if held:
                    yield held
                held = row
        if not held or "".join(held[2]).strip() == "```":  # The end of a table that was copied from Markdown.
            return
        filled = [cell.strip() for cell in held[2] if cell.strip()]
        total = _TOTAL.fullmatch(filled[0])
        if total and (total[1] or len(filled) < len(self.columns)):
            logger.warning(f"{self.name}, {self.unit} {held[0]}: the closing row {filled[0]!r} is skipped.")
            return
        if total:
            logger.warning(f"{self.name}, {self.unit} {held[0]}: the row {filled[0]!r} is kept. If a sum, remove it.")
        yield held

    def _records(self, places: list[int]) -> Iterator[Record | Batch]:
        width, names = len(self.columns), [*map(plain_name, self.columns)]
        openings = self._openings()
        counts: Counter[str] = Counter()
        firsts: dict[str, int] = {}

        def note(oddity: str, line: int) -> None:
            counts[oddity] += 1
            firsts.setdefault(oddity, line)

        for row in self._body():
            if isinstance(row, PlainRows):
                yield row.first + np.arange(len(row.cells)), row.cells.select(places)
                continue
            first, last, cells = row
            if len(cells) < width:
                note("have fewer cells than the header, so their last columns are read as empty", first)
                cells += [""] * (width - len(cells))
            elif len(cells) > width and "".join(cells[width:]).strip():
                raise self.refuse(first, f"{len(cells)} cells under a header of {width}. {self.surplus_cure}")
            if cells[0].strip() in openings and [*map(plain_name, cells[:width])] == names:
                note("repeat the header and are skipped", first)
                continue
            if last > first:
                note("have a quoted cell that runs over several lines", first)
            yield first, [cells[place] for place in places]
        if self.header > 1:
            logger.info(f"{self.name}: the header is on {self.unit} {self.header}; all above it is skipped.")
        for oddity, count in counts.items():
            logger.warning(f"{self.name}: {count:,} rows {oddity} (the first on {self.unit} {firsts[oddity]}).")
