"""A log's last tenth through a real server, which is asked for a list before each event or basket.

    python benchmarks/live.py deskdrop.csv.gz --user=personId --item=contentId --time=timestamp --kind=eventType \\
        --output=runs/live

`fit` gets the first nine tenths, and further `--key=value` settings. The server listens on loopback, and stops at the
end. A user's events of one time are a basket. A finished training is not repeated.
"""

import argparse
import json
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import pandas as pd

import recbole_vq
from recbole_vq.cli.arguments import parse_settings
from recbole_vq.corpus.readers.logs import read_log

K = 10
GAINS = 1 / np.log2(np.arange(K) + 2)
COLUMNS = ["user", "item", "time", "kind", "at_least"]
FIELDS = {"user_id": "user_id", "item_id": "item_id", "timestamp": "time", "event_kind": "kind"}
_STARTING_SECONDS = 300


@contextmanager
def serving(folder: Path) -> Iterator[httpx.Client]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = subprocess.Popen([sys.executable, "-m", "recbole_vq", "serve", str(folder), f"--port={port}"])
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=_STARTING_SECONDS, trust_env=False) as client:
            for _ in range(_STARTING_SECONDS):
                try:
                    client.get("/health")
                    break
                except httpx.ConnectError:
                    time.sleep(1)
            yield client
    finally:
        server.terminate()
        server.wait()


def ndcg(listed: list[str], targets: set[str]) -> float:
    if not targets:
        return np.nan
    hits = [item in targets for item in listed]
    return float(GAINS[: len(hits)] @ hits / GAINS[: len(targets)].sum())


def replay(client: httpx.Client, earlier: pd.DataFrame, later: pd.DataFrame) -> pd.DataFrame:
    """A row of NDCGs for each list."""
    had = earlier.groupby("user_id")["item_id"].agg(set).to_dict()
    scores = []
    for _, moment in later.groupby("time"):
        for user, targets in moment.groupby("user_id")["item_id"].agg(set).items():
            answer = client.post("/recommend", json={"user": user, "k": K}).raise_for_status().json()
            listed = [row["item_id"] for row in answer["items"]]
            own = had.setdefault(user, set())
            parts = {"test": targets, "test_repeats": targets & own, "test_first_time": targets - own}
            scores.append({name: ndcg(listed, part) for name, part in parts.items()})
            own |= targets
        client.post("/events", json={"events": moment.to_dict("records")}).raise_for_status()
    return pd.DataFrame(scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("events", type=Path)
    parser.add_argument("--output", type=Path, required=True)
    settings = parse_settings(parser, sys.argv[1:])
    output = settings.pop("output")
    columns = {key: settings.pop(key) for key in COLUMNS if key in settings}
    events = read_log(settings.pop("events"), columns).events
    events = events[events.columns.intersection([*FIELDS])].rename(columns=FIELDS)
    events = events.astype({name: str for name in events if name != "time"})
    is_later = events["time"] >= events["time"].quantile(0.9, interpolation="higher")
    if not (output / "run" / "result.json").is_file():
        names = {name.removesuffix("_id"): name for name in events}
        recbole_vq.fit(events[~is_later], output=output / "run", **names, **settings)

    shutil.rmtree(output / "model", ignore_errors=True)
    with serving(shutil.copytree(output / "run" / "model", output / "model")) as client:
        scores = replay(client, events[~is_later], events[is_later])
    result = json.loads((output / "run" / "result.json").read_text())
    print(f"| NDCG@{K} | Lists | Through the server | As `fit` printed |\n|---|---:|---:|---:|")
    for name, column in scores.items():
        printed = (result.get(name) or {}).get(f"ndcg@{K}", np.nan)
        print(f"| {name} | {column.count():,} | {column.mean():.4f} | {printed:.4f} |")


if __name__ == "__main__":
    main()
