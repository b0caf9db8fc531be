"""A journal in a SQLite file, which every model folder has.

A connection lasts for one call, so none crosses a fork. The rollback journal is used, and not the write-ahead log,
under which a reader must write too: at rest this is a single file, and it opens in a read-only folder.
"""

import errno
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Self
from urllib.parse import quote

from recbole_vq.store.journal import Entry, Place, replaced_meanwhile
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
_TABLE = "CREATE TABLE changes (number INTEGER PRIMARY KEY, digest BLOB, facts BLOB, arrays BLOB)"
_ENTRIES = """
    SELECT digest, CASE WHEN number > :first THEN facts END, CASE WHEN number > :first THEN arrays END
    FROM changes WHERE number >= :first ORDER BY number
"""
_APPEND = "INSERT OR IGNORE INTO changes SELECT ?, ?, ?, ? WHERE (SELECT digest FROM changes WHERE number = ?) IS ?"
_END = "SELECT number + 1, digest FROM changes ORDER BY number DESC LIMIT 1"


@dataclass(frozen=True)
class SqliteJournal:
    """A `Journal`."""

    path: Path

    def __str__(self) -> str:
        return str(self.path)

    @classmethod
    def named(cls, folder: Path, name: str) -> Self:
        return cls(folder / f"journal-{name}.sqlite")

    def start(self, entries: Sequence[Entry] = ()) -> None:
        """Make a journal of the empty file at `path`."""
        with connected(self.path, writing=True) as connection:
            connection.execute(_TABLE)
        if entries:
            self.extend(Place(), entries)

    def end(self) -> Place:
        with connected(self.path) as connection:
            return Place(*connection.execute(_END).fetchone() or ())

    def extend(self, after: Place, entries: Sequence[Entry]) -> None:
        with connected(self.path, writing=True) as connection:
            # One statement is a transaction by itself, and the usual case.
            if len(entries) > 1:
                connection.execute("BEGIN IMMEDIATE")
            last = after.digest
            for number, entry in enumerate(entries, after.changes):
                if not connection.execute(_APPEND, (number, *entry, number - 1, last)).rowcount:
                    raise replaced_meanwhile(self)
                last = entry.digest
            connection.commit()

    def entries_from(self, first: int) -> list[Entry]:
        try:
            with connected(self.path) as connection:
                return [*map(Entry._make, connection.execute(_ENTRIES, {"first": first}))]
        except PermissionError:
            half_done = self.path.with_name(f"{self.path.name}-journal")
            if not half_done.exists():
                raise
        # A writer was killed in a transaction, and only a reader that may write can undo that. It may in a copy.
        with tempfile.TemporaryDirectory() as scratch:
            for file in (half_done, self.path):
                shutil.copyfile(file, Path(scratch, file.name))
            return SqliteJournal(Path(scratch, self.path.name)).entries_from(first)


def sqlite_address(path: PurePath) -> str:
    """SQLite takes no host in a URI, so that of a Windows share goes in the path.

    This mode creates no file, and falls back to reading where the file is write-protected.
    """
    spelt = path.as_posix()
    return f"file://{'' if spelt.startswith('/') else '/'}{quote(os.fsencode(spelt), safe='/:')}?mode=rw"


@contextmanager
def connected(
    path: Path, *, writing: bool = False, lock: AbstractContextManager = _IN_SQLITE
) -> Iterator[sqlite3.Connection]:
    """The `lock` keeps a fork from copying the connection."""
    address = sqlite_address(path.absolute())
    try:
        with lock, closing(sqlite3.connect(address, _SECONDS_TO_WAIT, isolation_level=None, uri=True)) as opened:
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
