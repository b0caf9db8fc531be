"""One connection to PostgreSQL, which is made again after an outage and never waited on for long."""

import math
import os
import socket
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from recbole_vq.errors import StoreError
from recbole_vq.store.postgres.address import secrets_of

SECONDS_TO_ANSWER = 5.0
"""A database that is silent for this long, on a statement that takes no time, is taken to be down."""
_SECONDS_BETWEEN_CHECKS = 0.25
_DEFAULTS = {"connect_timeout": "3", "application_name": "recbole-vq", "client_encoding": "UTF8"}
# The database is to end the session of a machine that has vanished, since that may hold the writers' lock.
_SETTINGS = """
    SET tcp_keepalives_idle = 5;
    SET tcp_keepalives_interval = 2;
    SET tcp_keepalives_count = 3;
    SET tcp_user_timeout = 15000;
    SET statement_timeout = 0;
    SET lock_timeout = '3s';
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""


class Busy(StoreError):
    """Another session holds a lock. A wait is short, so that it is not taken for a database that hangs."""


class Session:
    """For one thread at a time. Every failure of the database is a `StoreError`, which names no secret."""

    def __init__(self, address: str) -> None:
        self.address = address
        self._line: _Line | None = None
        self._is_held = False

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Session, (self.address,)

    def run(self, statement: str, values: Sequence[Any] | None = None, *, seconds: float = 0) -> list[Any]:
        """The rows of a statement, which may take `seconds` to do. Outside `held`, it must be safe to repeat."""
        line = self._line
        if line and (self._is_held or line.is_usable()):
            try:
                return line.run(statement, values, seconds)
            except psycopg.Error as error:
                # A connection that lay idle while the database restarted shows that only now.
                if self._is_held or line.is_usable() or line.was_cut:
                    raise self._failure(error, line) from None
        try:
            self._line = None
            self._line = _Line(self.address)
            return self._line.run(statement, values, seconds)
        except psycopg.Error as error:
            raise self._failure(error, self._line) from None

    @contextmanager
    def held(self, first: str, last: str, *, seconds: float = 0) -> Iterator[None]:
        """Run a block on one connection, between two statements. A lock or a transaction would not outlast another.

        If the block fails, the connection is closed, which ends them too. The `last` statement may take `seconds`.
        """
        was_held = self._is_held
        try:
            self.run(first)
            self._is_held = True
            yield
            self.run(last, seconds=seconds)
        except BaseException:
            if self._line:
                self._line.close()
            raise
        finally:
            self._is_held = was_held

    def _failure(self, error: psycopg.Error, line: "_Line | None") -> StoreError:
        if isinstance(error, psycopg.errors.LockNotAvailable):
            return Busy(f"The store ({self.address}) is held by another writer. Try again once that has finished.")
        cause = "it does not answer" if line and line.was_cut else str(error).strip().partition("\n")[0]
        cure = "Check that the database is up, and try again."
        if "password" in cause:
            cure = "Give the password in --store, in PGPASSWORD or in ~/.pgpass."
        elif error.sqlstate and not isinstance(error, psycopg.OperationalError):
            cure = "Check that this user may create and change tables there."
        return StoreError(f"The store ({self.address}) cannot be used: {cause.rstrip('.')}. {cure}")


class _Line:
    """A connection with a thread that cuts it when an answer is overdue, since libpq would wait for ever."""

    def __init__(self, address: str) -> None:
        options: dict[str, Any] = _DEFAULTS | conninfo_to_dict(address) | secrets_of(address)
        self._connection = psycopg.connect(autocommit=True, **options)
        self._process = os.getpid()
        self._deadline = math.inf
        self.was_cut = False
        # Shutting this copy down wakes whoever waits on the connection.
        self._socket = socket.socket(fileno=socket.dup(self._connection.fileno()))
        self.close = weakref.finalize(self, _close, self._connection, self._socket, self._process)
        threading.Thread(target=_watch, args=(weakref.ref(self),), name="store", daemon=True).start()
        self.run(_SETTINGS, None, 0)

    def is_usable(self) -> bool:
        """A forked process must make its own."""
        return self._process == os.getpid() and not self._connection.closed

    def run(self, statement: str, values: Sequence[Any] | None, seconds: float) -> list[Any]:
        self._deadline = time.monotonic() + SECONDS_TO_ANSWER + seconds
        try:
            # Only a statement with values is sure to be a single one, as the binary format needs.
            cursor = self._connection.execute(statement, values, binary=values is not None)
            return cursor.fetchall() if cursor.description else []
        finally:
            self._deadline = math.inf

    def cut_if_overdue(self) -> None:
        if time.monotonic() > self._deadline:
            self.was_cut = True
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)


def _watch(reference: "weakref.ref[_Line]") -> None:
    while (line := reference()) and line.is_usable():
        line.cut_if_overdue()
        del line
        time.sleep(_SECONDS_BETWEEN_CHECKS)


def _close(connection: psycopg.Connection, copy: socket.socket, process: int) -> None:
    copy.close()
    # In a forked process, this would end the parent's session.
    if process == os.getpid():
        connection.close()
