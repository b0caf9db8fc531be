"""Starting uvicorn, with one worker in this process or several in their own."""

import json
import logging
import os
import signal
import sys
import tempfile
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NoReturn

import uvicorn
from uvicorn.config import STARTUP_FAILURE

from recbole_vq.errors import ModelFolderError, RecboleVQError, SettingsError
from recbole_vq.server.limits import MAX_WORKERS
from recbole_vq.server.processes import end_with_parent, use_one_thread
from recbole_vq.server.recent import RecentWrites
from recbole_vq.server.settings import ServerSettings, free_address, read_token

logger = logging.getLogger("recbole_vq")

SECONDS_TO_WAIT_FOR_A_STORE = 10
_SETTINGS = "RECBOLE_VQ_SERVER_SETTINGS"
_FAILURE = "failure.txt"
_HAS_STARTED = "has-started"
"""A file that the first worker to load the model leaves in the shared folder."""
_SECONDS_BEFORE_RETRY = 3
_UPGRADE_WARNINGS = ("Unsupported upgrade request", "No supported WebSocket library")
_MEMORY = "/dev/shm"
_OPTIONS: dict[str, Any] = {
    "log_level": "warning",
    "access_log": False,
    "proxy_headers": False,
    "server_header": False,
    # httptools drops the body of a request that offers an upgrade, as Java's client does to HTTP/2.
    "http": "h11",
    "ws": "none",
    "lifespan": "on",
    # Longer than the minute for which proxies keep a connection, so that none is closed as a request is sent.
    "timeout_keep_alive": 75,
    "timeout_graceful_shutdown": 30,
    # A worker on a busy machine is slow, not hung. One that dies while it is being asked is missed for this long.
    "timeout_worker_healthcheck": 15,
}


def serve(
    folder: Path,
    host: str,
    port: int,
    workers: int,
    token_file: Path | None,
    store: str | None = None,
    control: str | None = None,
) -> None:
    """Returns after Ctrl-C or SIGTERM, once the requests in progress have their answers."""
    if not 1 <= workers <= MAX_WORKERS:
        raise SettingsError(f"--workers cannot be {workers}. Use 1 to {MAX_WORKERS}, and no more than there are cores.")
    token = None if token_file is None else read_token(token_file)
    address, port = free_address(host, port, token)
    settings = ServerSettings(str(folder), host, port, token, store=store, control=control)
    use_one_thread()
    if store is not None:
        _join(folder, store)
    # uvicorn raises the signal again after it has shut down.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    if workers == 1:
        from recbole_vq.server.app import create_app

        _decline_upgrades_quietly()
        uvicorn.run(create_app(settings), host=address, port=port, workers=1, **_OPTIONS)
        return

    # These files are mapped, and a write to a mapped file on a full disk would kill the worker.
    parent = _MEMORY if os.access(_MEMORY, os.W_OK) else None
    with (
        tempfile.TemporaryDirectory(prefix="recbole-vq-server-", dir=parent) as shared,
        tempfile.TemporaryDirectory(prefix="recbole-vq-log-") as mirror,
    ):
        RecentWrites.create(Path(shared))
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = shared
        os.environ[_SETTINGS] = json.dumps(asdict(replace(settings, shared=shared, mirror=mirror)))
        uvicorn.run(f"{__name__}:worker_app", factory=True, host=address, port=port, workers=workers, **_OPTIONS)
        if (failure := Path(shared, _FAILURE)).exists():
            raise ModelFolderError(failure.read_text(encoding="utf-8"))


def worker_app() -> Any:
    """Called by uvicorn in each of several workers."""
    from recbole_vq.server.app import create_app

    settings = ServerSettings(**json.loads(os.environ.pop(_SETTINGS)))
    shared = Path(settings.shared or "")
    logger.setLevel(logging.INFO)
    logger.addHandler(logging.StreamHandler())
    _decline_upgrades_quietly()
    end_with_parent()
    try:
        app = create_app(settings)
    except Exception as error:
        _give_up(error, shared)
    (shared / _HAS_STARTED).touch()
    return app


def _join(folder: Path, store: str) -> None:
    """Machines that start together may come up before the database does, or before one of them has filled it."""
    from recbole_vq.serving.changes.joining import follow_store
    from recbole_vq.store.reading import holds_model

    follow_store(folder, store, seconds_to_wait=SECONDS_TO_WAIT_FOR_A_STORE)
    if not holds_model(folder.expanduser()):
        raise ModelFolderError(f"Neither {folder} nor the store holds a model. Put one there with fit or restore.")


def _give_up(error: Exception, shared: Path) -> NoReturn:
    """End a worker that could not load the model. uvicorn stops them all on `STARTUP_FAILURE`, or else starts another.

    It ends at once, since tidying up takes long enough for uvicorn to ask after it, and then to wait for its answer.
    """
    if not isinstance(error, RecboleVQError | OSError):
        logger.exception("The worker could not start.")
    if (shared / _HAS_STARTED).exists():
        logger.error(f"A new worker cannot load the model, and will try again: {error}")
        time.sleep(_SECONDS_BEFORE_RETRY)
        os._exit(1)
    (shared / _FAILURE).write_text(str(error), encoding="utf-8", errors="replace")
    os._exit(STARTUP_FAILURE)


def _decline_upgrades_quietly() -> None:
    """A server may pass over an offer to upgrade, yet uvicorn logs two warnings for each."""
    uvicorn_logger = logging.getLogger("uvicorn.error")
    uvicorn_logger.addFilter(lambda record: not record.getMessage().startswith(_UPGRADE_WARNINGS))
