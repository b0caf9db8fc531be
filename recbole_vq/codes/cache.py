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
        self.path = Path(os.environ.get("RECBOLE_VQ_CACHE") or user_cache_path("recbole-vq")) / "cache.sqlite"
        self._warned = False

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
        except (sqlite3.Error, OSError) as error:
            self._warn(error)

    def _connect(self) -> sqlite3.Connection:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(self.path, timeout=120)
        connection.execute("CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB NOT NULL)")
        return connection

    def _warn(self, error: Exception) -> None:
        if not self._warned:
            logger.warning("Cannot use the cache %s (%s). Set RECBOLE_VQ_CACHE to a writable folder.", self.path, error)
        self._warned = True
