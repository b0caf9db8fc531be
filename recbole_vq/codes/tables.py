"""Tables of item codes as files: the `index.json` of LETTER and its successors, or an array."""

import json
import re
from collections import Counter
from pathlib import Path
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np
import pandas as pd

from recbole_vq.codes.quantiser import CENTROIDS
from recbole_vq.corpus.readers.source import Source
from recbole_vq.corpus.readers.text import check_decoded, open_text
from recbole_vq.errors import DataError
from recbole_vq.files import write_text

_TOKEN = re.compile(r"<[A-Za-z]+_(\d{1,9})>")
_FORMATS = 'Give JSON such as {"item": ["<a_128>", "<b_241>"]}, or a .npy matrix of integers with a row per item.'


class CodeTable(NamedTuple):
    """`codes` is [items, positions] of uint8. `ids` is None for an array, which does not name its rows."""

    ids: list[str] | None
    codes: np.ndarray

    def rows_of(self, items: list[str], listed: pd.Index | None, path: Path) -> np.ndarray:
        """Each item's row, or -1. An array follows the `listed` ids, and without them an id is a row number."""
        if self.ids is not None:
            return pd.Index(self.ids).get_indexer(items)
        if listed is None:
            if other := next((item for item in items if not item.isdecimal()), None):
                raise DataError(
                    f"The rows of {path} are matched to items by number, and the id {other!r} is not one. Give JSON "
                    'that names each item, such as {"item": [128, 241]}.'
                )
            return pd.RangeIndex(len(self.codes)).get_indexer([*map(int, items)])
        if len(listed) != len(self.codes):
            raise DataError(
                f"{path} has {len(self.codes):,} rows, and the data set lists {len(listed):,} items. Save one row per "
                "item, in the order of its .item file."
            )
        return listed.get_indexer(items)


def read_code_table(path: Path) -> CodeTable:
    """From a `.npy` file, or else from JSON, whose codes are tokens or plain numbers. Either may be compressed."""
    if not path.is_file():
        raise DataError(f"There is no file of codes {path}. {_FORMATS}")
    source = Source(path)
    ids, codes = _read_array(source) if source.suffix == ".npy" else _read_json(source)
    if codes.ndim != 2 or not codes.size or codes.dtype.kind not in "iu":
        raise DataError(f"{path} holds {codes.dtype} of shape {codes.shape}. {_FORMATS}")
    for row, position in np.argwhere((codes < 0) | (codes >= CENTROIDS))[:1]:
        raise DataError(
            f"{path}: {_row_name(ids, row)} has the code {codes[row, position]}. A position is one byte, so number "
            f"the codes of each from 0 to {CENTROIDS - 1}, with codebooks of at most {CENTROIDS}."
        )
    return CodeTable(ids, codes.astype(np.uint8))


def write_code_table(path: Path, ids: list[str], codes: np.ndarray) -> None:
    """As LETTER's `index.json`, with an item on each line."""
    rows = zip(ids, codes.tolist(), strict=True)
    lines = (f"{json.dumps(item)}: {json.dumps(tokens_of(code))}" for item, code in rows)
    write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


def tokens_of(code: list[int]) -> list[str]:
    return [f"<{position_name(position)}_{value}>" for position, value in enumerate(code)]


def position_name(position: int) -> str:
    """a to z, and then aa, ab and so on."""
    earlier, last = divmod(position, len(ascii_lowercase))
    return (position_name(earlier - 1) if earlier else "") + ascii_lowercase[last]


def _read_array(source: Source) -> tuple[list[str] | None, np.ndarray]:
    try:
        with source.open() as file:
            codes = np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise DataError(f"{source}: cannot read codes ({error}). {_FORMATS}") from error
    # `recbole-vq export` names its rows in a second file.
    names = source.path.with_name("item_ids.json")
    if source.path.name != "item_codes.npy" or not names.is_file():
        return None, codes
    ids = _parsed(Source(names))
    if not isinstance(ids, list) or codes.shape[:1] != (len(ids),):
        raise DataError(f"{names} does not list an id for each row of {source}. Export both again.")
    return [*map(str, ids)], codes


def _read_json(source: Source) -> tuple[list[str] | None, np.ndarray]:
    content = _parsed(source)
    if not (content and isinstance(content, dict | list)):
        raise DataError(f"{source} holds no codes. {_FORMATS}")
    ids = [*content] if isinstance(content, dict) else None
    rows = [*content.values()] if isinstance(content, dict) else content
    codes = []
    for number, row in enumerate(rows):
        code = [*map(_number_in, row)] if isinstance(row, list) else []
        if not code or None in code:
            raise DataError(f"{source}: {_row_name(ids, number)} has {row!r:.80}, which is no code. {_FORMATS}")
        if len(code) != len(rows[0]):
            raise DataError(
                f"{source}: {_row_name(ids, number)} has {len(code)} positions, and {_row_name(ids, 0)} has "
                f"{len(rows[0])}. Give every item as many."
            )
        codes.append(code)
    return ids, np.array(codes)


def _parsed(source: Source) -> object:
    def without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
        for item, count in Counter(key for key, _ in pairs).most_common(1):
            if count > 1:
                raise DataError(f"{source} names the item {item!r} {count} times. Keep one of its codes.")
        return dict(pairs)

    with open_text(source, None) as file:
        text = file.read()
    check_decoded(text, source, 1, None)
    try:
        return json.loads(text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        raise DataError(f"{source}, line {error.lineno}: not JSON ({error.msg}). {_FORMATS}") from error


def _number_in(token: object) -> int | None:
    if isinstance(token, str) and (match := _TOKEN.fullmatch(token)):
        return int(match[1])
    return token if type(token) is int else None


def _row_name(ids: list[str] | None, row: int) -> str:
    return f"row {row}" if ids is None else f"the item {ids[row]!r}"
