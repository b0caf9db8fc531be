"""RecBole's atomic files, read exactly: no guessing at missing values, no row lost or shifted."""

import logging
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_vq.corpus.readers.source import Source
from recbole_vq.corpus.readers.splitting import Splitter
from recbole_vq.corpus.readers.table import A_LIST, Batch, Table
from recbole_vq.corpus.readers.text import UNICODE, read_lines
from recbole_vq.errors import DataError
from recbole_vq.files import replacing

logger = logging.getLogger(__name__)

FIELD_TYPES = ("token", "token_seq", "float", "float_seq")
ROWS_PER_WRITE = 25_000
_CSV_QUOTED = r'^"[^"]*(""[^"]*)+"$'  # How pandas and spreadsheets write a cell that holds a quote.


class AtomicTable(Table):
    """`types` maps each field's name to its type, in the file's order."""

    def __init__(self, source: Source, encoding: str, separator: str) -> None:
        super().__init__(source)
        filled = (line for line in read_lines(source, encoding) if line[1].replace(separator, "").strip())
        number, header = next(filled, (0, ""))
        if not header:
            raise DataError(
                f"{source} is empty. Its first line must be a header, such as user_id:token<TAB>item_id:token."
            )
        cells = [cell.strip().strip('"') for cell in header.split(separator)]
        self.types = _parse_header(cells, f"{source}, line {number}", separator)
        self.columns = list(self.types)
        self.typed = {name for name, kind in self.types.items() if kind == "float"}
        self._splitter = Splitter(source, encoding, separator, number, self.columns)
        # A writer that quotes does so in the header, or around cells that need it. Else "Heat" is a title in quotes.
        self._sign_of_quoting = "" if '"' in header else f'["\\n,{re.escape(separator)}]'

    def is_quoted(self) -> bool:
        return self._splitter.has_quoted(self._sign_of_quoting)

    def typed_batches(self, columns: list[str]) -> Iterator[Batch]:
        """With float fields as float64."""
        quoted = self.is_quoted()
        doubtful: list[int] = []
        for lines, cells in self._splitter.batches(quoted=quoted):
            fields = {}
            for name in columns:
                field = pc.utf8_trim_whitespace(cells[self.columns.index(name)])
                if self.types[name] == "float":
                    field = self._floats(field, name, lines)
                elif quoted:
                    field = pc.replace_substring_regex(field, r"\s*[\t\n]\s*", " ")
                else:
                    doubtful.extend(lines[pc.match_substring_regex(field, _CSV_QUOTED).to_numpy()])
                fields[name] = field
            yield lines, pa.table(fields)
        if doubtful:
            logger.warning(
                f"{self.name}: {len(doubtful):,} cells look quoted as in CSV, the first on line {min(doubtful)}. Other "
                "quotes in the file break CSV's rules, so all are read as text. If they are not, quote throughout."
            )

    def _batches(self, columns: list[str]) -> Iterator[Batch]:
        for lines, cells in self.typed_batches(columns):
            for name in columns:
                if self.types[name].endswith("_seq"):
                    self._note(name, lines, pc.match_substring(cells[name], " "), A_LIST)
            yield lines, cells

    def _floats(self, cells: pa.ChunkedArray, name: str, lines: np.ndarray) -> pa.ChunkedArray:
        try:
            return pc.if_else(pc.equal(cells, ""), "nan", cells).cast(pa.float64())
        except pa.ArrowInvalid:
            if half := len(cells) // 2:  # Arrow does not say which cell it refused, so halve until one is left.
                self._floats(cells[:half], name, lines[:half])
                self._floats(cells[half:], name, lines[half:])
            raise self.refuse(
                lines[0],
                f"{cells[0].as_py()[:80]!r} in the float field {name!r} is not a number. "
                "Write it like 1234.5, or let `recbole-vq prepare` turn dates into numbers.",
            ) from None


def read_header(path: Path, *, separator: str = "\t", encoding: str = UNICODE) -> dict[str, str]:
    """Map each field's name to its type, in the file's order."""
    return AtomicTable(Source(path), encoding, separator).types


def read_atomic(
    path: Path, *, columns: Collection[str] | None = None, separator: str = "\t", encoding: str = UNICODE
) -> pd.DataFrame:
    """Read an atomic file, indexed by line number, with its columns in the file's order.

    Float fields are float64, NaN where empty. All others are `str` as typed but for surrounding white space, and
    sequences are not split.
    """
    table = AtomicTable(Source(path), encoding, separator)
    if absent := [name for name in columns or () if name not in table.types]:
        raise DataError(
            f"{path} has no field {', '.join(map(repr, absent))}. Its header names {', '.join(table.types)}: "
            "use one of those, or correct the header."
        )
    names = [name for name in table.columns if columns is None or name in columns]
    schema = pa.schema({name: pa.float64() if name in table.typed else pa.large_string() for name in names})
    lines, cells = zip((np.zeros(0, dtype=np.int64), schema.empty_table()), *table.typed_batches(names), strict=True)
    # Arrow's conversion makes one Python object per distinct string, which is what keeps repeated ids small.
    data = {name: pa.concat_tables(cells)[name].to_pandas().to_numpy(copy=True) for name in names}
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
                    columns = [*map(_quoted, columns)]
                rows = pc.binary_join_element_wise(*columns, pa.scalar("\t", pa.large_string()))
                file.write("\n".join(np.asarray(rows)) + "\n")

    with replacing(path) as draft:
        write(draft, quoting=False)
        if AtomicTable(Source(draft), "utf-8", "\t").is_quoted():  # The cells' own quotes would pass for CSV's.
            write(draft, quoting=True)


def _quoted(cells: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(pc.replace_substring(cells, '"', '""'), '^.*".*$', r'"\0"')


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


def _spell(column: pd.Series, kind: str, path: Path) -> pa.Array:
    if kind == "float":
        values = column.astype(float).to_numpy()
        if (np.abs(values) < 1e15).all() and (values == np.floor(values)).all():
            return pa.array(values.astype(np.int64)).cast(pa.large_string())
        # repr is the shortest spelling that reads back to the same float.
        shortest = [repr(value).removesuffix(".0").replace("nan", "") for value in values.tolist()]
        return pa.array(shortest, pa.large_string())
    if column.dtype != "category":
        column = column.astype("string[pyarrow]")
    cells = pa.array(column).cast(pa.large_string()).fill_null("")
    if broken := cells.filter(pc.match_substring_regex(cells, r"[\t\r\n\x00]")):
        problem = "holds a tab, a line break or a NUL. Replace it with a space."
        raise DataError(f"{path.name}: the {column.name} {broken[0].as_py()[:80]!r} {problem}")
    return cells
