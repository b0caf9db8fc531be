"""What the command was told, checked once and handed to every worker."""

import ipaddress
import socket
from dataclasses import dataclass, field
from pathlib import Path

from recbole_vq.errors import SettingsError

_TOKEN_LENGTHS = range(16, 1025)
_NEW_TOKEN = 'python -c "import secrets; print(secrets.token_urlsafe())" > token.txt'


@dataclass(frozen=True)
class ServerSettings:
    """`host` is as the user gave it. `shared` is a folder for what several workers tell each other."""

    folder: str
    host: str = "127.0.0.1"
    port: int = 8000
    token: str | None = field(default=None, repr=False)
    shared: str | None = None
    mirror: str | None = None
    """A folder for the copy of a large log that several workers map."""
    store: str | None = field(default=None, repr=False)
    """The URL of the store that the folder follows, for its password."""
    control: str | None = None
    """As `--control` gives it."""

    @property
    def url(self) -> str:
        return f"http://[{self.host}]:{self.port}" if ":" in self.host else f"http://{self.host}:{self.port}"


def read_token(path: Path) -> str:
    with path.expanduser().open(encoding="utf-8-sig", errors="replace") as file:
        token = file.read(2 * _TOKEN_LENGTHS.stop).strip()
    if len(token) not in _TOKEN_LENGTHS or not all("!" <= character <= "~" for character in token):
        raise SettingsError(
            f"{path} must hold one token of {_TOKEN_LENGTHS[0]} to {_TOKEN_LENGTHS[-1]:,} ASCII characters, with no "
            f"space. Make one with: {_NEW_TOKEN}"
        )
    return token


def free_address(host: str, port: int, token: str | None) -> tuple[str, int]:
    """The IP address and port to listen on. Only the address that was checked here may be bound."""
    if not 0 <= port < 2**16:
        raise SettingsError(f"--port cannot be {port}. Use 1 to 65535, or 0 for a free one.")
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise SettingsError(f"--host cannot be {host!r} ({error}). Give an address, such as 127.0.0.1.") from error
    family, *_, address = min(found, key=lambda each: each[0] != socket.AF_INET)
    if token is None and not is_loopback(str(address[0])):
        raise SettingsError(
            f"--host={host} lets other machines in, so it needs --token_file=token.txt. Make one with: {_NEW_TOKEN}"
        )
    try:
        with socket.create_server(address, family=family) as trial:
            return str(address[0]), trial.getsockname()[1]
    except OSError as error:
        raise SettingsError(f"Cannot listen on {host}, port {port}: {error}. Use another --port or --host.") from error


def is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False
