"""Numbers as spreadsheets spell them, in a column of text that may be too long to copy."""

import logging
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_vq.corpus.readers.table import Table
from recbole_vq.errors import DataError
from recbole_vq.progress import in_batches

logger = logging.getLogger(__name__)

MISSING = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n", "-")
ROWS_PER_PART = 200_000
SAMPLE_SIZE = 2_000


class Cells:
    """The cells of a column that hold a value, among the `rows` of bool. They are converted a part at a time."""

    def __init__(self, column: pd.Series, table: Table, rows: np.ndarray | None = None) -> None:
        self.column = column
        self.table = table
        self.filled = is_filled(column) if rows is None else is_filled(column) & rows
        places = np.flatnonzero(self.filled)
        self.sample = _plain(pa.array(column.iloc[places[:: len(places) // SAMPLE_SIZE + 1]]))

    def share(self, pattern: str) -> float:
        """How many fit `pattern`, by a sample from all over the column."""
        return pc.mean(fits(self.sample, pattern)).as_py() or 0.0

    def all_fit(self, pattern: str) -> bool:
        return self.share(pattern) == 1 and all(pc.all(fits(texts, pattern), min_count=0).as_py() for _, texts in self)

    def __iter__(self) -> Iterator[tuple[slice, pa.Array]]:
        for part in in_batches(len(self.column), ROWS_PER_PART, f"Reading {self.column.name}"):
            yield part, _plain(pa.array(self.column.iloc[part]).filter(self.filled[part]))

    def map(self, convert: Callable[[pa.Array], pa.Array | np.ndarray]) -> np.ndarray:
        """A float for each row of the column, NaN where there is no value or `convert` gives none."""
        values = np.full(len(self.column), np.nan)
        for part, texts in self:
            values[part][self.filled[part]] = np.asarray(convert(texts))
        return values

    def unread(self, values: np.ndarray) -> np.ndarray:
        return self.filled & np.isnan(values)

    def refuse(self, marked: np.ndarray, problem: str) -> DataError:
        """Names the first of the `marked` cells."""
        place = marked.argmax()
        cell = f"{self.column.iloc[place][:80]!r} in {self.column.name!r}"
        return self.table.refuse(self.column.index[place], f"{cell} {problem}")

    def series(self, values: np.ndarray, settled: dict[str, str]) -> pd.Series:
        """Its `attrs` hold the options that the column has settled, for a later file that may not."""
        result = pd.Series(values, index=self.column.index, copy=False)
        result.attrs = dict(settled)
        return result


def is_filled(column: pd.Series) -> np.ndarray:
    filled = np.empty(len(column), dtype=bool)
    for start in range(0, len(column), ROWS_PER_PART):
        texts = pa.array(column.iloc[start : start + ROWS_PER_PART]).cast(pa.large_string())
        filled[start : start + ROWS_PER_PART] = pc.invert(pc.is_in(pc.ascii_lower(texts), pa.array(MISSING)))
    return filled


def fits(texts: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(texts, f"^(?:{pattern})$")


def _plain(texts: pa.Array | pa.ChunkedArray) -> pa.Array:
    """With full-width digits and no-break spaces as plain ones."""
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.combine_chunks()
    texts = texts.cast(pa.string())
    return texts if pc.all(pc.string_is_ascii(texts)).as_py() else pc.utf8_normalize(texts, "NFKC")


def parse_numbers(
    column: pd.Series, table: Table, *, rows: np.ndarray | None = None, decimal: str | None = None
) -> pd.Series:
    """Read a column as floats, NaN where missing. `decimal` is the mark, where the column does not show it."""
    cells = Cells(column, table, rows)
    return cells.series(*numbers_in(cells, decimal))


def numbers_in(cells: Cells, decimal: str | None) -> tuple[np.ndarray, dict[str, str]]:
    """The numbers, and the decimal mark if they have settled it."""
    readings = _readings(cells)
    whole = {mark: values for mark, values in readings.items() if not cells.unread(values).any()}
    if not whole:
        unread = min(map(cells.unread, readings.values()), key=np.count_nonzero)
        raise cells.refuse(unread, "is not a number like the others. Correct or empty it.")
    typed = cells.column.name in cells.table.typed
    if typed and "." in whole and decimal != ".":
        _refuse_doubtful_text(cells)
    mark = "." if typed else decimal
    if len(whole) > 1 and not mark and (differs := cells.filled & (whole["."] != whole[","])).any():
        either = " or ".join(f"{values[differs.argmax()]:g}" for values in whole.values())
        raise cells.refuse(differs, f"could be {either}. Pass --decimal=. or --decimal=, to name the decimal mark.")
    mark = mark if mark in whole else next(iter(whole))
    largest = np.finfo(np.float32).max
    if (huge := (whole[mark] > largest) | (whole[mark] < -largest)).any():
        raise cells.refuse(huge, "is too large a number. Correct it.")
    return whole[mark], {"decimal": mark} if len(whole) == 1 and not typed else {}


def _refuse_doubtful_text(cells: Cells) -> None:
    """A column's real numbers are read with a point, which says nothing of how a text among them was meant."""
    name = str(cells.column.name)
    if name in cells.table.doubtful:
        row, text = cells.table.doubtful[name]
        raise cells.table.refuse(
            row,
            f"{text!r} in {name!r} is text among numbers, and its mark could set off thousands or decimals. "
            "Make it a number, or pass --decimal=. if the decimal mark is a point.",
        )


def holds_numbers(column: pd.Series, table: Table) -> bool:
    """Whether a column of distinct texts holds quantities. Codes such as 007, and very long ones, are text."""
    cells = Cells(column, table)
    if not cells.filled.any() or column.str.fullmatch(r"0\d+|\d{16,}").any():
        return False
    unread = min(map(cells.unread, _readings(cells).values()), key=np.count_nonzero)
    if 0 < unread.sum() <= cells.filled.sum() / 2:
        problem = "is not a number, so the column is kept as text. If it holds quantities, correct or empty such cells."
        logger.warning(cells.refuse(unread, problem))
    return not unread.any()


def _readings(cells: Cells) -> dict[str, np.ndarray]:
    """The values under each decimal mark."""
    if cells.all_fit(r"-?\d+"):
        return dict.fromkeys(".,", cells.map(lambda texts: texts.cast(pa.float64())))
    return {mark: cells.map(partial(_read, decimal=mark)) for mark in ".,"}


def _read(cells: pa.Array, decimal: str) -> pa.Array:
    coded = cells.dictionary_encode()
    texts = pc.replace_substring(pc.replace_substring_regex(coded.dictionary, "[$€£¥%'’ ]", ""), "\u2212", "-")
    texts = pc.replace_substring_regex(texts, r"^\((.*)\)$|^(.*)-$", r"-\1\2")  # Accountants' negatives: (5) and 5-.
    group = "," if decimal == "." else "."
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group}]\d{{2,3}})*[{group}]\d{{3}})"
    texts = pc.if_else(fits(texts, rf"[+-]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?"), texts, None)
    plain = pc.replace_substring(pc.replace_substring(texts, group, ""), decimal, ".")
    return plain.cast(pa.float64()).take(coded.indices)
