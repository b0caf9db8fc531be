"""The changes since a snapshot, in SQLite.

A connection lasts for one call, so none crosses a fork. The rollback journal is used, and not the write-ahead log,
under which a reader must write too: at rest this is a single file, and it opens in a read-only folder.
"""

import errno
import hashlib
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from typing import NamedTuple
from urllib.parse import quote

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
_LAST_DIGEST = "SELECT digest FROM changes WHERE number = ?"


class Place(NamedTuple):
    """How far a reader has come: the number of changes that it has, and the digest of the last."""

    changes: int = 0
    digest: bytes | None = None


def journal_path(folder: Path, name: str) -> Path:
    return folder / f"journal-{name}.sqlite"


def replaced_meanwhile(path: Path) -> OSError:
    return OSError(errno.ESTALE, "It was replaced meanwhile", str(path))


def start_journal(path: Path) -> None:
    """Make a journal of the empty file at `path`."""
    with _connected(path, writing=True) as connection:
        connection.execute("CREATE TABLE changes (number INTEGER PRIMARY KEY, digest BLOB, facts BLOB, arrays BLOB)")


def append_change(path: Path, after: Place, change: Change) -> Place:
    """Returns once the change is on the disk. It is refused if the journal does not end `after` that place."""
    facts, arrays = change.packed()
    digest = _digest(after.changes, facts, arrays)
    statement = f"INSERT OR IGNORE INTO changes SELECT ?, ?, ?, ? WHERE ({_LAST_DIGEST}) IS ?"
    with _connected(path, writing=True) as connection:
        values = (after.changes, digest, facts, arrays, after.changes - 1, after.digest)
        if not connection.execute(statement, values).rowcount:
            raise replaced_meanwhile(path)
    return Place(after.changes + 1, digest)


def read_changes(path: Path, after: Place) -> tuple[list[Change], Place]:
    """Raises if the journal no longer holds what was read up to `after`, as when a backup was copied over it."""
    rows = _rows_from(path, after.changes - 1)
    if after.changes:
        if not rows or rows[0][0] != after.digest:
            raise replaced_meanwhile(path)
        del rows[0]
    for number, (digest, *data) in enumerate(rows, after.changes):
        if {*map(type, data)} != {bytes} or digest != _digest(number, *data):
            raise damaged(path)
    changes = [Change.unpacked(facts, arrays) for _, facts, arrays in rows]
    return changes, Place(after.changes + len(rows), rows[-1][0]) if rows else after


def sqlite_address(path: PurePath) -> str:
    """SQLite takes no host in a URI, so that of a Windows share goes in the path.

    This mode creates no file, and falls back to reading where the file is write-protected.
    """
    spelt = path.as_posix()
    return f"file://{'' if spelt.startswith('/') else '/'}{quote(os.fsencode(spelt), safe='/:')}?mode=rw"


def _rows_from(path: Path, first: int) -> list[tuple[bytes, bytes, bytes]]:
    """The first row, which the caller has already, comes without its content."""
    query = (
        "SELECT digest, CASE WHEN number > :first THEN facts END, CASE WHEN number > :first THEN arrays END "
        "FROM changes WHERE number >= :first ORDER BY number"
    )
    try:
        with _connected(path) as connection:
            return connection.execute(query, {"first": first}).fetchall()
    except PermissionError:
        half_done = path.with_name(f"{path.name}-journal")
        if not half_done.exists():
            raise
    # A writer was killed in a transaction, and only a reader that may write can undo that. It may in a copy.
    with tempfile.TemporaryDirectory() as scratch:
        for file in (half_done, path):
            shutil.copyfile(file, Path(scratch, file.name))
        return _rows_from(Path(scratch, path.name), first)


def _digest(number: int, facts: bytes, arrays: bytes) -> bytes:
    """SQLite itself does not notice a flipped bit."""
    return hashlib.sha256(number.to_bytes(8) + facts + arrays).digest()[:16]


@contextmanager
def _connected(path: Path, *, writing: bool = False) -> Iterator[sqlite3.Connection]:
    address = sqlite_address(path.absolute())
    try:
        with _IN_SQLITE, closing(sqlite3.connect(address, _SECONDS_TO_WAIT, isolation_level=None, uri=True)) as opened:
            if writing:
                opened.execute("PRAGMA synchronous = EXTRA")
                # On macOS, a plain sync leaves the data in the drive's own cache.
                opened.execute("PRAGMA fullfsync = ON")
            yield opened
    except (sqlite3.Error, UnicodeDecodeError) as error:
        if not path.exists():
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path)) from error
        if number := _ERROR_NUMBERS.get(getattr(error, "sqlite_errorcode", 0) & 0xFF):
            raise OSError(number, f"{os.strerror(number)} ({error})", str(path)) from error
        raise damaged(path) from error
