"""The CPU time of `prepare` on one log with its dates spelled in several ways, against ISO 8601.

python benchmarks/dates.py
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import recbole_vq

ROWS, REPEATS = 300_000, 3
SPELLINGS = ("%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p")


def seconds_to_prepare(log: Path) -> float:
    started = time.process_time()
    recbole_vq.prepare(log, user="user", item="item", time="time", output=log.parent / "prepared")
    return time.process_time() - started


def main() -> None:
    random = np.random.default_rng(0)
    events = pd.DataFrame({"user": random.integers(20_000, size=ROWS), "item": random.integers(5000, size=ROWS)})
    times = pd.to_datetime(random.integers(1_600_000_000, 1_700_000_000, size=ROWS), unit="s")
    seconds = {}
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.csv")
        for spelling in SPELLINGS:
            events.assign(time=times.strftime(spelling)).to_csv(log, index=False)
            seconds[spelling] = min(seconds_to_prepare(log) for _ in range(REPEATS))
            print(f"{spelling:<24}{seconds[spelling]:6.2f} s{seconds[spelling] / seconds[SPELLINGS[0]]:6.2f} times ISO")


if __name__ == "__main__":
    main()
