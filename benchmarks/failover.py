"""Two servers on one PostgreSQL, killed in turn and together under load. It works on a copy of the folder.

    python benchmarks/failover.py runs/shop/model [--kills=100] [--minutes=20]

It starts its own cluster and servers, on loopback. The second server begins with an empty folder. Each request holds
two events of a new user. Half have ids, and are sent until a server acknowledges them; the others are sent once. Users
are erased meanwhile, so that kills also meet new snapshots. In the end both servers' folders and a new one must hold
each acknowledged event once, and no event twice. It exits 1 otherwise, or if a running server refused a list.
"""

import argparse
import http.client
import json
import random
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path
from typing import Any

from postgres_cluster import Cluster, free_port, programs

from recbole_vq.serving.changes.joining import follow_store
from recbole_vq.serving.changes.live_folder import LiveFolder
from recbole_vq.store.folder import read_folder

SECONDS_TO_START = 300
SECONDS_BETWEEN_REQUESTS = 0.05
WRITERS = 4
VICTIMS = ("the database", "a server", "the database", "a server", "a server and the database")


class Server:
    def __init__(self, folder: Path, store: str) -> None:
        self.folder = folder
        self._store = store
        self._port = free_port()
        self._process: subprocess.Popen | None = None

    def start(self) -> None:
        if self._process is not None:
            return
        command = ["recbole_vq", "serve", str(self.folder), f"--port={self._port}", f"--store={self._store}"]
        with self.folder.with_suffix(".log").open("a") as log:
            self._process = subprocess.Popen([sys.executable, "-m", *command], stderr=log)

    def wait(self) -> None:
        deadline = time.monotonic() + SECONDS_TO_START
        while self.ask("GET", "/health")[0] != 200:
            if self._process is None or self._process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"The server did not start.\n{self.folder.with_suffix('.log').read_text()}")
            time.sleep(0.1)

    def kill(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()
            self._process = None

    def ask(self, method: str, path: str, body: Any = None) -> tuple[int | None, Any]:
        """The status is None if the server is not there, or dies."""
        with closing(http.client.HTTPConnection("127.0.0.1", self._port, timeout=SECONDS_TO_START)) as connection:
            try:
                sent = None if body is None else json.dumps(body)
                connection.request(method, path, sent, {"Content-Type": "application/json"})
                response = connection.getresponse()
                return response.status, json.loads(response.read())
            except (OSError, http.client.HTTPException):
                return None, None


class Load:
    """Clients, which note what they are told. `outcomes` counts each route's statuses."""

    def __init__(self, servers: list[Server], item: str) -> None:
        self._servers = servers
        self._item = item
        self._lock = threading.Lock()
        self.acknowledged: list[str] = []
        self.erased: list[str] = []
        self.outcomes: Counter[tuple[str, int | None]] = Counter()
        self.stored_unanswered = 0
        self.has_written = threading.Event()
        self.stop = threading.Event()

    def write(self, writer: int) -> None:
        choose = random.Random(writer).choice
        has_ids = writer % 2 == 0
        for number in self._paced(SECONDS_BETWEEN_REQUESTS):
            user = f"load-{writer}-{number}"
            events = [self._event(user, half if has_ids else None) for half in "ab"]
            status, receipt = self._ask(choose(self._servers), "POST", "/events", {"events": events})
            while has_ids and status != 200 and not self.stop.wait(SECONDS_BETWEEN_REQUESTS):
                status, receipt = self._ask(choose(self._servers), "POST", "/events", {"events": events})
            if status == 200:
                with self._lock:
                    self.acknowledged.append(user)
                    self.stored_unanswered += receipt["repeated"]
                self.has_written.set()

    def erase(self) -> None:
        choose = random.Random(0).choice
        for number in self._paced(1):
            user = f"leaver-{number}"
            self._ask(choose(self._servers), "POST", "/events", {"events": [self._event(user, None)]})
            if self._ask(choose(self._servers), "DELETE", f"/users/{user}?unknown=skip")[0] == 200:
                self.erased.append(user)

    def read(self) -> None:
        for number in self._paced(SECONDS_BETWEEN_REQUESTS):
            self._ask(self._servers[number % 2], "POST", "/recommend", {"user": "load-0-0"})

    def _event(self, user: str, half: str | None) -> dict[str, Any]:
        return {"user_id": user, "item_id": self._item, "id": half and f"{user}-{half}"}

    def _paced(self, seconds: float) -> Iterator[int]:
        for number in count():
            yield number
            if self.stop.wait(seconds):
                return

    def _ask(self, server: Server, method: str, path: str, body: Any = None) -> tuple[int | None, Any]:
        status, answer = server.ask(method, path, body)
        with self._lock:
            self.outcomes[path.split("/")[1], status] += 1
        return status, answer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="MODEL")
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--minutes", type=float, default=20, help="no kill is made after this long")
    given = parser.parse_args()
    if not programs():
        parser.error("PostgreSQL is not installed. Install it, as with apt-get install postgresql.")
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cluster = Cluster()
        stack.callback(cluster.remove)
        cluster.start()
        figures = survive(given.folder.expanduser(), scratch, cluster, given.kills, given.minutes)
    print(*(f"| {name} | {figure:,} |" for name, figure in figures.items()), sep="\n")
    sys.exit(0 if has_passed(figures) else 1)


def survive(model: Path, scratch: Path, cluster: Cluster, kills: int, minutes: float) -> dict[str, int]:
    store = cluster.new_store()
    folders = [scratch / name for name in ("first", "second", "afterwards")]
    shutil.copytree(model, folders[0], ignore=shutil.ignore_patterns("store.json"))
    follow_store(folders[0], store)
    servers = [Server(folder, store) for folder in folders[:2]]
    load = Load(servers, read_folder(folders[0]).items.ids[0])
    with ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(WRITERS + 2))
        for server in servers:
            stack.callback(server.kill)
        stack.callback(load.stop.set)
        start(cluster, servers)
        clients = [pool.submit(load.write, writer) for writer in range(WRITERS)]
        clients += [pool.submit(load.erase), pool.submit(load.read)]
        made = kill_in_turn(cluster, servers, load, kills, time.monotonic() + 60 * minutes)
    for client in clients:
        client.result()

    follow_store(folders[2], store)
    stored = [events_by_user(folder) for folder in folders]
    sent = [user for user in stored[2] if user.startswith("load-")]
    outcomes = load.outcomes
    return {
        **{f"Kills of {victim}": number for victim, number in made.items()},
        "Events acknowledged": 2 * len(load.acknowledged),
        "Of those, stored by a request that got no answer": load.stored_unanswered,
        "Writes refused with a 503": outcomes["events", 503],
        "Erasures acknowledged": len(load.erased),
        "Lists": outcomes["recommend", 200],
        "Lost": sum(max(0, 2 - stored[2][user]) for user in {*load.acknowledged, *sent}),
        "Doubled": sum(max(0, stored[2][user] - 2) for user in sent),
        "Erasures undone": sum(stored[2][user] > 0 for user in load.erased),
        "Folders that differ": sum(each != stored[2] for each in stored[:2]),
        "Wrong answers": sum(number for outcome, number in outcomes.items() if is_wrong(*outcome)),
    }


def has_passed(figures: dict[str, int]) -> bool:
    faults = ("Lost", "Doubled", "Erasures undone", "Folders that differ", "Wrong answers")
    return figures["Events acknowledged"] > 0 and not any(figures[name] for name in faults)


def is_wrong(route: str, status: int | None) -> bool:
    """A write may be refused for now, and a list may not."""
    return status not in (None, 200) and (route == "recommend" or status != 503)


def kill_in_turn(cluster: Cluster, servers: list[Server], load: Load, kills: int, deadline: float) -> Counter[str]:
    chance = random.Random(0)
    made: Counter[str] = Counter()
    for number in range(kills + 1):
        load.has_written.clear()
        if not load.has_written.wait(SECONDS_TO_START):
            sys.exit("No write has been acknowledged since the last restart.")
        if number == kills or time.monotonic() > deadline:
            break
        time.sleep(chance.uniform(0, 0.3))
        victim = VICTIMS[number % len(VICTIMS)]
        if "server" in victim:
            chance.choice(servers).kill()
        if "database" in victim:
            cluster.kill()
        made[victim] += 1
        start(cluster, servers)
    return made


def start(cluster: Cluster, servers: list[Server]) -> None:
    """Whatever is not running."""
    for server in servers:
        server.start()
    cluster.start()
    for server in servers:
        server.wait()


def events_by_user(folder: Path) -> Counter[str]:
    content = LiveFolder(folder).opened.state.content()
    return Counter(content.user_ids[user] for user in content.events.users.tolist())


if __name__ == "__main__":
    main()
