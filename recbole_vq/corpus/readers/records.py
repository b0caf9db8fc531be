"""JSON: an object on each line, or one array of objects."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from recbole_vq.corpus.readers.source import Source
from recbole_vq.corpus.readers.table import Batch, Table
from recbole_vq.corpus.readers.text import check_decoded, open_text, read_lines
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
        self._source = source
        self._encoding = encoding
        self._array: list[Any] | None = None
        with open_text(source, encoding) as file:
            opening = file.read(1000)
            if opening.lstrip().startswith("["):
                whole = opening + file.read()
                check_decoded(whole, source, 1, encoding)
                self._array = self._decode(whole, 1)
                self.unit = "object"
        self.columns = list({key: None for _, record in islice(self._objects(), KEY_OBJECTS) for key in record})
        if not self.columns:
            raise DataError(f"{source} is empty. {_CURE}")

    def _decode(self, text: str, line: int) -> Any:
        try:
            return _DECODER.decode(text)
        except (ValueError, RecursionError) as error:
            line += getattr(error, "lineno", 1) - 1
            raise self.refuse(line, f"not JSON ({getattr(error, 'msg', error)}). {_CURE}") from error

    def _objects(self) -> Iterator[tuple[int, dict[str, Any]]]:
        lines = read_lines(self._source, self._encoding)
        records = ((number, self._decode(line, number)) for number, line in lines if line.strip())
        for number, record in records if self._array is None else enumerate(self._array, 1):
            if not isinstance(record, dict):
                raise self.refuse(number, f"not a JSON object. {_CURE}")
            yield number, record

    def _batches(self, columns: list[str]) -> Iterator[Batch]:
        objects = self._objects()
        while batch := dict(islice(objects, KEY_OBJECTS)):
            cells = {key: self._from_values([row.get(key) for row in batch.values()], key, batch) for key in columns}
            yield np.array(list(batch)), pa.table(cells)

    def _text(self, value: object, column: str, number: int) -> str:
        if isinstance(value, _Decimal):
            self.typed.add(column)
        return super()._text(value, column, number)
