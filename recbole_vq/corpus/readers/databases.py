"""Connecting to a user's database, to read only. No error from here shows a password."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, quote_plus

from recbole_vq.corpus.readers.urls import is_url
from recbole_vq.errors import DataError, RecboleVQError, SettingsError

if TYPE_CHECKING:
    from sqlalchemy import URL, Connection, Engine

_EXAMPLES = "sqlite:///shop.db or postgresql://user:password@host/shop"
_READ_ONLY = {
    "sqlite": "PRAGMA query_only = ON",
    **dict.fromkeys(("postgresql", "mysql", "mariadb", "oracle"), "SET TRANSACTION READ ONLY"),
}
"""By database, the statement after which it refuses to write."""
_SECRET_KEY = "pass|pwd|secret|token|key|credential"
_SECRET_SETTING = re.compile(rf"(?:{_SECRET_KEY})\w*\s*=\s*(?:\{{(.*?)\}}|'(.*?)'|([^;&\s']+))", re.IGNORECASE)
"""A password within a connection string, such as ODBC's `UID=me;PWD={...}`."""


class Database:
    """`name` has only the URL's scheme, host and database. `option` is the one that gave the query."""

    def __init__(self, given: object, option: str) -> None:
        url = _parsed(given, option)
        place = ":".join(str(part) for part in (url.host, url.port) if part)
        self.name = f"{url.drivername}://{place}/{url.database or ''}"
        self._url = url
        if url.get_backend_name() == "sqlite":
            self._url = _existing_file(url, self.name)
        elif url.drivername == "postgres":
            # Hosting services spell it so, and SQLAlchemy does not.
            self._url = url.set(drivername="postgresql")

    @contextmanager
    def reading(self) -> Iterator["Connection"]:
        """A connection whose transaction is read-only where the database has such, and is always rolled back."""
        with ExitStack() as stack:
            with self.explaining("cannot connect", "Check the URL, and that the database is running."):
                engine = self._engine()
                stack.callback(engine.dispose)
                connection = stack.enter_context(engine.connect())
                if statement := _READ_ONLY.get(engine.dialect.name):
                    connection.exec_driver_sql(statement)
            yield connection

    @contextmanager
    def explaining(self, problem: str, cure: str) -> Iterator[None]:
        """Turn whatever a driver raises into an error of ours. The original is not chained, as it may quote the URL."""
        try:
            yield
        except RecboleVQError:
            raise
        except Exception as error:
            reason = self._without_secrets(str(getattr(error, "orig", None) or error))
            raise DataError(f"{self.name}: {problem} ({' '.join(reason.split())}). {cure}") from None

    def _engine(self) -> "Engine":
        from sqlalchemy import NullPool, create_engine
        from sqlalchemy.exc import NoSuchModuleError

        try:
            return create_engine(self._url, poolclass=NullPool)
        except NoSuchModuleError:
            raise SettingsError(
                f"SQLAlchemy knows no database {self._url.drivername!r}. Begin the URL as in {_EXAMPLES}, or install "
                "the package that has your database's dialect."
            ) from None
        except ImportError as error:
            raise SettingsError(f"{self.name} needs a driver ({error}). {_driver_advice(self._url)}") from None

    def _without_secrets(self, text: str) -> str:
        secrets = {str(self._url.password or "")}
        for key, values in self._url.normalized_query.items():
            if re.search(_SECRET_KEY, key, re.IGNORECASE):
                secrets.update(values)
        for holder in (text, *(value for values in self._url.normalized_query.values() for value in values)):
            secrets.update(part for parts in _SECRET_SETTING.findall(holder) for part in parts)
        spellings = {
            spelling
            for secret in filter(None, secrets)
            for spelling in (secret, repr(secret)[1:-1], quote(secret, safe=""), quote_plus(secret))
        }
        for spelling in sorted(spellings, key=len, reverse=True):
            text = text.replace(spelling, "***")
        return text


def _parsed(given: object, option: str) -> "URL":
    """What cannot be parsed is never quoted, since no one can say which part of it is the password."""
    try:
        from sqlalchemy import URL, make_url
        from sqlalchemy.exc import ArgumentError
    except ImportError as error:
        raise SettingsError(f"{option} needs SQLAlchemy. Install it: pip install 'recbole-vq[sql]'") from error

    if isinstance(given, URL):
        return given
    if not (isinstance(given, str) and is_url(given)):
        raise SettingsError(f"{option} reads from a database. In place of a file, give a URL such as {_EXAMPLES}.")
    malformed = SettingsError(
        f"The URL for {option} cannot be read. Write it as in {_EXAMPLES}, with %40 for an @ in the password."
    )
    try:
        url = make_url(given)
    except (ArgumentError, ValueError):
        raise malformed from None
    # A password is cut at its first @, and the rest of it would be shown as the host or the database.
    if url.password is not None and "@" in re.sub(r"\?\w+=.*", "", given.split(":", 2)[2].partition("@")[2]):
        raise malformed
    return url


def _existing_file(url: "URL", name: str) -> "URL":
    """SQLite would make an empty database of a mistyped path."""
    database = url.database or ""
    if database.startswith("file:") and "uri" in url.query:
        return url.update_query_dict({"mode": "ro"})
    path = Path(database).expanduser()
    if not path.is_file():
        raise DataError(
            f"{name}: there is no file {path.absolute()}. Write sqlite:///shop.db for a relative path, and "
            "sqlite:////data/shop.db for an absolute one."
        )
    return url.set(database=str(path))


def _driver_advice(url: "URL") -> str:
    match url.get_backend_name():
        case "postgresql":
            return "Run pip install 'recbole-vq[postgres]', and begin the URL with postgresql+psycopg://."
        case "mysql" | "mariadb" as backend:
            return f"Run pip install pymysql, and begin the URL with {backend}+pymysql://."
    return f"Run pip install {url.get_driver_name()}, or name another in the URL, as in DATABASE+DRIVER://."
