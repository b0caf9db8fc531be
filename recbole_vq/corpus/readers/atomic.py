"""RecBole's atomic files, read exactly: no guessing at missing values, no row lost or shifted."""

import logging
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_vq.corpus.readers.quoting import is_quoted, quoted, quoted_rows
from recbole_vq.corpus.readers.source import Source, as_source
from recbole_vq.corpus.readers.text import read_blocks
from recbole_vq.errors import DataError
from recbole_vq.files import replacing

logger = logging.getLogger(__name__)

FIELD_TYPES = ("token", "token_seq", "float", "float_seq")
ROWS_PER_WRITE = 100_000
ROWS_PER_READ = 10_000
_WRAPPED = re.compile(r'"([^"]|"")*"')
_CSV_QUOTED = r'^"[^"]*(""[^"]*)+"$'  # How pandas and spreadsheets write a cell that holds a quote.


def read_header(path: Path | Source, *, separator: str = "\t", encoding: str = "utf-8-sig") -> dict[str, str]:
    """Map each field's name to its type, in the file's order."""
    for numbers, rows in _split_rows(as_source(path), separator, encoding):
        cells = [cell[1:-1] if _WRAPPED.fullmatch(cell) else cell for cell in map(str.strip, rows[0].as_py())]
        return _parse_header(cells, f"{path}, line {numbers[0]}", separator)
    raise DataError(f"{path} is empty. Its first line must be a header, such as user_id:token<TAB>item_id:token.")


def read_atomic(
    path: Path | Source, *, columns: Collection[str] | None = None, separator: str = "\t", encoding: str = "utf-8-sig"
) -> pd.DataFrame:
    """Read an atomic file, indexed by line number, with its columns in the file's order.

    Float fields are float64, NaN where empty. All others are `str` as typed but for surrounding white space, and
    sequences are not split.
    """
    path = as_source(path)
    types = read_header(path, separator=separator, encoding=encoding)
    if absent := [name for name in columns or () if name not in types]:
        raise DataError(
            f"{path} has no field {', '.join(map(repr, absent))}. Its header names {', '.join(types)}: "
            "use one of those, or correct the header."
        )
    wanted = {name: place for place, name in enumerate(types) if columns is None or name in columns}
    chunks: dict[str, list[pa.Array]] = {name: [] for name in wanted}
    lines, short, doubtful = [], [], [np.empty(0, dtype=np.int64)]
    has_quoting = _has_quoting(path, separator, encoding)
    for block, (numbers, rows) in enumerate((_unquote_rows if has_quoting else _split_rows)(path, separator, encoding)):
        if block == 0:
            numbers, rows = numbers[1:], rows[1:]
        _refuse_surplus(rows, len(types), path, numbers)
        lines.append(numbers)
        short.append(numbers[pc.list_value_length(rows).to_numpy() < len(types)])
        for name, place in wanted.items():
            cells = pc.utf8_trim_whitespace(_cells(rows, place))
            if has_quoting:
                cells = pc.replace_substring_regex(cells, r"\s*[\t\n]\s*", " ")
            elif types[name].startswith("token"):
                doubtful.append(numbers[np.asarray(pc.match_substring_regex(cells, _CSV_QUOTED))])
            chunks[name].append(_floats(cells, name, path, numbers) if types[name] == "float" else cells)
    if len(cut := np.concatenate(short)):
        logger.warning(
            f"{path}: {len(cut):,} rows have fewer cells than the header, the first on line {cut[0]}. "
            "Their last fields are read as empty."
        )
    if len(wrapped := np.concatenate(doubtful)):
        logger.warning(
            f"{path}: {len(wrapped):,} cells look quoted as in CSV, the first on line {wrapped.min()}. Other quotes "
            "in the file break CSV's rules, so all are read as text. If they are not, save it with quoting throughout."
        )
    data = {name: _to_numpy(chunks.pop(name)) for name in wanted}
    return pd.DataFrame(data, index=np.concatenate(lines), copy=False)


def write_atomic(path: Path, frame: pd.DataFrame, types: Mapping[str, str]) -> None:
    """Write the columns named in `types`, in that order, so that `read_atomic` gives them back."""
    header = [f"{name}:{kind}" for name, kind in types.items()]
    _parse_header(header, str(path), "\t")

    def write(draft: Path, *, quoting: bool) -> None:
        with draft.open("w", encoding="utf-8", newline="\n") as file:
            file.write("\t".join(header) + "\n")
            for start in range(0, len(frame), ROWS_PER_WRITE):
                part = frame.iloc[start : start + ROWS_PER_WRITE]
                columns = [_spell(part[name], kind, path) for name, kind in types.items()]
                if quoting:
                    columns = [[quoted(cell) if '"' in cell else cell for cell in cells] for cells in columns]
                file.write("\n".join(map("\t".join, zip(*columns, strict=True))) + "\n")

    with replacing(path) as draft:
        write(draft, quoting=False)
        if _has_quoting(Source(draft), "\t", "utf-8"):  # The cells' own quotes would pass for CSV's.
            write(draft, quoting=True)


def _has_quoting(source: Source, separator: str, encoding: str) -> bool:
    """A writer that quotes does so in the header, or around cells that need it. Else "Heat" is a title in quotes."""
    if not is_quoted(source, encoding, separator):
        return False
    needs_quotes = re.compile(f'["\\n,{re.escape(separator)}]')
    for place, (_, text, cells) in enumerate(quoted_rows(source, encoding, separator)):
        if '"' in text and (place == 0 or any(needs_quotes.search(cell) and quoted(cell) in text for cell in cells)):
            return True
    return False


def _unquote_rows(source: Source, separator: str, encoding: str) -> Iterator[tuple[np.ndarray, pa.ListArray]]:
    rows = ((number, cells) for number, _, cells in quoted_rows(source, encoding, separator) if "".join(cells).strip())
    while block := list(islice(rows, ROWS_PER_READ)):
        numbers, cells = zip(*block, strict=True)
        yield np.array(numbers), pa.array(cells, pa.list_(pa.string()))


def _split_rows(path: Source, separator: str, encoding: str) -> Iterator[tuple[np.ndarray, pa.ListArray]]:
    """Yield the line numbers and the cells of the lines that are not blank, a block at a time."""
    with closing(read_blocks(path, encoding)) as blocks:
        for first, text in blocks:
            lines = pc.split_pattern(pa.array([text]), "\n").flatten()
            content = pc.utf8_trim_whitespace(pc.replace_substring(lines, separator, ""))
            filled = np.flatnonzero(pc.binary_length(content).to_numpy())
            if len(filled):
                yield first + filled, pc.split_pattern(lines.take(filled), separator)


def _parse_header(cells: list[str], where: str, separator: str) -> dict[str, str]:
    while cells and not cells[-1].strip():
        cells = cells[:-1]
    types: dict[str, str] = {}
    for cell in cells:
        name, _, kind = (part.strip() for part in cell.partition(":"))
        if ":" in kind:
            raise DataError(
                f"{where}: the header {cell[:80]!r} is not divided by {separator!r}. "
                "Save the file with that separator, or set field_separator to the one it has."
            )
        if not name or kind not in FIELD_TYPES:
            raise DataError(
                f"{where}: the header cell {cell[:80]!r} is not name:type, with a type among {', '.join(FIELD_TYPES)}. "
                "Correct the header, or convert a plain table with `recbole-vq prepare`."
            )
        if name in types:
            raise DataError(f"{where}: the header names {name!r} twice. Rename one of them.")
        types[name] = kind
    return types


def _refuse_surplus(rows: pa.ListArray, width: int, path: Source, numbers: np.ndarray) -> None:
    surplus = pc.list_slice(rows, width)
    filled = np.flatnonzero(pc.binary_length(pc.utf8_trim_whitespace(surplus.flatten())).to_numpy())
    if len(filled):
        row = pc.list_parent_indices(surplus)[filled[0]].as_py()
        raise DataError(
            f"{path}, line {numbers[row]}: more cells than the header's {width}, from "
            f"{surplus.flatten()[filled[0]].as_py()[:80]!r} on. "
            "Take the separator out of the cell, or add the field to the header."
        )


def _cells(rows: pa.ListArray, place: int) -> pa.Array:
    """The cell at `place` in each row, empty where the row ends before it."""
    offsets = rows.offsets.to_numpy()
    positions = offsets[:-1] + place
    return rows.values.take(pa.array(positions, mask=positions >= offsets[1:])).fill_null("")


def _floats(cells: pa.Array, name: str, path: Source, numbers: np.ndarray) -> pa.Array:
    cells = pc.if_else(pc.equal(cells, ""), "nan", cells)
    try:
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        if len(cells) > 1:  # Arrow does not say which cell it refused, so halve until one is left.
            half = len(cells) // 2
            _floats(cells[:half], name, path, numbers[:half])
            _floats(cells[half:], name, path, numbers[half:])
        raise DataError(
            f"{path}, line {numbers[0]}: {cells[0].as_py()[:80]!r} in the float field {name!r} is not a number. "
            "Write it like 1234.5, or let `recbole-vq prepare` turn dates into numbers."
        ) from None


def _to_numpy(chunks: list[pa.Array]) -> np.ndarray:
    # Arrow's conversion makes one Python object per distinct string, which is what keeps repeated ids small.
    return pa.chunked_array(chunks).to_pandas(deduplicate_objects=True).to_numpy(copy=True)


def _spell(column: pd.Series, kind: str, path: Path) -> list[str]:
    if kind == "float":
        # repr is the shortest spelling that reads back to the same float.
        return [repr(value).removesuffix(".0").replace("nan", "") for value in column.astype(float).tolist()]
    cells = [str(value) for value in column.astype(object).where(column.notna(), "").tolist()]
    joined = "".join(cells)
    if any(mark in joined for mark in "\t\r\n\0"):
        cell = next(cell for cell in cells if any(mark in cell for mark in "\t\r\n\0"))
        raise DataError(
            f"{path.name}: the {column.name} {cell[:80]!r} holds a tab, a line break or a NUL. Replace it with a space."
        )
    return cells
