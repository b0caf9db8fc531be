"""The changes since a snapshot, in SQLite.

A connection lasts for one call, so none crosses a fork. The rollback journal is used, and not the write-ahead log,
under which a reader must write too: at rest this is a single file, and it opens in a read-only folder.
"""

import errno
import hashlib
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from recbole_vq.store.change import Change
from recbole_vq.store.locks import Rank, thread_lock
from recbole_vq.store.manifest import damaged

_IN_SQLITE = thread_lock(Rank.SQLITE)
_SECONDS_TO_WAIT = 60
_ERROR_NUMBERS = {
    sqlite3.SQLITE_FULL: errno.ENOSPC,
    sqlite3.SQLITE_READONLY: errno.EACCES,
    sqlite3.SQLITE_PERM: errno.EACCES,
    sqlite3.SQLITE_CANTOPEN: errno.EACCES,
    sqlite3.SQLITE_IOERR: errno.EIO,
    sqlite3.SQLITE_BUSY: errno.EBUSY,
}


def journal_path(folder: Path, name: str) -> Path:
    return folder / f"journal-{name}.sqlite"


def start_journal(path: Path) -> None:
    """Make a journal of the empty file at `path`."""
    with _connected(path) as connection:
        connection.execute("CREATE TABLE changes (number INTEGER PRIMARY KEY, digest BLOB, facts BLOB, arrays BLOB)")


def append_change(path: Path, number: int, change: Change) -> None:
    """Returns once the change is on the disk. Changes are numbered from 0."""
    facts, arrays = change.packed()
    with _connected(path) as connection:
        connection.execute("PRAGMA synchronous = EXTRA")
        row = (number, _digest(number, facts, arrays), facts, arrays)
        connection.execute("INSERT INTO changes VALUES (?, ?, ?, ?)", row)


def read_changes(path: Path, start: int) -> list[Change]:
    with _connected(path) as connection:
        query = "SELECT digest, facts, arrays FROM changes WHERE number >= ? ORDER BY number"
        rows = connection.execute(query, (start,)).fetchall()
    for number, (digest, *data) in enumerate(rows, start):
        if {*map(type, data)} != {bytes} or digest != _digest(number, *data):
            raise damaged(path)
    return [Change.unpacked(facts, arrays) for _, facts, arrays in rows]


def has_changes(path: Path) -> bool:
    with _connected(path) as connection:
        return connection.execute("SELECT 1 FROM changes LIMIT 1").fetchone() is not None


def _digest(number: int, facts: bytes, arrays: bytes) -> bytes:
    """SQLite itself does not notice a flipped bit."""
    return hashlib.sha256(number.to_bytes(8) + facts + arrays).digest()[:16]


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    # This mode creates no file, and falls back to reading where the file is write-protected.
    address = f"{path.absolute().as_uri()}?mode=rw"
    try:
        with _IN_SQLITE, closing(sqlite3.connect(address, _SECONDS_TO_WAIT, isolation_level=None, uri=True)) as opened:
            yield opened
    except (sqlite3.Error, UnicodeDecodeError) as error:
        if not path.exists():
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path)) from error
        if number := _ERROR_NUMBERS.get(getattr(error, "sqlite_errorcode", 0) & 0xFF):
            raise OSError(number, f"{os.strerror(number)} ({error})", str(path)) from error
        raise damaged(path) from error
