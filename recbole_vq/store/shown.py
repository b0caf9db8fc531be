"""Records of the lists that were shown and of users' responses, in a SQLite file of the model folder.

They lie beside the corpus and not in it, so no training reads them and no writer of the journal waits for a list.
"""

import logging
import math
import os
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from recbole_vq.corpus.erasure import Erasures, newer_erasures
from recbole_vq.errors import ModelFolderError
from recbole_vq.store.locks import Rank, thread_lock
from recbole_vq.store.sqlite import connected, sqlite_address
from recbole_vq.store.writing import ASIDE, our_files, strictest_mode

logger = logging.getLogger(__name__)

SHOWN = "shown.sqlite"
KEPT_DAYS = 90
NO_USER = -1
NO_PLACEMENT = ""
ROWS_AT_A_TIME = 2_000
"""In one transaction, so that nobody waits long for the file."""

_IN_SQLITE = thread_lock(Rank.SQLITE)
_TABLES = """
    CREATE TABLE records (
        number INTEGER PRIMARY KEY AUTOINCREMENT, is_own INTEGER,
        id TEXT UNIQUE, time REAL, user INTEGER, erased_until REAL, placement TEXT, facts TEXT
    );
    CREATE INDEX by_user ON records (user, time);
    CREATE INDEX by_time ON records (time);
    CREATE TABLE erased (user INTEGER PRIMARY KEY, until REAL, is_sent INTEGER);
    CREATE INDEX unsent ON erased (user) WHERE NOT is_sent;
    CREATE TABLE progress (sent INTEGER, fetched INTEGER);
    INSERT INTO progress VALUES (0, 0);
    PRAGMA user_version = 1
"""
_COLUMNS = "id, time, user, erased_until, placement, facts"
_ROWS_A_STATEMENT = 32
"""A thread must win Python's lock back after each statement, and a long one is slow to compile."""
_ADD = f"""
    INSERT OR IGNORE INTO records (is_own, {_COLUMNS}) SELECT ?, * FROM (VALUES {{rows}})
    WHERE column2 >= ? AND NOT EXISTS (SELECT 1 FROM erased WHERE user = column3 AND until > column4)
"""
_PAGE = f"SELECT number, {_COLUMNS} FROM records WHERE number > ? AND {{condition}} ORDER BY number LIMIT ?"


class Record(NamedTuple):
    """A list that was shown at a `placement`, or with `NO_PLACEMENT` a response. `facts` is JSON.

    `user` is a `user_number`. `erased_until` is that of the user's last erasure before the record, or 0. Any later
    erasure takes the record, so no two machines' clocks are compared.
    """

    id: str
    time: float
    user: int
    erased_until: float
    placement: str
    facts: str

    def is_erased(self, erasures: Erasures) -> bool:
        return erasures.get(self.user, 0) > self.erased_until


class Progress(NamedTuple):
    """The number of the file's last record that a store has, and of the store's last that the file has."""

    sent: int = 0
    fetched: int = 0


class Unsent(NamedTuple):
    """What a store lacks. The `records` end at the number `last`."""

    progress: Progress
    records: list[Record]
    last: int
    erasures: Erasures


def oldest_kept() -> float:
    """The time before which a record has expired."""
    return time.time() - KEPT_DAYS * 86_400


class ShownFile:
    """Threads and processes can share it. The first record makes the file, and a second of one id is left out."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / SHOWN
        self._erasures: dict[int, float] = {}

    def add(self, records: Sequence[Record]) -> None:
        """All but those that have expired or are erased. Returns once they are on the disk."""
        for start in range(0, len(records), ROWS_AT_A_TIME):
            self._write(partial(_insert, records=records[start : start + ROWS_AT_A_TIME], is_own=True))

    def absorb(self, other: "ShownFile") -> None:
        for page in other.pages():
            self.add(page)

    def pages(self, *, lists: bool = True, responses: bool = True) -> Iterator[list[Record]]:
        """The records that have not expired, as they came."""
        # The plus sign keeps SQLite from going by the index of times.
        query = _PAGE.format(condition="+time >= ? AND CASE placement WHEN ? THEN ? ELSE ? END")
        last = 0
        oldest = oldest_kept()
        while rows := self._read(query, [last, oldest, NO_PLACEMENT, responses, lists, ROWS_AT_A_TIME]):
            last = rows[-1][0]
            yield [Record._make(row[1:]) for row in rows]

    def first_time(self) -> float:
        """That of the oldest record, or infinity."""
        rows = self._read("SELECT time FROM records WHERE time >= ? ORDER BY time LIMIT 1", [oldest_kept()])
        return rows[0][0] if rows else math.inf

    def has_user(self, user: int) -> bool:
        """A damaged file may have anyone."""
        try:
            return bool(self._read("SELECT 1 FROM records WHERE user = ? LIMIT 1", [user]))
        except DamagedRecords:
            return True

    def erase(self, erasures: Erasures) -> None:
        """Delete these users' records, and refuse those that are still on their way from any process."""
        with _IN_SQLITE:
            self._erasures |= newer_erasures(erasures, self._erasures)
        if not erasures or not self.path.exists():
            return
        try:
            pending = newer_erasures(erasures, dict(self._read("SELECT user, until FROM erased")))
        except DamagedRecords:
            # The write sets a damaged file aside.
            pending = dict(erasures)
        if pending:
            self._write(partial(_erase, erasures=pending))

    def expire(self) -> None:
        expired = "SELECT number FROM records WHERE time < ? LIMIT ?"
        delete = f"DELETE FROM records WHERE number IN ({expired})"
        oldest = oldest_kept()
        while self._read(expired, [oldest, 1]):
            self._write(lambda connection: connection.execute(delete, [oldest, ROWS_AT_A_TIME]))

    def unsent(self) -> Unsent:
        with self._reading() as connection:
            if not connection:
                return Unsent(Progress(), [], 0, {})
            progress = Progress(*connection.execute("SELECT * FROM progress").fetchone())
            rows = connection.execute(_PAGE.format(condition="is_own"), [progress.sent, ROWS_AT_A_TIME]).fetchall()
            [last] = connection.execute("SELECT coalesce(max(number), 0) FROM records").fetchone()
            erasures = dict(connection.execute("SELECT user, until FROM erased WHERE NOT is_sent"))
        if len(rows) == ROWS_AT_A_TIME:
            last = rows[-1][0]
        return Unsent(progress, [Record._make(row[1:]) for row in rows], last, erasures)

    def settle(self, sent: Unsent, fetched: Sequence[Record], last_fetched: int) -> None:
        """After an exchange with a store. If another process has made one meanwhile, its progress stands."""

        def write(connection: sqlite3.Connection) -> None:
            _insert(connection, fetched, is_own=False)
            connection.executemany("UPDATE erased SET is_sent = 1 WHERE user = ? AND until = ?", sent.erasures.items())
            connection.execute(
                "UPDATE progress SET sent = ?, fetched = ? WHERE sent = ? AND fetched = ?",
                [sent.last, last_fetched, *sent.progress],
            )

        self._write(write)

    def start_sharing_anew(self) -> None:
        """For a store that may have none of the records."""

        def write(connection: sqlite3.Connection) -> None:
            connection.execute("UPDATE records SET is_own = 1 WHERE NOT is_own")
            connection.execute("UPDATE erased SET is_sent = 0")
            connection.execute("UPDATE progress SET sent = 0, fetched = 0")

        if self.path.exists():
            self._write(write)

    def _read(self, query: str, values: Sequence[object] = ()) -> list[tuple]:
        with self._reading() as connection:
            return connection.execute(query, values).fetchall() if connection else []

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection | None]:
        """One state of the file, or None if it has no tables yet."""
        if not self.path.exists():
            yield None
            return
        with self._connected(writing=False) as connection:
            connection.execute("BEGIN")
            yield connection if _has_tables(connection) else None

    def _write(self, write: Callable[[sqlite3.Connection], object]) -> None:
        """A damaged file is set aside, since it must hold up no event and no erasure."""
        with _IN_SQLITE:
            try:
                self._in_transaction(write)
            except DamagedRecords:
                self._set_aside()
                self._in_transaction(write)

    def _in_transaction(self, write: Callable[[sqlite3.Connection], object]) -> None:
        if not self.path.exists():
            self._create()
        with self._connected(writing=True) as connection:
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute("BEGIN IMMEDIATE")
            if not _has_tables(connection):
                for statement in _TABLES.split(";"):
                    connection.execute(statement)
                _erase(connection, self._erasures)
            write(connection)
            connection.commit()

    @contextmanager
    def _connected(self, *, writing: bool) -> Iterator[sqlite3.Connection]:
        try:
            with connected(self.path, writing=writing, lock=_IN_SQLITE) as connection:
                yield connection
        except ModelFolderError as error:
            code = getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                cure = "Delete it: a store or a restored backup brings its records back."
                raise DamagedRecords(f"{self.path} is damaged. {cure}") from error
            raise

    def _create(self) -> None:
        """With the owner and the strictest mode of the folder's files."""
        others = []
        for path in our_files(self.path.parent):
            with suppress(FileNotFoundError):
                others.append(path.stat())
        with suppress(FileExistsError):
            self.path.touch(mode=0o600, exist_ok=False)
            if not others:
                return
            with suppress(PermissionError):
                self.path.chmod(strictest_mode(others))
                if sys.platform != "win32":
                    os.chown(self.path, -1, others[0].st_gid)
                    os.chown(self.path, others[0].st_uid, -1)

    def _set_aside(self) -> None:
        aside = self.path.with_name(f"{ASIDE}{time.time_ns():x}")
        aside.mkdir(mode=0o700)
        self.path.rename(aside / SHOWN)
        logger.warning(f"{self.path} is damaged, so the record of shown lists starts anew. It is kept in {aside}.")


class UserReader:
    """For one thread. It stays connected until `close`, since connecting costs ten times what a user's records do."""

    def __init__(self, file: ShownFile) -> None:
        self._path = file.path
        self._connection: sqlite3.Connection | None = None
        self._inode = 0

    def latest(self, users: Sequence[int], placement: str, since: float, most: int) -> list[Record]:
        """These users' lists at the placement and their responses, newest first. Empty if the file is unreadable."""
        query = f"""
            SELECT {_COLUMNS} FROM records
            WHERE user IN ({",".join("?" * len(users))}) AND time >= ? AND placement IN (?, ?)
            ORDER BY time DESC LIMIT ?
        """
        try:
            inode = self._path.stat().st_ino
            with _IN_SQLITE:
                if not self._connection or inode != self._inode:
                    self.close()
                    self._connection = sqlite3.connect(sqlite_address(self._path.absolute()), uri=True)
                    self._inode = inode
                rows = self._connection.execute(query, [*users, since, placement, NO_PLACEMENT, most]).fetchall()
        except (OSError, sqlite3.Error):
            # The next write meets the same fault, and reports it.
            return []
        return [*map(Record._make, rows)]

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None


class DamagedRecords(ModelFolderError):
    """SQLite cannot read the file."""


def _has_tables(connection: sqlite3.Connection) -> bool:
    return bool(connection.execute("PRAGMA user_version").fetchone()[0])


def _insert(connection: sqlite3.Connection, records: Sequence[Record], *, is_own: bool) -> None:
    oldest = oldest_kept()
    for start in range(0, len(records), _ROWS_A_STATEMENT):
        some = records[start : start + _ROWS_A_STATEMENT]
        rows = ",".join(["(?,?,?,?,?,?)"] * len(some))
        connection.execute(_ADD.format(rows=rows), [is_own, *chain.from_iterable(some), oldest])


def _erase(connection: sqlite3.Connection, erasures: Erasures) -> None:
    remember = """
        INSERT INTO erased VALUES (?, ?, 0)
        ON CONFLICT (user) DO UPDATE SET until = excluded.until, is_sent = 0 WHERE until < excluded.until
    """
    connection.executemany(remember, erasures.items())
    connection.executemany("DELETE FROM records WHERE user = ? AND erased_until < ?", erasures.items())
