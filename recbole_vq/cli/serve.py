"""`recbole-vq serve`."""

from importlib.util import find_spec
from pathlib import Path

from recbole_vq.cli.serving import folder_parser
from recbole_vq.cli.store import add_store
from recbole_vq.errors import SettingsError


def main(argv: list[str]) -> None:
    parser = folder_parser(
        "serve",
        "Answer requests for lists over HTTP, and store new events in MODEL. / is an explorer; /docs lists the routes.",
        "--port=8000 --workers=2",
    )
    add = parser.add_argument
    add("--host", default="127.0.0.1", help="the address to listen on (default: 127.0.0.1); all others need a token")
    add("--port", type=int, default=8000, help="0 takes a free one (default: 8000)")
    add("--workers", type=int, default=1, metavar="N", help="processes, each of which can fill a core (default: 1)")
    add("--token_file", type=Path, metavar="FILE", help="holds the token that requests must then bear")
    add(
        "--control",
        metavar="NAME:SHARE",
        help="at each placement, this share of the users gets a baseline's or a version's lists: Trending:0.1 or 3:0.5",
    )
    add_store(parser)
    given = parser.parse_args(argv)
    if missing := [name for name in ("fastapi", "uvicorn", "prometheus_client") if not find_spec(name)]:
        raise SettingsError(
            f'serve needs {", ".join(missing)}. Install the extra: pip install ".[serve]" in the folder of recbole-vq.'
        )

    from recbole_vq.server.launch import serve

    serve(given.folder, given.host, given.port, given.workers, given.token_file, given.store, given.control)
