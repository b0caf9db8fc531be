"""Ids: their spelling as text, finding them among known ones, and a file that lists them."""

import csv
import hashlib
import logging
import re
from collections.abc import Container, Iterable
from pathlib import Path

import numpy as np

from recbole_vq.corpus.readers.text import read_lines
from recbole_vq.errors import DataError

logger = logging.getLogger(__name__)

_WHOLE_NUMBER = re.compile(r"(-?(?:0|[1-9][0-9]*))(\.0)?")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([,.'’ \u00a0\u202f])[0-9]{3}(?:\1[0-9]{3})*")
_LONGEST_NUMBER = 20

SHEET_ERRORS = ("#n/a", "#ref!", "#value!", "#div/0!", "#name?", "#null!", "#num!")
_NULLS = ("null", "(null)", "<null>", "[null]", "none", "(none)", "nil", "<nil>", "nan", "nat", "<na>", "n/a", "\\n")
_UNSET = ("undefined", "[object object]", "(not set)", "(not provided)", "(unknown)", "(blank)", "(empty)")
NO_IDS = frozenset({"", "-", *_NULLS, *_UNSET, *SHEET_ERRORS})
"""In lower case, what databases, scripts and trackers write where there is no id. NA may be someone's initials."""


def is_no_id(value: object) -> bool:
    """Whether `value` stands for a missing user or item, as NULL, NaN and undefined do."""
    return str(value).strip().lower() in NO_IDS


def id_text(value: object) -> str:
    """An id as text. pandas turns whole numbers into floats when one is missing, so 17850.0 is "17850"."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def find_id(value: object, known: Container[str]) -> str:
    """The id among `known` that `value` names, or else `value` as text. "17850" and "17850.0" stand for each other."""
    text = id_text(value)
    if text in known or not (number := _WHOLE_NUMBER.fullmatch(text)):
        return text
    other = number[1] if number[2] else f"{text}.0"
    return other if other in known else text


def respellings(text: str) -> list[str]:
    """The other ids that a spreadsheet would take for the same number: 17850 for "17,850", and 007 for "7"."""
    digits = _ungrouped(text.removesuffix(".0")).lstrip("0")
    if not (digits.isascii() and digits.isdecimal()):
        return []
    padded = (digits.zfill(width) for width in range(len(digits), _LONGEST_NUMBER + 1))
    return [other for other in padded if other != text]


def _ungrouped(text: str) -> str:
    """Without the marks between thousands, if it is a whole number that has them."""
    grouped = _GROUPED.fullmatch(text)
    return text.replace(grouped[1], "") if grouped else text


def basket_numbers(ids: Iterable[object], times: np.ndarray | None = None) -> np.ndarray:
    """An int64 for each basket id, the same in every process. Events with an empty id are grouped by their time."""
    numbers: dict[object, int] = {}
    found = []
    for row, key in enumerate(ids):
        if key == "":
            key = f"\t{row}" if times is None else f"\t{float(times[row])!r}"
        if key not in numbers:
            numbers[key] = _basket_number(id_text(key))
        found.append(numbers[key])
    return np.array(found, dtype=np.int64)


def _basket_number(text: str) -> int:
    """A whole number is itself, so baskets that were written out as numbers are read back as they were."""
    if whole := _WHOLE_NUMBER.fullmatch(_ungrouped(text)):
        text = whole[1]
        if len(text) <= _LONGEST_NUMBER and -(2**63) <= int(text) < 2**63:
            return int(text)
    return int.from_bytes(hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()) >> 1


def read_ids(path: Path) -> list[str]:
    """One id on each line, as typed or as a spreadsheet saves a single column."""
    ids = []
    for number, line in read_lines(path, None):
        if (cell := _only_cell(line.strip())) is None:
            raise DataError(
                f"{path}, line {number}: {line.strip()!r:.60} is not one id. Write one on each line, and put an "
                'id that holds a comma in "double quotes".'
            )
        if cell:
            ids.append(cell)
    if not ids:
        logger.warning("%s holds no ids.", path)
    return ids


def _only_cell(line: str) -> str | None:
    try:
        cells = [cell.strip() for cell in next(csv.reader([line], strict=True)) if cell.strip()]
    except csv.Error:
        return None
    return None if len(cells) > 1 or "\t" in line else "".join(cells)
