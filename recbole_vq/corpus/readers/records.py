"""JSON: an object on each line, or one array of objects."""

import json
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any

from recbole_vq.corpus.readers.source import Source
from recbole_vq.corpus.readers.table import Batch, Table, collect
from recbole_vq.corpus.readers.text import open_text, read_blocks
from recbole_vq.errors import DataError

KEY_OBJECTS = 10_000


class _Decimal(str):
    """A number with a fraction, as typed."""


# Numbers stay as typed: as floats, long ids would be rounded and 1.10 would be 1.1.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=_Decimal, parse_constant=lambda _: None)
_CURE = "Write one whole object on each line, or one array of objects."


class JsonTable(Table):
    """The columns are the keys of the first `KEY_OBJECTS` objects."""

    def __init__(self, source: Source, encoding: str) -> None:
        super().__init__(source)
        self._source, self._encoding = source, encoding
        self._array: list[Any] | None = None
        with open_text(source, encoding) as file:
            opening = file.read(1000)
            if opening.lstrip().startswith("["):
                self._array = self._decode(opening + file.read(), 1)
                self.unit = "object"
        self.columns = list({key: None for _, record in islice(self._objects(), KEY_OBJECTS) for key in record})
        if not self.columns:
            raise DataError(f"{source} is empty. {_CURE}")

    def _decode(self, text: str, line: int) -> Any:
        try:
            text.encode()
            return _DECODER.decode(text)
        except UnicodeError as error:
            line += text.count("\n", 0, getattr(error, "start", 0))
            raise self.refuse(line, "not Unicode. Name the file's encoding, such as --encoding=cp1252.") from error
        except (ValueError, RecursionError) as error:
            line += getattr(error, "lineno", 1) - 1
            raise self.refuse(line, f"not JSON ({getattr(error, 'msg', error)}). {_CURE}") from error

    def _lines(self) -> Iterator[tuple[int, Any]]:
        with closing(read_blocks(self._source, self._encoding)) as blocks:
            for first, block in blocks:
                for number, line in enumerate(block.split("\n"), first):
                    if line.strip():
                        yield number, self._decode(line, number)

    def _objects(self) -> Iterator[tuple[int, dict[str, Any]]]:
        for number, record in self._lines() if self._array is None else enumerate(self._array, 1):
            if not isinstance(record, dict):
                raise self.refuse(number, f"not a JSON object. {_CURE}")
            yield number, record

    def _batches(self, columns: list[str]) -> Iterator[Batch]:
        objects = self._objects()
        records = ((number, [self._text(row.get(key), key, number) for key in columns]) for number, row in objects)
        return collect(records, columns)

    def _text(self, value: object, column: str, number: int) -> str:
        if isinstance(value, _Decimal):
            self.typed.add(column)
        return super()._text(value, column, number)
