"""Whether the intervals of `impact` hold a known lift, and what recording costs. It works on copies of the folder.

    python benchmarks/impact.py tests/serving/format_3/VQRecPlus --runs=200
    python benchmarks/impact.py runs/shop/model --cost [--postgresql]

Simulated shoppers differ in how often they come and how readily they click. Their lists go into the folder's records,
half of their events quote a list, and they also buy things that no list showed.
"""

import argparse
import json
import shutil
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np
import psutil
from server import connected, running, serve

from recbole_vq.serving.impact.control import Control
from recbole_vq.serving.impact.records import MODEL, ShownList, Viewer
from recbole_vq.serving.impact.report import MEASURES, PlacementReport, report_of
from recbole_vq.serving.service import Service
from recbole_vq.store.folder import read_folder, write_folder

HOUR = 3600
MEAN_LISTS = 3
CLICK_RATE = 0.1
BUYING_RATE = 0.3
"""Of those who click."""
OTHER_BUYERS = 0.05
LIST_LENGTH = 5
CONNECTIONS = 8
REQUESTS_A_TURN = 96
SECONDS_OF_IDLING = 5
REQUESTS: dict[str, dict[str, Any]] = {
    "A placement": {"placement": "home"},
    "A placement, with fatigue": {"placement": "cart", "fatigue": True},
}


class Shop(NamedTuple):
    """The model's lists are clicked `1 + lift` times as often. `spread` is the deviation of a value's logarithm."""

    share: float
    spread: float
    lift: float
    users: int = 2000

    def true_lift(self, measure: str) -> float:
        if measure != "total_value_per_user":
            return self.lift
        from_lists = MEAN_LISTS * CLICK_RATE * BUYING_RATE
        return self.lift * from_lists / (from_lists + OTHER_BUYERS)


SHOPS = [Shop(share, spread, lift) for share, spread in [(0.5, 0.5), (0.1, 1.5)] for lift in (0, 0.3)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="MODEL")
    parser.add_argument("--runs", type=int, default=200, help="of each simulated shop")
    parser.add_argument("--cost", action="store_true", help="measure the server's CPU time instead")
    parser.add_argument("--postgresql", action="store_true", help="with a store, which it starts itself")
    parser.add_argument("--turns", type=int, default=60, help="for each kind of request")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "model")
        write_folder(folder, read_folder(given.folder))
        if given.cost:
            measure_cost(folder, given.turns, with_store=given.postgresql)
        else:
            check_intervals(folder, given.runs)


def check_intervals(folder: Path, runs: int) -> None:
    print("| Control | Spread | Lift |", " | ".join(MEASURES), "| Model ahead | Control ahead |\n" + "|--:" * 9 + "|")
    for number, shop in enumerate(SHOPS):
        counts: Counter[object] = Counter()
        for run in range(runs):
            copy = Path(shutil.copytree(folder, folder.with_name("copy")))
            report = simulated(Service(copy), shop, np.random.default_rng([number, run]))
            shutil.rmtree(copy)
            counts[report.ahead] += 1
            for name in MEASURES:
                lift = getattr(report.lift, name)
                counts[name] += lift is None or lift.low <= shop.true_lift(name) <= (lift.high or np.inf)
        shares = (f"{counts[key] / runs:.1%}" for key in (*MEASURES, "model", "control"))
        print(f"| {shop.share:.0%} | {shop.spread} | {shop.lift:.0%} |", " | ".join(shares), "|", flush=True)


def simulated(service: Service, shop: Shop, random: np.random.Generator) -> PlacementReport:
    state = service.source.served.state
    unlisted, *items = state.items.ids
    control = Control(f"Trending:{shop.share}")
    start = time.time() - 1000 * HOUR
    records = []
    events: list[dict[str, Any]] = []
    for number in random.integers(2**62, size=shop.users).tolist():
        user = f"shopper-{number}"
        viewer = Viewer.of(state, user)
        group = control.group_of(viewer)
        # No shopper's rate passes 1, so the lift holds for each.
        rate = random.beta(1, 4) * 5 * CLICK_RATE * (1 + shop.lift * (group == MODEL))
        for visit in range(random.geometric(1 / MEAN_LISTS)):
            first = random.integers(len(items) - LIST_LENGTH)
            shown = ShownList(group, control.text, 1, 0, items[first : first + LIST_LENGTH])
            records.append(viewer.record(f"{number}-{visit}", start + visit * HOUR, "home", shown))
            if random.random() < rate:
                click = {"user_id": user, "item_id": shown.items[0], "time": records[-1].time + 10}
                if random.random() < 0.5:
                    click["list_id"] = records[-1].id
                events.append(click)
                if random.random() < BUYING_RATE:
                    events.append(click | {"time": records[-1].time + 60, "value": random.lognormal(3, shop.spread)})
        if random.random() < OTHER_BUYERS:
            value = random.lognormal(3, shop.spread)
            events.append({"user_id": user, "item_id": unlisted, "time": start + 600, "value": value})
    service.source.shown.add(records)
    service.record(events)
    return report_of(service.source.opened, service.source.shown).placements[0]


def measure_cost(folder: Path, turns: int, *, with_store: bool) -> None:
    users = [*filter(None, read_folder(folder).user_ids)]
    with ExitStack() as held:
        command = serve(folder)
        if with_store:
            from postgres_cluster import Cluster

            cluster = Cluster()
            held.callback(cluster.remove)
            cluster.start()
            command.append(f"--store={cluster.new_store()}")
        server, port = held.enter_context(running(command, workers=1))
        connections = [held.enter_context(connected(port)) for _ in range(CONNECTIONS)]
        print(
            "| Request | CPU without it, ms | With it, in the loop | In other threads | More |\n|---" + "|--:" * 4 + "|"
        )
        for name, fields in REQUESTS.items():
            plain, own, beside = cpu_per_request(server, connections, users, fields, turns)
            figures = " | ".join(f"{1000 * seconds:.3f}" for seconds in (plain, own, beside))
            print(f"| {name} | {figures} | {(own + beside) / plain - 1:+.1%} |", flush=True)


def cpu_per_request(
    server: psutil.Process, connections: list[HTTPConnection], users: list[str], fields: dict[str, Any], turns: int
) -> np.ndarray:
    """The event loop's seconds without the `fields` and with them, and what the other threads do beyond idling.

    The two kinds of request take short turns at one server, so that a busy machine slows both alike.
    """

    def cpu() -> np.ndarray:
        loop, *others = (thread.user_time + thread.system_time for thread in server.threads())
        return np.array([loop, sum(others), time.monotonic()])

    def ask(own: dict[str, Any]) -> None:
        for _ in range(REQUESTS_A_TURN // CONNECTIONS):
            for connection in connections:
                body = json.dumps({"user": choose(users)} | own).encode()
                connection.request("POST", "/recommend", body, {"Content-Type": "application/json"})
            for connection in connections:
                response = connection.getresponse()
                assert response.read() and response.status == 200

    choose = Random(0).choice
    ask(fields)
    time.sleep(1)
    start = cpu()
    time.sleep(SECONDS_OF_IDLING)
    idling = cpu() - start
    start = cpu()
    in_loop = [0.0, 0.0]
    for kind in [0, 1, 1, 0] * (turns // 2):
        before = cpu()
        ask(fields if kind else {})
        in_loop[kind] += cpu()[0] - before[0]
    # The last lists are still to be written.
    time.sleep(1)
    _, beside, seconds = cpu() - start
    beside -= seconds * idling[1] / idling[2]
    return np.array([*in_loop, beside]) / (turns // 2 * 2 * REQUESTS_A_TURN)


if __name__ == "__main__":
    main()
