"""A store's URL, split into an address that anyone may see and secrets that only this process keeps."""

import re

from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from recbole_vq.errors import SettingsError

# libpq would take the rest of a password with a bare @ or / for the host or the database, and name it in a message.
_URL = re.compile(r"postgres(?:ql)?(?:\+\w+)?://((?:[^@/]*@)?[^@]*)")
_SECRET_KEY = re.compile("password|secret|^scram_")

_secrets: dict[str, dict[str, str]] = {}


def address_of(url: str) -> str:
    """libpq's keywords for `url`, without its secrets. Those are remembered for `secrets_of`."""
    values = _values(url)
    secrets = {key: values.pop(key) for key in [*values] if _SECRET_KEY.search(key)}
    address = make_conninfo(**values)
    if secrets:
        _secrets[address] = secrets
    return address


def secrets_of(address: str) -> dict[str, str]:
    """Where there are none, libpq looks in PGPASSWORD and ~/.pgpass."""
    return _secrets.get(address, {})


def _values(url: str) -> dict[str, str]:
    refusal = SettingsError(
        "--store is no URL of PostgreSQL. Write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with each "
        "@, / and % of the password as %40, %2F and %25."
    )
    if not (found := _URL.fullmatch(url)):
        raise refusal
    try:
        values = conninfo_to_dict(f"postgresql://{found[1]}")
    except (ProgrammingError, UnicodeError):
        # Its message quotes the URL.
        raise refusal from None
    if not re.fullmatch("[0-9,]*", str(values.get("port", ""))):
        raise refusal
    return {key: str(values[key]) for key in sorted(values)}
