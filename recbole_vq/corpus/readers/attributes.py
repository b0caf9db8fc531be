"""Which type a column of attributes has, and its cells as that type holds them."""

import ast
import csv
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from recbole_vq.corpus.attributes import BAR, AttributeType, are_truths, date_cells, list_cell, truth_of
from recbole_vq.corpus.readers.atomic import AtomicTable
from recbole_vq.corpus.readers.ids import SHEET_ERRORS
from recbole_vq.corpus.readers.numbers import Cells, holds_numbers, parse_numbers
from recbole_vq.corpus.readers.recipe import Recipe
from recbole_vq.corpus.readers.table import BETWEEN_VALUES, Table
from recbole_vq.corpus.readers.text import tidy
from recbole_vq.corpus.readers.times import from_dates

_NO_DATE = r"\D*|[0\W]+"
"""Such as "TBA", or MySQL's 0000-00-00."""
_LONGEST_LIST = 100_000


class Column(NamedTuple):
    """`values` are None or NaN where missing. `spelling` is a date's order, or what stands between a list's values."""

    type: AttributeType
    values: list[Any]
    spelling: str | None = None
    decimal: str | None = None


def read_attribute(name: str, distinct: pd.Series, table: Table, recipe: Recipe) -> Column:
    """`distinct` has the first cell with each text. What the recipe knows of the column wins over what it shows."""
    distinct = distinct.mask(distinct.str.lower().isin(SHEET_ERRORS), "")
    cells = Cells(distinct, table)
    wanted = recipe.attribute_types.get(name)
    spelling = recipe.spellings.get(name)
    is_open = wanted is None and recipe.numeric is None
    if wanted == "number" or name in (recipe.numeric or ()) or (is_open and holds_numbers(distinct, table)):
        numbers = parse_numbers(distinct, table, decimal=recipe.decimal)
        return Column("number", numbers.tolist(), decimal=numbers.attrs.get("decimal"))
    if wanted == "boolean" or (is_open and cells.filled.any() and are_truths(distinct[cells.filled])):
        return _booleans(cells, name)
    if wanted == "date" or (is_open and cells.share(r".*\b(19|20)\d\d\b.*") >= 0.5):
        seconds, settled = from_dates(cells, spelling or recipe.date_order)
        if wanted or cells.unread(seconds).sum() <= cells.filled.sum() / 2:
            return _dates(cells, name, seconds, settled.get("date_order"))
    if wanted != "text":
        lists = _lists(distinct, table, spelling, is_asked_for=wanted == "list" and recipe.numeric is None)
        if lists:
            return lists
    return Column("text", [tidy(text) or None for text in distinct])


def _or_text(name: str) -> str:
    return f"Correct or empty it, or read the column with --attribute_types={name}:text."


def _booleans(cells: Cells, name: str) -> Column:
    truths = [truth_of(text) for text in cells.column]
    if (others := cells.filled & pd.isna(truths)).any():
        raise cells.refuse(others, f"is neither true nor false. {_or_text(name)}")
    return Column("boolean", truths)


def _dates(cells: Cells, name: str, seconds: np.ndarray, order: str | None) -> Column:
    says_none = cells.column.str.fullmatch(_NO_DATE).to_numpy(dtype=bool)
    if (others := cells.unread(seconds) & ~says_none).any():
        raise cells.refuse(others, f"is not a date like the others. {_or_text(name)}")
    return Column("date", [cell or None for cell in date_cells(seconds)], order)


def _lists(distinct: pd.Series, table: Table, separator: str | None, *, is_asked_for: bool) -> Column | None:
    """None if each cell has one value."""
    texts = [_unbracketed(text).replace(BETWEEN_VALUES, BAR) for text in distinct]
    shows_lists = any(BAR in text or text != cell for text, cell in zip(texts, distinct, strict=True))
    marks = ",;"
    if isinstance(table, AtomicTable) and table.types[str(distinct.name)] == "token_seq":
        marks += " "
    if not (separator or shows_lists):
        separator = next((mark for mark in marks if _separates(mark, texts, is_asked_for)), None)
    if not (is_asked_for or shows_lists or separator):
        return None
    values = [list_cell(map(tidy, text.split(separator or BAR))) or None for text in texts]
    return Column("list", values, separator)


def _unbracketed(text: str) -> str:
    """A list that a CSV file spells as JSON or Python does, or as PostgreSQL does, with bars between its values."""
    if len(text) > _LONGEST_LIST:
        return text
    if text.startswith("{") and text.endswith("}") and ":" not in text:
        return BAR.join(next(csv.reader([tidy(text[1:-1])], escapechar="\\"), []))
    if text.startswith("[") and text.endswith("]"):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return BAR.join(_flattened(ast.literal_eval(text)))
    return text


def _flattened(value: object) -> list[str]:
    if isinstance(value, list | tuple):
        return [text for part in value for text in _flattened(part)]
    return [] if value is None else [str(value)]


def _separates(mark: str, texts: list[str], is_asked_for: bool) -> bool:
    """Whether what follows `mark` also leads other cells, as genres do. The "Inc." of "Acme, Inc." leads none."""
    cells = [[part.strip().casefold() for part in text.split(mark)] for text in texts]
    several = [parts for parts in cells if len(parts) > 1]
    if is_asked_for or not several:
        return bool(several)
    leaders = {parts[0] for parts in cells if parts[0]}
    return sum(not leaders.isdisjoint(set(parts[1:]) - {parts[0]}) for parts in several) > len(several) / 2
