"""What every format of a user's own table has in common: named columns of text."""

import difflib
import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_vq.corpus.readers.coded import Coder
from recbole_vq.corpus.readers.ids import id_text
from recbole_vq.errors import DataError
from recbole_vq.progress import with_progress

ROWS_PER_BATCH = 250_000
BETWEEN_VALUES = "\x1f"
"""Joins the values of a list in a cell. In an item's text it becomes a space, as any control character does."""
A_LIST = "holds a list. Give each of its values a row of its own, as DataFrame.explode does."
_AN_OBJECT = "holds an object. Move the value you want to a column of its own."
_ROUNDED = "is a float32, which has lost its last digits. Export it from its source again, as text or as integers."
_EITHER_MARK = re.compile(r"\D{0,3}[1-9]\d{0,2}[.,]\d{3}\D{0,3}")
"""Such as 1.200, whose mark may set off thousands or decimals."""

Batch = tuple[np.ndarray, pa.Table]
"""The numbers of some rows, and their cells."""


def plain_name(name: str) -> str:
    """A column name without the case, spaces and punctuation in which exports differ."""
    return "".join(filter(str.isalnum, name.casefold())) or name.strip()


class Table(ABC):
    """A table whose `columns` are known, and whose rows are read on demand.

    Reading notes what text cannot show: the columns that are `typed` as numbers, whose decimal mark is a point, and
    the first row of each column that is `unfit` to be an id or a time, with the reason. Where a column can mix
    numbers and text, `doubtful` has its first text that reads as two different numbers.
    """

    columns: list[str]
    unit = "line"
    advice = ""
    """What else to try when a column is not found."""
    max_rows: int | None = None

    def __init__(self, name: object) -> None:
        self.name = str(name)
        self.typed: set[str] = set()
        self.unfit: dict[str, tuple[int, str]] = {}
        self.doubtful: dict[str, tuple[int, str]] = {}

    def read(self, columns: Iterable[str], *, coded: Collection[str] = (), spare: Collection[str] = ()) -> pd.DataFrame:
        """The cells as trimmed text, "" where empty, indexed by line or row number. Those `coded` are categories.

        `spare` columns are read too, as categories. Nobody asked for them, so an object there is empty, and no error.
        """
        gathered: dict[str, Any] = {name: Coder() if name in coded else [] for name in columns}
        gathered |= {name: Coder() for name in spare}
        runs = []
        count = 0
        for lines, cells in with_progress(self._batches(list(gathered)), f"Reading {self.name}"):
            count += len(lines)
            if self.max_rows is not None and count > self.max_rows:
                limit = f"at most {self.max_rows:,} rows are read at once"
                raise DataError(f"{self.name} is too long: {limit}. Split the table, or train again.")
            if not len(lines):
                continue
            unbroken = lines[-1] - lines[0] == len(lines) - 1
            runs.append(pd.RangeIndex(lines[0], lines[-1] + 1) if unbroken else pd.Index(lines))
            for name, chunks in gathered.items():
                chunks.append(pc.utf8_trim_whitespace(self._texts(cells[name].combine_chunks(), name, lines)))
        self.refuse_unfit(name for name, (_, why) in self.unfit.items() if why == _AN_OBJECT and name not in spare)
        for name, chunks in gathered.items():
            if isinstance(chunks, Coder):
                gathered[name] = chunks.column()
            else:
                gathered[name] = pd.arrays.ArrowStringArray(pa.chunked_array(chunks, pa.large_string()))
        return pd.DataFrame(gathered, index=pd.RangeIndex(0).append(runs), copy=False)

    def find(self, name: str, option: str) -> str:
        """The column that the user means by `name`, which they passed as `option`."""
        found = self._matches(name)
        if len(found) > 1:
            raise DataError(f"{self.name}: {option}={name} fits the columns {found}. Rename all but one.")
        if not found:
            nearest = difflib.get_close_matches(name, self.columns, n=1)
            raise DataError(
                f"{self.name} has no column {name!r}. Set {option} to one of {self.listing()}."
                + (f" Did you mean {nearest[0]!r}?" if nearest else self.advice)
            )
        return found[0]

    def present(self, names: Iterable[str]) -> list[str]:
        """The columns that go by any of `names`, in the order of `names`."""
        return list(dict.fromkeys(column for name in names for column in self._matches(name)))

    def listing(self) -> str:
        return ", ".join(repr(column[:40]) for column in self.columns[:40]) or "its columns, once it has some"

    def refuse(self, number: int, problem: str) -> DataError:
        return DataError(f"{self.name}, {self.unit} {number}: {problem}")

    def refuse_unfit(self, columns: Iterable[str]) -> None:
        for column in filter(self.unfit.__contains__, columns):
            number, reason = self.unfit[column]
            raise self.refuse(number, f"{column!r} {reason}")

    def _matches(self, name: str) -> list[str]:
        exact = [column for column in self.columns if column == name]
        return exact or [column for column in self.columns if plain_name(column) == plain_name(name)]

    @abstractmethod
    def _batches(self, columns: list[str]) -> Iterator[Batch]:
        """The rows in their order, in batches of any size and with columns of any type."""

    def _note(self, name: str, lines: np.ndarray, unfit: pa.Array, reason: str) -> None:
        if (place := pc.index(unfit, True).as_py()) >= 0:
            self.unfit.setdefault(name, (lines[place], reason))

    def _texts(self, column: pa.Array, name: str, lines: np.ndarray) -> pa.Array:
        """A column of any Arrow type, as large strings with no nulls."""
        if pa.types.is_dictionary(column.type):
            values = column.dictionary
            column = (values.cast(pa.large_string()) if values.type == pa.string_view() else values).take(
                column.indices
            )
        if isinstance(column, pa.ExtensionArray):
            column = column.storage
        kind = column.type
        if kind == pa.binary(16):
            return self._from_values([cell and uuid.UUID(bytes=cell) for cell in column.to_pylist()], name, lines)
        if pa.types.is_nested(kind) or pa.types.is_duration(kind):
            return self._from_values(column.to_pylist(), name, lines)
        if pa.types.is_floating(kind):
            column = self._from_floats(column, name, lines)
        elif pa.types.is_decimal(kind):
            self.typed.add(name)
            column = pc.replace_substring_regex(column.cast(pa.string()), r"\.0+$|^(0)E-\d+$", r"\1")
        elif pa.types.is_timestamp(kind) and kind.tz:
            in_utc = column.cast(pa.timestamp(kind.unit)).cast(pa.string())
            column = pc.binary_join_element_wise(in_utc, "Z", "")
        try:
            return column.cast(pa.large_string()).fill_null("")
        except pa.ArrowException as error:
            raise DataError(f"{self.name}: {name!r} cannot be read ({error}). Export it as text.") from error

    def _from_floats(self, column: pa.Array, name: str, lines: np.ndarray) -> pa.Array:
        """Whole numbers in full, as far as the type holds them exactly."""
        self.typed.add(name)
        wide = column.cast(pa.float64())
        exact = pc.less_equal(pc.abs(wide), 2.0 ** (np.finfo(column.type.to_pandas_dtype()).nmant + 1))
        if column.type != pa.float64():
            self._note(name, lines, pc.and_not(pc.is_finite(wide), exact), _ROUNDED)
        whole = pc.and_(pc.equal(pc.floor(wide), wide), exact)
        integers = pc.if_else(whole, wide, None).cast(pa.int64())
        others = pc.if_else(pc.or_(whole, pc.is_nan(wide)), None, column)
        return pc.coalesce(integers.cast(pa.string()), others.cast(pa.string()))

    def _from_values(self, values: Iterable[object], name: str, lines: Iterable[int]) -> pa.Array:
        texts = [self._text(value, name, line) for value, line in zip(values, lines, strict=True)]
        return pa.array(texts, pa.large_string())

    def _text(self, value: object, column: str, number: int) -> str:
        """A cell that a library gave as a Python value."""
        match value:
            case str():
                if type(value) is str and _EITHER_MARK.fullmatch(value):
                    self.doubtful.setdefault(column, (number, value))
                # Half of an escaped emoji, left by a cut title, is valid JSON but no character.
                return value if value.isascii() else value.encode(errors="replace").decode()
            case list() | tuple() | set() | np.ndarray():
                if len(value) > 1:
                    self.unfit.setdefault(column, (number, A_LIST))
                return BETWEEN_VALUES.join(filter(None, (self._text(part, column, number) for part in value)))
            case dict():
                self.unfit[column] = number, _AN_OBJECT
                return ""
            case _ if pd.isna(value):
                return ""
            case bool():
                return str(value).lower()
            case Decimal():
                self.typed.add(column)
                return f"{value:.0f}" if value == value.to_integral_value() else f"{value:f}"
            case float() | np.floating():
                self.typed.add(column)
                if isinstance(value, np.float32) and abs(value) > 2**24:
                    self.unfit.setdefault(column, (number, _ROUNDED))
                return id_text(value) if abs(float(value)) <= 2**53 else str(value)
            case timedelta():
                return self._text(value.total_seconds(), column, number)
            case date():
                return value.isoformat()
        return str(value)
