"""`recbole-vq serve` in a process of its own, on a free port of loopback."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx
import psutil

import recbole_vq

TOKEN = "a-token-for-the-tests"
PATIENCE = 300
MARKUP = "<img src=x onerror=document.title=1></script><b>&amp;" + "W" * 200


class Server(NamedTuple):
    folder: Path
    process: subprocess.Popen
    url: str
    workers: list[psutil.Process]
    log: Path
    token: str | None

    def client(self):
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=PATIENCE, trust_env=False)

    def connect(self, client, worker):
        """Give a new client its one connection, to this worker: the others are stopped meanwhile."""
        others = [each for each in self.workers if each != worker]
        try:
            for other in others:
                other.suspend()
                until(lambda other=other: other.status() == psutil.STATUS_STOPPED)
            client.get("/health")
        finally:
            for other in others:
                other.resume()


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def start(folder, *options, log):
    environment = os.environ | {"PYTHONPATH": str(Path(recbole_vq.__file__).parents[1]), "OMP_NUM_THREADS": "4"}
    command = [sys.executable, "-m", "recbole_vq", "serve", str(folder), "--port=0", *options]
    with log.open("w") as file:
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=file, env=environment)


@contextmanager
def serving(folder, workers=1, token=None):
    folder = Path(folder).absolute()
    options, log = [f"--workers={workers}"], folder.with_suffix(".log")
    if token:
        folder.with_suffix(".token").write_text(f"{token}\r\n", encoding="utf-8-sig")
        options.append(f"--token_file={folder.with_suffix('.token')}")
    process = start(folder, *options, log=log)

    def announced():
        assert process.poll() is None, log.read_text()
        found = re.findall(r"at (http://127.0.0.1:\d+) \(process (\d+)\)", log.read_text())
        return len(found) == workers and found

    def answers():
        with suppress(httpx.ConnectError), server.client() as client:
            return client.get("/health").is_success

    try:
        found = until(announced)
        server = Server(folder, process, found[0][0], [psutil.Process(int(pid)) for _, pid in found], log, token)
        until(answers)
        yield server
    finally:
        process.terminate()
        try:
            process.wait(PATIENCE)
        finally:
            process.kill()


def listed(client, **question):
    response = client.post("/recommend", json=question)
    assert response.status_code == 200, response.text
    return [row["item_id"] for row in response.json()["items"]]


def pair(user, items=("p1", "p2")):
    return {"events": [{"user_id": user, "item_id": item, "id": f"{user} {item}"} for item in items]}
