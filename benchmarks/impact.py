"""Whether the intervals of `impact` hold a known lift, and what recording costs. It works on copies of the folder.

    python benchmarks/impact.py tests/serving/format_3/VQRecPlus --runs=200
    python benchmarks/impact.py runs/shop/model --cost [--postgresql]

Simulated shoppers differ in how often they come and how readily they click. Their lists go into the folder's records,
half of their events quote a list, and they also buy things that no list showed.
"""

import argparse
import json
import shutil
import statistics
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from server import LOAD, cpu_seconds, running, serve, wrk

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
REQUESTS = {
    "No placement": {},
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
    parser.add_argument("--cost", action="store_true", help="measure the server's CPU time instead, under wrk")
    parser.add_argument("--postgresql", action="store_true", help="with a store, which it starts itself")
    parser.add_argument("--rounds", type=int, default=7, help="of two seconds for each kind of request")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "model")
        write_folder(folder, read_folder(given.folder))
        if given.cost:
            measure_cost(folder, given.rounds, with_store=given.postgresql)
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


def measure_cost(folder: Path, rounds: int, *, with_store: bool) -> None:
    """The kinds of request take turns, so that a busy machine slows each alike."""
    scratch = folder.parent
    users = [*filter(None, read_folder(folder).user_ids)][:20_000]
    (scratch / "load.lua").write_text(LOAD)
    costs: dict[str, list[float]] = {name: [] for name in REQUESTS}
    with ExitStack() as held:
        command = serve(folder)
        if with_store:
            from postgres_cluster import Cluster

            cluster = Cluster()
            held.callback(cluster.remove)
            cluster.start()
            command.append(f"--store={cluster.new_store()}")
        server, port = held.enter_context(running(command, workers=1))
        for _ in range(1 + rounds):
            for name, fields in REQUESTS.items():
                (scratch / "bodies").write_text("".join(json.dumps({"user": user} | fields) + "\n" for user in users))
                before = cpu_seconds([server])
                requests, _, failed, *_ = wrk(port, scratch, connections=8, seconds=2)
                assert not failed
                # The last lists are still to be written.
                time.sleep(0.6)
                costs[name].append((cpu_seconds([server]) - before) / requests)
    print("| Request | CPU, ms | Against none, median of the rounds |\n|---|--:|--:|")
    for name, own in costs.items():
        # The first round warms up.
        ratios = np.divide(own, costs["No placement"])[1:]
        print(f"| {name} | {1000 * statistics.median(own[1:]):.3f} | {np.median(ratios) - 1:+.1%} |")


if __name__ == "__main__":
    main()
