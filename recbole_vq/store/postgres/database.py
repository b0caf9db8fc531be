"""The tables that hold a model: its manifest, the parts that it names, and its journal. `shown.py` uses the fourth."""

import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from recbole_vq.errors import StoreError
from recbole_vq.store.journal import Entry, Place, replaced_meanwhile
from recbole_vq.store.manifest import Manifest
from recbole_vq.store.postgres.session import Busy, Session

PIECE_BYTES = 2**22
"""A part is stored in pieces, since a value holds at most a gigabyte."""
SECONDS_TO_WAIT_FOR_A_WRITER = 120
_SECONDS_FOR_BULK = 60
_ENTRIES_AT_A_TIME = 500
_SMALL_ENTRY_BYTES = 2**14
"""A larger one is read by itself, and given more time than a database may take to answer."""

_TABLES = """
    SELECT pg_advisory_xact_lock(hashtext('recbole_vq'));
    CREATE TABLE IF NOT EXISTS recbole_vq_head (
        is_head boolean PRIMARY KEY DEFAULT true CHECK (is_head),
        journal text NOT NULL, manifest bytea NOT NULL, first_manifest bytea NOT NULL
    );
    CREATE TABLE IF NOT EXISTS recbole_vq_parts (
        name text, piece integer, data bytea NOT NULL, PRIMARY KEY (name, piece)
    );
    CREATE TABLE IF NOT EXISTS recbole_vq_changes (
        number bigint PRIMARY KEY, digest bytea NOT NULL, facts bytea NOT NULL, arrays bytea NOT NULL
    );
    CREATE TABLE IF NOT EXISTS recbole_vq_shown (
        number bigint PRIMARY KEY, id text NOT NULL UNIQUE, time float8 NOT NULL, user_hash bigint NOT NULL,
        erased_until float8 NOT NULL, placement bytea NOT NULL, facts bytea NOT NULL
    );
    CREATE INDEX IF NOT EXISTS recbole_vq_shown_by_user ON recbole_vq_shown (user_hash);
    CREATE INDEX IF NOT EXISTS recbole_vq_shown_by_time ON recbole_vq_shown (time)
"""
# The table's own number, so that models in other schemas have other locks.
_LOCK_KEY = "'recbole_vq_head'::regclass::oid::bigint"
_LAST_DIGEST = "(SELECT digest FROM recbole_vq_changes ORDER BY number DESC LIMIT 1)"
_ENTRIES = """
    SELECT number, digest, CASE WHEN is_sent THEN facts END, CASE WHEN is_sent THEN arrays END
    FROM recbole_vq_head LEFT JOIN (
        SELECT *, number > %s AND octet_length(facts) + octet_length(arrays) <= %s AS is_sent
        FROM recbole_vq_changes WHERE number >= %s ORDER BY number LIMIT %s
    ) AS changes ON true
    WHERE journal = %s ORDER BY number
"""
_ENTRY = "SELECT digest, facts, arrays FROM recbole_vq_changes WHERE number = %s AND digest = %b"
_EXTEND = f"""
    INSERT INTO recbole_vq_changes
    SELECT %s + place - 1, digest, facts, arrays
    FROM unnest(%b::bytea[], %b::bytea[], %b::bytea[]) WITH ORDINALITY AS new (digest, facts, arrays, place)
    WHERE EXISTS (SELECT FROM recbole_vq_head WHERE journal = %s FOR SHARE) AND {_LAST_DIGEST} IS NOT DISTINCT FROM %b
    ON CONFLICT DO NOTHING RETURNING number
"""
_NEW_HEAD = """
    INSERT INTO recbole_vq_head (journal, manifest, first_manifest) VALUES (%s, %b, %b)
    ON CONFLICT (is_head) DO UPDATE SET journal = excluded.journal, manifest = excluded.manifest
"""


class Head(NamedTuple):
    """The contents of two manifests: the present one, and the one that the store began with."""

    manifest: bytes
    first_manifest: bytes


class Database:
    """Each write also checks that it is made on the latest state, so a writer that lost its lock can do no harm."""

    def __init__(self, address: str) -> None:
        self._session = Session(address)

    def __str__(self) -> str:
        return f"The store ({self._session.address})"

    def create_tables(self) -> None:
        """A user who may not create tables can still use those that are there."""
        if self._session.run("SELECT to_regclass('recbole_vq_shown') IS NULL")[0][0]:
            self._session.run(_TABLES)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only writer on any machine. A killed holder blocks nobody."""
        lock, unlock = (f"SELECT pg_advisory_{verb}({_LOCK_KEY})" for verb in ("lock", "unlock"))
        deadline = time.monotonic() + SECONDS_TO_WAIT_FOR_A_WRITER
        with ExitStack() as held:
            while True:
                try:
                    held.enter_context(self._session.held(lock, unlock))
                    break
                except Busy:
                    if time.monotonic() > deadline:
                        raise
            yield
            # What was written is committed, and a connection that fails now loses the lock too.
            with suppress(StoreError):
                held.close()

    def reading(self) -> AbstractContextManager[None]:
        """See one state throughout."""
        return self._session.held("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", "COMMIT")

    def head(self) -> Head | None:
        rows = self._session.run("SELECT manifest, first_manifest FROM recbole_vq_head", [])
        return Head(*rows[0]) if rows else None

    def pieces(self, name: str) -> Iterator[bytes]:
        run = self._session.run
        for [piece] in run("SELECT piece FROM recbole_vq_parts WHERE name = %s ORDER BY piece", [name]):
            query = "SELECT data FROM recbole_vq_parts WHERE name = %s AND piece = %s"
            yield run(query, [name, piece], seconds=_SECONDS_FOR_BULK)[0][0]

    def journal(self, name: str) -> "PostgresJournal":
        return PostgresJournal(self._session, name)

    def put_snapshot(self, folder: Path, manifest: Manifest, replaces: str | None, after: Place) -> None:
        """In one transaction, with the parts in `folder` that the store lacks. `replaces` is None for the first."""
        run = partial(self._session.run, seconds=_SECONDS_FOR_BULK)
        names = [*manifest.files()]
        with self._session.held("BEGIN", "COMMIT", seconds=_SECONDS_FOR_BULK):
            # Readers go on, and any other write waits.
            run("LOCK recbole_vq_head IN EXCLUSIVE MODE")
            found = run(f"SELECT (SELECT journal FROM recbole_vq_head), {_LAST_DIGEST}", [])
            if found != [(replaces, after.digest)]:
                raise replaced_meanwhile(self)
            stored = {name for [name] in run("SELECT DISTINCT name FROM recbole_vq_parts")}
            for name in set(names) - stored:
                for piece, data in enumerate(_pieces_of(folder / name)):
                    run("INSERT INTO recbole_vq_parts VALUES (%s, %s, %b)", [name, piece, data])
            run("DELETE FROM recbole_vq_parts WHERE name <> ALL (%s)", [names])
            run("DELETE FROM recbole_vq_changes")
            sealed = manifest.sealed()
            run(_NEW_HEAD, [manifest.journal, sealed, sealed])


@dataclass(frozen=True)
class PostgresJournal:
    """A `Journal`. The store has only that of its present snapshot, and refuses any other `name`."""

    session: Session
    name: str

    def __str__(self) -> str:
        return f"The journal of the store ({self.session.address})"

    def entries_from(self, first: int) -> list[Entry]:
        entries: list[Entry] = []
        start = max(first, 0)
        while True:
            rows = self._rows(_ENTRIES, [first, _SMALL_ENTRY_BYTES, start, _ENTRIES_AT_A_TIME, self.name])
            for number, digest, facts, arrays in rows:
                if number is None:
                    return entries
                if facts is None and number > first:
                    entries.append(Entry(*self._rows(_ENTRY, [number, digest], _SECONDS_FOR_BULK)[0]))
                else:
                    entries.append(Entry(digest, facts, arrays))
            if len(rows) < _ENTRIES_AT_A_TIME:
                return entries
            start += len(rows)

    def extend(self, after: Place, entries: Sequence[Entry]) -> None:
        columns = [list(column) for column in zip(*entries, strict=True)]
        values = [after.changes, *columns, self.name, after.digest]
        if len(self.session.run(_EXTEND, values, seconds=_seconds_for(entries))) < len(entries):
            raise replaced_meanwhile(self)

    def _rows(self, query: str, values: list[Any], seconds: float = 0) -> list[Any]:
        """There are none once another snapshot has come. An empty journal gives one row of nulls."""
        if not (rows := self.session.run(query, values, seconds=seconds)):
            raise replaced_meanwhile(self)
        return rows


def _seconds_for(entries: Sequence[Entry]) -> float:
    """At a megabyte a second."""
    return sum(len(entry.facts) + len(entry.arrays) for entry in entries) / 1e6


def _pieces_of(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(partial(file.read, PIECE_BYTES), b"")
