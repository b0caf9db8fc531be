"""The explorer and the list of routes: each is one file as sent, and may load nothing but this server's JSON."""

import base64
import hashlib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

from starlette.responses import HTMLResponse

PAGES = {"/": "explorer", "/docs": "docs"}
_SCRIPTS = {"explorer": ["common.js", "panel.js", "explorer.js"], "docs": ["common.js", "docs.js"]}


def page(path: str, status: int = 200, headers: Mapping[str, str] | None = None) -> HTMLResponse:
    html, policy = _assembled(PAGES[path])
    own = {"Content-Security-Policy": policy, "Cache-Control": "no-store", "Referrer-Policy": "same-origin"}
    return HTMLResponse(html, status, own | dict(headers or {}))


@cache
def _assembled(name: str) -> tuple[str, str]:
    """The page, and the policy that lets only its own script and style run."""
    style = _read("style.css")
    script = "".join(map(_read, _SCRIPTS[name]))
    html = _read("frame.html").replace("<!--main-->", _read(f"{name}.html"))
    html = html.replace("<!--style-->", f"<style>{style}</style>")
    html = html.replace("<!--script-->", f'<script type="module">{script}</script>')
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
    return html, policy


def _read(name: str) -> str:
    return (files("recbole_vq.server") / "static" / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
