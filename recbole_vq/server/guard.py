"""Who may ask: the bearer of the token, or without one this machine's programs, and never another site's page."""

import hmac
import re
from functools import lru_cache

from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from recbole_vq.server.errors import refused
from recbole_vq.server.pages import PAGES, page
from recbole_vq.server.settings import ServerSettings, is_loopback

Headers = dict[bytes, bytes]

_HOST = re.compile(r"(?:\[(?P<six>[0-9a-f:.]+)\]|(?P<name>[^:]+))(?::\d*)?")


class Guard:
    def __init__(self, app: ASGIApp, settings: ServerSettings) -> None:
        self._app = app
        self._host = settings.host.lower()
        self._token = settings.token and settings.token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = dict(scope["headers"])
        path = scope["path"]
        is_page = path in PAGES and scope["method"] == "GET"
        # A site can point its own name at 127.0.0.1, which makes this server its origin. It cannot know a token.
        if not self._token and not _names_this_machine(headers.get(b"host", b""), self._host):
            return refused(403, "Host: Without a token, use localhost or 127.0.0.1. For other names, set --token_file.")
        if _is_from_elsewhere(headers) and not (is_page and headers.get(b"sec-fetch-dest") == b"document"):
            return refused(403, "Origin: Pages of other origins may not call this server. Call it from your own.")
        # With a token, Host does not matter, and a proxy may have changed it: no other page can send the token.
        if not self._token and _origin_differs_from_host(headers):
            return refused(
                403,
                "Origin: Pages of other origins may not call this server. Behind a proxy, set --token_file.",
            )
        if not self._token or path == "/health" or _bears(headers, self._token):
            return None
        if is_page and b"text/html" in headers.get(b"accept", b""):
            # A page holds nothing of the model, and asks for the token when its own requests are refused.
            return page(path, 401, {"WWW-Authenticate": "Bearer"})
        return refused(401, "Authorization: Send the token of --token_file, as 'Authorization: Bearer TOKEN'.")


@lru_cache(maxsize=64)
def _names_this_machine(header: bytes, own_name: str) -> bool:
    """On any port, which a tunnel may have changed."""
    host = _HOST.fullmatch(header.decode("latin-1").lower())
    return host is not None and (host["name"] in ("localhost", own_name) or is_loopback(host["six"] or host["name"]))


def _is_from_elsewhere(headers: Headers) -> bool:
    """The browser's own verdict, which no page can set."""
    return headers.get(b"sec-fetch-site", b"none") not in (b"same-origin", b"none")


def _origin_differs_from_host(headers: Headers) -> bool:
    """For requests with no such verdict, which browsers give only to HTTPS and to localhost."""
    if b"sec-fetch-site" in headers or b"origin" not in headers:
        return False
    return headers[b"origin"].partition(b"://")[2].lower() != headers.get(b"host", b"?").lower()


def _bears(headers: Headers, token: bytes) -> bool:
    scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
    return scheme.lower() == b"bearer" and hmac.compare_digest(given.strip(), token)
