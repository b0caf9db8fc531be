"""How long `recommend` takes to start and answer, and to answer once loaded.

    python benchmarks/latency.py runs/scientific/model

The peer of the command is a Python process that only imports torch. The queries are the folder's real users' histories.
"""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np

import recbole_vq
from recbole_vq.serving.catalogue import Catalogue
from recbole_vq.store.folder import read_folder

STARTS = 5
QUERIES = 500


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", metavar="MODEL")
    folders = parser.parse_args().folders
    peer = statistics.median(seconds([partial(python, "-c", "import torch")] * STARTS))
    print(f"Importing torch alone takes {peer:.2f} s.\n")
    print("| Model | Items | Command, s | Over torch alone | Loaded, ms | 99th percentile | All users a second |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    for folder in folders:
        model, catalogue = recbole_vq.load(folder), Catalogue(read_folder(folder))
        users = np.random.default_rng(0).integers(len(catalogue.users.ids), size=QUERIES)
        histories = [catalogue.items.ids[catalogue.history(user)].tolist() for user in users]
        command = ("-m", "recbole_vq", "recommend", str(folder))
        start = statistics.median(
            seconds(partial(python, *command, f"--history={','.join(history)}") for history in histories[:STARTS])
        )
        loaded = 1000 * np.array(seconds(partial(model.recommend, history=history) for history in histories))
        everyone = min(seconds(partial(list, model.recommend_all()) for _ in range(2)))
        info = model.info()
        print(
            f"| {info['model']} | {info['items']:,} | {start:.2f} | {start / peer:.2f} | {np.median(loaded):.2f} "
            f"| {np.percentile(loaded, 99):.2f} | {info['users'] / everyone:,.0f} |"
        )


def python(*arguments: str) -> None:
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)


def seconds(calls: Iterable[Callable[[], object]]) -> list[float]:
    times = []
    for call in calls:
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return times


if __name__ == "__main__":
    main()
