"""The rows of an SQL query as a table."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from recbole_vq.corpus.readers.databases import Database
from recbole_vq.corpus.readers.formats import TableLike
from recbole_vq.corpus.readers.table import Batch, Table
from recbole_vq.errors import SettingsError

if TYPE_CHECKING:
    from sqlalchemy import Connection, CursorResult

QUERY_OPTIONS = ("sql", "items_sql")
"""They belong to one call, as a file's name does. No recipe keeps them: a query can hold a password too."""
ROWS_PER_FETCH = 20_000

_COMMENT_OR_QUOTED = re.compile(r"""--[^\n]*|/\*.*?\*/|'[^']*'|"[^"]*"|`[^`]*`""", re.DOTALL)
_ONE_QUERY = re.compile(r"[\s(]*(?:SELECT|WITH|VALUES|TABLE)\b[^;]*[;\s]*", re.IGNORECASE)
_UUID_BYTES = 16


@contextmanager
def queried(
    events: TableLike | None, items: TableLike | None, options: Mapping[str, Any]
) -> Iterator[tuple[TableLike | None, TableLike | None]]:
    """The events and the items, with a table in place of each database for which `options` have a query.

    Unless the items have a database of their own, their query goes to that of the events.
    """
    sql = options.get("sql")
    items_sql = options.get("items_sql")
    with ExitStack() as stack:
        if items_sql is not None and items is None:
            items = events
            if sql is None:
                events = None
        if sql is not None:
            events = stack.enter_context(_query_table(events, sql, "--sql"))
        if items_sql is not None:
            items = stack.enter_context(_query_table(items, items_sql, "--items_sql"))
        yield events, items


def without_queries(options: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if key not in QUERY_OPTIONS}


@contextmanager
def _query_table(url: object, query: object, option: str) -> Iterator["SqlTable"]:
    # Some databases commit a statement such as DROP by themselves, whatever the transaction.
    if not (isinstance(query, str) and _ONE_QUERY.fullmatch(_COMMENT_OR_QUOTED.sub(" ", query))):
        raise SettingsError(f'{option} must be one query that only reads, such as "SELECT * FROM orders".')
    database = Database(url, option)
    with database.reading() as connection, closing(SqlTable(database, connection, query, option)) as table:
        yield table


class SqlTable(Table):
    """The query runs once, and its rows are fetched a batch at a time, through a cursor on the server if it has any."""

    unit = "row"
    advice = " Or add it to the query."

    def __init__(self, database: Database, connection: "Connection", query: str, option: str) -> None:
        super().__init__(f"{option} on {database.name}")
        self._database = database
        self._connection = connection
        self._query = query
        self._cure = f"Correct {option}."
        self._result = self._executed()
        self._is_unread = True
        self.columns = [str(name) for name in self._result.keys()]  # noqa: SIM118

    def close(self) -> None:
        self._result.close()

    def _executed(self) -> "CursorResult[Any]":
        # With no parameters, the driver leaves % and : in the query as they are.
        options = {"no_parameters": True, "stream_results": True, "max_row_buffer": ROWS_PER_FETCH}
        with self._database.explaining("the query failed", self._cure):
            result = self._connection.exec_driver_sql(self._query, execution_options=options)
        if not result.returns_rows:
            raise SettingsError(f"{self.name} gives no table. {self._cure}")
        return result

    def _batches(self, columns: list[str]) -> Iterator[Batch]:
        if not self._is_unread:
            self.close()
            self._result = self._executed()
        self._is_unread = False
        places = {name: self.columns.index(name) for name in columns}
        first = 1
        while rows := self._fetched():
            lines = first + np.arange(len(rows))
            cells = list(zip(*rows, strict=True))
            yield lines, pa.table({name: self._column(cells[place], name, lines) for name, place in places.items()})
            first += len(rows)

    def _fetched(self) -> Sequence[Sequence[object]]:
        with self._database.explaining("the query failed on the way", f"{self._cure} Or run it again."):
            return self._result.fetchmany(ROWS_PER_FETCH)

    def _column(self, values: Sequence[Any], name: str, lines: np.ndarray) -> pa.Array:
        """Arrow converts a column of one plain type. In SQLite, each cell may have a type of its own."""
        types = set(map(type, values)) - {type(None)}
        if types and types <= {bytes, bytearray, memoryview}:
            column = pa.array(values, pa.binary())
            are_uuids = all(value is None or len(value) == _UUID_BYTES for value in values)
            return column.cast(pa.binary(_UUID_BYTES)) if are_uuids else column
        if types in ({str}, {int}, {float}, {datetime}):
            with suppress(pa.ArrowException, OverflowError, UnicodeError):
                return pa.array(values)
        return self._from_values(values, name, lines)
