"""A PostgreSQL cluster of our own, on a free port of loopback, for the tests and for `failover.py`."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import psutil
import psycopg

PASSWORD = "cluster-pass-7c1d"
_NOBODY = 65534
_SECONDS_TO_START = 120


def programs() -> Path | None:
    """The folder of PostgreSQL's server programs. Debian keeps them off the PATH."""
    found = [shutil.which("initdb"), *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")))]
    return next((Path(path).resolve().parent for path in found if path), None)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as trial:
        return trial.getsockname()[1]


class Cluster:
    """It asks for a password. PostgreSQL refuses to run as root, so root starts it as nobody."""

    def __init__(self) -> None:
        folder = programs()
        assert folder, "PostgreSQL is not installed."
        self._programs = folder
        self._home = Path(tempfile.mkdtemp(prefix="recbole-vq-postgres-"))
        self._as_owner: dict[str, Any] = {"cwd": self._home}
        self._process: subprocess.Popen | None = None
        self._numbers = count()
        self.port = free_port()
        (self._home / "password").write_text(PASSWORD)
        if os.getuid() == 0:
            self._as_owner |= {"user": _NOBODY, "group": _NOBODY, "extra_groups": []}
            for path in (self._home, self._home / "password"):
                os.chown(path, _NOBODY, _NOBODY)
        options = ["-D", "data", "-U", "shop", "-A", "scram-sha-256", "--pwfile=password", "--no-sync", "--no-locale"]
        subprocess.run([folder / "initdb", *options], check=True, capture_output=True, **self._as_owner)

    def url(self) -> str:
        return f"postgresql://shop:{PASSWORD}@127.0.0.1:{self.port}/postgres"

    def new_store(self) -> str:
        """The URL of an empty schema."""
        schema = f"store_{next(self._numbers)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {schema}")
        return f"{self.url()}?options=-csearch_path%3D{schema}"

    def start(self) -> None:
        """Returns once it answers. It does nothing to a cluster that runs."""
        deadline = time.monotonic() + _SECONDS_TO_START
        while not self._answers():
            if time.monotonic() > deadline:
                raise RuntimeError(f"PostgreSQL did not start.\n{(self._home / 'log').read_text()}")
            # It refuses to start for as long as a killed process of the last run has not gone.
            if self._process is None or self._process.poll() is not None:
                self._launch()
            time.sleep(0.05)

    def send(self, number: signal.Signals) -> None:
        """Signal every process of the cluster. The first is stopped meanwhile, so that it starts no more."""
        if self._process is None or self._process.poll() is not None:
            return
        first = psutil.Process(self._process.pid)
        first.suspend()
        for process in [*first.children(), first]:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    def kill(self) -> None:
        self.send(signal.SIGKILL)
        if self._process:
            self._process.wait()

    def remove(self) -> None:
        """An immediate shutdown, unlike a kill, frees the shared memory."""
        if self._process and self._process.poll() is None:
            self.send(signal.SIGCONT)
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait()
        shutil.rmtree(self._home)

    def _launch(self) -> None:
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            "shared_buffers": "16MB",
        }
        options = [f"--{key}={value}" for key, value in settings.items()]
        with (self._home / "log").open("a") as log:
            command = [str(self._programs / "postgres"), "-D", "data", *options]
            self._process = subprocess.Popen(command, stdout=log, stderr=log, **self._as_owner)

    def _answers(self) -> bool:
        if self._process is None or self._process.poll() is not None:
            return False
        with suppress(psycopg.OperationalError), psycopg.connect(self.url(), connect_timeout=10):
            return True
        return False
