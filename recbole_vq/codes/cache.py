"""A store of text vectors and quantisers, keyed by the content they were computed from."""

import hashlib
import logging
import os
import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path

from platformdirs import user_cache_path

logger = logging.getLogger(__name__)

_WAIT_SECONDS = 10
_failing: set[Path] = set()
"""Caches that have failed in this process, and have taken no write since. They get no wait and no second warning."""


def content_key(*parts: str | bytes | memoryview) -> bytes:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return digest.digest()


class Cache:
    """Bytes by key in one SQLite file, whose transactions make it safe to share between runs and to kill.

    A cache that cannot be read or written costs time and a warning, never the run.
    """

    def __init__(self) -> None:
        self.path = _cache_folder() / "cache.sqlite"

    def get(self, keys: Iterable[bytes]) -> Iterable[bytes | None]:
        """Yield each key's value, or None; stops early if the cache is unreadable."""
        try:
            with closing(self._connect()) as connection:
                for key in keys:
                    row = connection.execute("SELECT value FROM entries WHERE key = ?", (key,)).fetchone()
                    yield row and row[0]
        except (sqlite3.Error, OSError) as error:
            self._warn(error)

    def get_one(self, key: bytes) -> bytes | None:
        return [*self.get([key]), None][0]

    def put(self, entries: Mapping[bytes, bytes]) -> None:
        try:
            with closing(self._connect()) as connection, connection:
                connection.executemany("INSERT OR IGNORE INTO entries VALUES (?, ?)", entries.items())
            _failing.discard(self.path)
        except (sqlite3.Error, OSError) as error:
            self._warn(error)

    def check(self) -> None:
        """Raise whatever would keep a value from being stored."""
        with closing(self._connect()) as connection:
            connection.execute("INSERT OR REPLACE INTO entries VALUES (x'', x'')")
            connection.rollback()

    def _connect(self) -> sqlite3.Connection:
        if str(self.path).startswith("~"):
            raise OSError("there is no home folder")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(self.path, timeout=0 if self.path in _failing else _WAIT_SECONDS)
        connection.execute("CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB NOT NULL)")
        return connection

    def _warn(self, error: Exception) -> None:
        if self.path not in _failing:
            logger.warning("Cannot use the cache %s (%s). Set RECBOLE_VQ_CACHE to a writable folder.", self.path, error)
        _failing.add(self.path)


def _cache_folder() -> Path:
    """It begins with ~ where the user has no home folder."""
    try:
        return Path(os.path.expanduser(os.environ.get("RECBOLE_VQ_CACHE") or user_cache_path("recbole-vq")))
    except RuntimeError:
        return Path("~")
