"""How long `recommend` takes to start and answer, and to answer once loaded.

    python benchmarks/latency.py runs/scientific/model

The peer of the command is a Python process that only imports numba, and that of a server's answer the scorer alone.
The queries are the folder's real users.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np

import recbole_vq
from recbole_vq.families.query import Query
from recbole_vq.serving.served import Served
from recbole_vq.serving.service import Service

STARTS = 5
QUERIES = 500
WORKER = """
import psutil, sys
from recbole_vq.serving.service import Service
service = Service(sys.argv[1])
for user in service.source.served.state.users.ids[:500]:
    service.answer(user=user)
print(psutil.Process().memory_info().rss // 2**20)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", metavar="MODEL")
    folders = parser.parse_args().folders
    peer = statistics.median(seconds([partial(python, "-c", "import numba")] * STARTS))
    print(f"Importing numba alone takes {peer:.2f} s.\n")
    print(
        "| Model | Items | Command, s | Over numba alone | Worker, MB | `recommend`, ms | 99th percentile "
        "| A server's answer, ms | The scorer alone | All users a second |"
    )
    print("|---|" + "---:|" * 9)
    for folder in folders:
        model, service = recbole_vq.load(folder), Service(folder)
        served, info = service.source.served, model.info()
        numbers = np.random.default_rng(0).integers(info["users"], size=QUERIES).tolist()
        users = [served.state.users.ids[number] for number in numbers]
        everyone = min(seconds(partial(list, model.recommend_all()) for _ in range(2)))
        command = ("-m", "recbole_vq", "recommend", str(folder))
        start = statistics.median(seconds(partial(python, *command, f"--user={user}") for user in users[:STARTS]))
        loaded = 1000 * np.array(seconds(partial(model.recommend, users=user) for user in users))
        answer = 1000 * statistics.median(seconds(partial(service.answer, user=user) for user in users))
        bare = 1000 * statistics.median(seconds(partial(score, served, number) for number in numbers))
        print(
            f"| {info['model']} | {info['items']:,} | {start:.2f} | {start / peer:.2f} "
            f"| {python('-c', WORKER, str(folder)).strip()} | {np.median(loaded):.2f} "
            f"| {np.percentile(loaded, 99):.2f} | {answer:.2f} | {bare:.2f} | {info['users'] / everyone:,.0f} |"
        )


def score(served: Served, user: int) -> None:
    state = served.state
    history = state.log.history(user)
    hidden = [history.disliked_items() if state.info["recommend_seen"] else history.items]
    served.scorer().shortlist([Query(history, user)], state.offered, hidden).top(10, state.offered, hidden)


def python(*arguments: str) -> str:
    """With compiled bytecode, as an installed package has it."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    return subprocess.check_output([sys.executable, *arguments], text=True, env=environment)


def seconds(calls: Iterable[Callable[[], object]]) -> list[float]:
    times = []
    for call in calls:
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return times


if __name__ == "__main__":
    main()
