"""Starting uvicorn, with one worker in this process or several in their own."""

import json
import logging
import os
import signal
import sys
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import uvicorn

from recbole_vq.errors import ModelFolderError, RecboleVQError, SettingsError
from recbole_vq.server.limits import MAX_WORKERS
from recbole_vq.server.processes import end_with_parent, use_one_thread
from recbole_vq.server.recent import RecentWrites
from recbole_vq.server.settings import ServerSettings, free_address, read_token

_SETTINGS = "RECBOLE_VQ_SERVER_SETTINGS"
_FAILURE = "failure.txt"
_FAILED_TO_START = 3
"""The exit status after which uvicorn stops, and does not start the worker again."""
_MEMORY = "/dev/shm"
_OPTIONS: dict[str, Any] = {
    "log_level": "warning",
    "access_log": False,
    "proxy_headers": False,
    "server_header": False,
    "ws": "none",
    "lifespan": "on",
    # Longer than the minute for which proxies keep a connection, so that none is closed as a request is sent.
    "timeout_keep_alive": 75,
    "timeout_graceful_shutdown": 30,
    # A worker on a busy machine is slow, not hung. One that dies while it is being asked is missed for this long.
    "timeout_worker_healthcheck": 15,
}


def serve(folder: Path, host: str, port: int, workers: int, token_file: Path | None) -> None:
    """Returns after Ctrl-C or SIGTERM, once the requests in progress have their answers."""
    if not 1 <= workers <= MAX_WORKERS:
        raise SettingsError(f"--workers cannot be {workers}. Use 1 to {MAX_WORKERS}, and no more than there are cores.")
    token = None if token_file is None else read_token(token_file)
    address, port = free_address(host, port, token)
    settings = ServerSettings(str(folder), host, port, token)
    use_one_thread()
    # uvicorn raises the signal again after it has shut down.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    if workers == 1:
        from recbole_vq.server.app import create_app

        uvicorn.run(create_app(settings), host=address, port=port, workers=1, **_OPTIONS)
        return

    # These files are mapped, and a write to a mapped file on a full disk would kill the worker.
    parent = _MEMORY if os.access(_MEMORY, os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="recbole-vq-server-", dir=parent) as shared:
        RecentWrites.create(Path(shared))
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = shared
        os.environ[_SETTINGS] = json.dumps(asdict(replace(settings, shared=shared)))
        uvicorn.run(f"{__name__}:worker_app", factory=True, host=address, port=port, workers=workers, **_OPTIONS)
        if (failure := Path(shared, _FAILURE)).exists():
            raise ModelFolderError(failure.read_text(encoding="utf-8"))


def worker_app() -> Any:
    """Called by uvicorn in each of several workers."""
    from recbole_vq.server.app import create_app

    settings, logger = ServerSettings(**json.loads(os.environ.pop(_SETTINGS))), logging.getLogger("recbole_vq")
    logger.setLevel(logging.INFO)
    logger.addHandler(logging.StreamHandler())
    end_with_parent()
    try:
        return create_app(settings)
    except Exception as error:
        if not isinstance(error, RecboleVQError | OSError):
            logger.exception("The worker could not start.")
        Path(settings.shared or "", _FAILURE).write_text(str(error), encoding="utf-8", errors="replace")
        # Tidying up takes long enough for uvicorn to ask after this worker, and then to wait for its answer.
        os._exit(_FAILED_TO_START)
