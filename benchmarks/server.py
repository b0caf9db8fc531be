"""The server under load while events arrive, or under kills during writes. It works on a copy of the folder.

    python benchmarks/server.py runs/shop/model [--workers=2] [--seconds=20]
    python benchmarks/server.py runs/shop/model --kills=100

The load comes from wrk, on loopback: each connection asks for a random known user's list as soon as it has the last.
The peer is a FastAPI route that returns a constant, under the same load and on as many workers.
"""

import argparse
import http.client
import itertools
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from recbole_vq.store.folder import read_folder

SECONDS_TO_START = 300
SECONDS_TO_WARM_UP = 2
WRITERS = 4
PEER = """
from fastapi import FastAPI

app = FastAPI()


@app.get("/health")
@app.post("/recommend")
async def constant(body: dict | None = None):
    return {"items": []}
"""
LOAD = """
local requests = {}

function init(arguments)
  for body in io.lines(arguments[1]) do
    requests[#requests + 1] = wrk.format("POST", "/recommend", {["Content-Type"] = "application/json"}, body)
  end
end

function request()
  return requests[math.random(#requests)]
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(summary.requests, summary.duration, failed, latency:percentile(50), latency:percentile(99))
end
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="MODEL")
    parser.add_argument("--workers", type=int, help="default: 2 under load, 1 under kills")
    parser.add_argument("--seconds", type=int, default=20, help="of load, for the server and for its peer")
    parser.add_argument("--connections", type=int, default=8)
    parser.add_argument("--events", type=float, default=20, help="requests a second that each store one event")
    parser.add_argument("--kills", type=int, help="kill the server this often, and count the events that are lost")
    given = parser.parse_args()
    if not given.kills and not shutil.which("wrk"):
        parser.error("wrk is not on the PATH. Install it, as with apt-get install wrk.")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(given.folder.expanduser(), Path(scratch, "model")))
        if given.kills:
            sys.exit(0 if survives_kills(folder, given.kills, given.workers or 1) else 1)
        compare_load(folder, given, given.workers or 2)


def compare_load(folder: Path, given: argparse.Namespace, workers: int) -> None:
    content, scratch = read_folder(folder), folder.parent
    users, items = [*filter(None, content.user_ids)], [*content.items.ids]
    (scratch / "peer.py").write_text(PEER)
    (scratch / "load.lua").write_text(LOAD)
    (scratch / "bodies").write_text("".join(json.dumps({"user": user}) + "\n" for user in users[:100_000]))
    peer = ["uvicorn", "peer:app", f"--app-dir={scratch}", "--log-level=warning", "--no-access-log"]
    print(f"{content.info['model']}, {len(items):,} items; {workers} workers, {given.connections} connections\n")
    print("| Server | Requests a second | Median, ms | 99th percentile | Failed ", end="")
    print("| Events a second | CPU a request, ms | Largest worker, MB |\n|---|" + "---:|" * 7)
    for name, command, rate in [("serve", serve(folder), given.events), ("Bare FastAPI", peer, 0)]:
        with running(command, workers) as (server, port), ThreadPoolExecutor(WRITERS) as pool:
            processes, stop = [server, *server.children()], threading.Event()
            if rate:
                # The first event migrates a folder of an earlier release, and loads the kernels that count events.
                with connected(port) as connection:
                    post_events(connection, [{"user_id": users[0], "item_id": items[0]}])
            wrk(port, scratch, given.connections, SECONDS_TO_WARM_UP)
            cpu_before, send = cpu_seconds(processes), partial(send_events, port, users, items, rate / WRITERS, stop)
            sending = pool.map(send, range(WRITERS))
            try:
                requests, microseconds, failed, median, p99 = wrk(port, scratch, given.connections, given.seconds)
            finally:
                stop.set()
            seconds, cpu = microseconds / 1e6, cpu_seconds(processes) - cpu_before
            memory = max(process.memory_info().rss for process in processes) / 1e6
            print(
                f"| {name} | {requests / seconds:,.0f} | {median / 1000:.1f} | {p99 / 1000:.1f} | {failed:.0f} "
                f"| {sum(sending) / seconds:.0f} | {1000 * cpu / requests:.2f} | {memory:.0f} |"
            )


def wrk(port: int, scratch: Path, connections: int, seconds: int) -> list[float]:
    options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=10s", f"-s{scratch / 'load.lua'}"]
    command = ["wrk", *options, f"http://127.0.0.1:{port}", "--", str(scratch / "bodies")]
    output = subprocess.run(command, capture_output=True, text=True, check=True, timeout=seconds + 60).stdout
    return [*map(float, output.splitlines()[-1].split())]


def send_events(port: int, users: list[str], items: list[str], rate: float, stop: threading.Event, writer: int) -> int:
    choose, began, sent = random.Random(writer).choice, time.monotonic(), 0
    with connected(port) as connection:
        while rate and not stop.wait(began + (sent + writer / WRITERS) / rate - time.monotonic()):
            event = {"user_id": choose(users), "item_id": choose(items), "id": f"load-{writer}-{sent}"}
            post_events(connection, [event])
            sent += 1
    return sent


def cpu_seconds(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def survives_kills(folder: Path, kills: int, workers: int) -> bool:
    """Each request holds a new user's two events. Those that got no answer are sent again after the restart."""
    item, delays = read_folder(folder).items.ids[0], random.Random(0)
    acknowledged: list[str] = []
    unanswered: list[str] = []
    numbers, interrupted = itertools.count(), 0

    def store(connection: http.client.HTTPConnection, user: str) -> None:
        post_events(connection, [{"user_id": user, "item_id": item, "id": f"{user}-{half}"} for half in "ab"])
        acknowledged.append(user)

    def write_until_killed(port: int, has_written: threading.Event) -> str:
        with connected(port) as connection, suppress(OSError, http.client.HTTPException):
            while True:
                store(connection, user := f"killed-{next(numbers)}")
                has_written.set()
        return user

    for _ in range(kills):
        with ThreadPoolExecutor(WRITERS) as pool, running(serve(folder), workers, signal.SIGKILL) as (_, port):
            with connected(port) as connection:
                for user in unanswered:
                    store(connection, user)
            has_written = threading.Event()
            writers = [pool.submit(write_until_killed, port, has_written) for _ in range(WRITERS)]
            has_written.wait(SECONDS_TO_START)
            time.sleep(delays.uniform(0, 0.2))
        unanswered = [writer.result() for writer in writers]
        interrupted += any(folder.glob("*.sqlite-journal"))

    content = read_folder(folder)
    stored = Counter(content.user_ids[user] for user in content.events.users.tolist())
    lost = sum(max(0, 2 - stored[user]) for user in acknowledged)
    doubled = sum(max(0, stored[user] - 2) for user in acknowledged)
    print("| Kills | Inside a transaction | Events acknowledged | Lost | Stored twice |\n|" + "---:|" * 5)
    print(f"| {kills} | {interrupted} | {2 * len(acknowledged):,} | {lost} | {doubled} |")
    return bool(acknowledged) and not lost and not doubled


def serve(folder: Path) -> list[str]:
    return ["recbole_vq", "serve", str(folder)]


@contextmanager
def running(module: list[str], workers: int, ending: int = signal.SIGTERM) -> Iterator[tuple[psutil.Process, int]]:
    """The server's process and port. In the end it and its workers get the signal `ending`."""
    with socket.create_server(("127.0.0.1", 0)) as trial:
        port = trial.getsockname()[1]
    command = [sys.executable, "-m", *module, "--host=127.0.0.1", f"--port={port}", f"--workers={workers}"]
    with tempfile.TemporaryFile("w+") as log, subprocess.Popen(command, stderr=log, process_group=0) as server:
        try:
            deadline = time.monotonic() + SECONDS_TO_START
            while not is_ready(server, port, workers):
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    sys.exit(f"The server did not start.\n{log.read()}")
                time.sleep(0.1)
            yield psutil.Process(server.pid), port
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, ending)


def is_ready(server: subprocess.Popen, port: int, workers: int) -> bool:
    """One worker answers, and no other is still at work on its start."""
    with connected(port) as connection, suppress(ConnectionError):
        connection.request("GET", "/health")
        children = psutil.Process(server.pid).children()
        if connection.getresponse().status == 200:
            before = cpu_seconds(children)
            time.sleep(0.5 * (workers > 1))
            return cpu_seconds(children) - before < 0.025
    return False


def connected(port: int) -> closing[http.client.HTTPConnection]:
    return closing(http.client.HTTPConnection("127.0.0.1", port, timeout=SECONDS_TO_START))


def post_events(connection: http.client.HTTPConnection, events: list[dict[str, Any]]) -> None:
    connection.request("POST", "/events", json.dumps({"events": events}), {"Content-Type": "application/json"})
    response = connection.getresponse()
    answer = response.read()
    if response.status != 200:
        raise RuntimeError(f"POST /events gave {response.status}: {answer!r}")


if __name__ == "__main__":
    main()
