"""Each stated limit, passed by far, and the longest window in use: every command under a cap on memory and time.

python benchmarks/limits.py
"""

import gzip
import json
import os
import resource
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd

# The cap counts reserved memory, of which torch and BLAS leave about 1 GB untouched.
MEMORY_BYTES, CPU_SECONDS = 3 * 2**30, 120
USERS, EVENTS, ITEMS = 300, 1100, 110_000
PREPARE = "prepare --user=user --item=item --time=time --output=dataset/long"
TRAIN = "--model=VQRecPlus --dataset=long --item_vectors=vectors.npy --hidden_size=32 --code_positions=8 --epochs=0"
CASES = {
    "Within the limits: 300 histories of 1,100 items": (f"{PREPARE} log.csv", 0),
    "Within the limits: evaluating with a window of 1,000": (f"{TRAIN} --MAX_ITEM_LIST_LENGTH=1000 --output=run", 0),
    "Within the limits: recommending with it": ("recommend run/model --all_users --output=lists.csv", 0),
    "A line of 4 GB": (f"{PREPARE} line.csv.gz", 2),
    "A cell of 10 MB": (f"{PREPARE} cell.csv", 2),
    "An item's text of 10 MB": ("add-items run/model text.jsonl --vectors=one.npy", 2),
    "A history of a million items": ("recommend run/model --history=@history.txt", 2),
    "A k of a billion, among 110,000 items": ("recommend run/model --all_users --k=1000000000", 2),
    "A window of a million": (f"{TRAIN} --MAX_ITEM_LIST_LENGTH=1000000", 2),
    "A cut-off of a billion": (f"{TRAIN} --topk=1000000000", 2),
}


def write_inputs() -> None:
    events = np.arange(USERS * EVENTS)
    pd.DataFrame({"user": events // EVENTS, "item": events % ITEMS, "time": events}).to_csv("log.csv", index=False)
    vectors = np.random.default_rng(0).standard_normal((ITEMS, 16), dtype=np.float32)
    np.save("vectors.npy", vectors)
    np.save("one.npy", vectors[:1])
    # The members of a gzip file are read as one stream.
    Path("line.csv.gz").write_bytes(gzip.compress(b"user,item,time\n") + 4000 * gzip.compress(b"x" * 10**6))
    Path("cell.csv").write_text(f"user,item,time\nu,{'x' * 10**7},1\n")
    Path("text.jsonl").write_text(json.dumps({"item_id": "new", "text": "x" * 10**7}))
    Path("history.txt").write_text("1\n" * 10**6)


def capped() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


def main() -> None:
    write_inputs()
    print("| Input | CPU seconds | Peak MB | Answer |\n|---|--:|--:|---|")
    for name, (arguments, expected) in CASES.items():
        with Path("messages.txt").open("w") as messages:
            command = [sys.executable, "-m", "recbole_vq", *arguments.split()]
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=messages, preexec_fn=capped)
            _, status, usage = os.wait4(process.pid, 0)
        answer = Path("messages.txt").read_text()
        if os.waitstatus_to_exitcode(status) != expected:
            raise SystemExit(f"{name}: wanted exit status {expected}.\n{answer}")
        seconds, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024
        print(f"| {name} | {seconds:.1f} | {megabytes} | {answer.splitlines()[-1] if expected else ''} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["RECBOLE_VQ_CACHE"] = scratch
        main()
