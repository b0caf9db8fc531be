"""Wall time in two processes against one: training under torchrun, and lists for all users on Dask.

    python benchmarks/two_processes.py --dataset=Scientific

Run it on an idle machine, with the text encoded and the kernels compiled. It then takes under two minutes. Every
process has one thread, unless its row says otherwise, and listens only on the loopback address.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import distributed
import pandas as pd
from threadpoolctl import threadpool_limits

import recbole_vq
from recbole_vq.kernels.watcher import Load

TRAINING = ["--model=VQRecPlus", "--epochs=2", "--valid_users=500"]
UNTRAINED_RANKER = ["--model=VQRank", "--epochs=0", "--fit_ranker=False", "--valid_users=500"]
LOOPBACK = "127.0.0.1"
KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": "33554432", "MALLOC_TRIM_THRESHOLD_": "67108864"}
"""As docs/scale.md starts workers. Dask's default has them hand each freed array back to the system."""


def train(flags: list[str], output: Path, *, processes: int = 1, threads: int = 1) -> tuple[float, float]:
    """The seconds of the last epoch, and of the whole command."""
    launcher = []
    if processes > 1:
        address = [f"--master_addr={LOOPBACK}", f"--master_port={free_port()}"]
        launcher = ["-m", "torch.distributed.run", f"--nproc_per_node={processes}", *address]
    environment = os.environ | {"OMP_NUM_THREADS": str(threads), "GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1]}
    command = [sys.executable, *launcher, "-m", "recbole_vq", *flags, f"--output={output}"]
    started = time.perf_counter()
    subprocess.run(command, env=environment, stdout=sys.stderr, check=True)
    seconds = time.perf_counter() - started
    epochs = [entry["seconds"] for entry in json.loads((output / "result.json").read_bytes())["history"]]
    return (epochs or [0.0])[-1], seconds


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return probe.getsockname()[1]


def compare_training(flags: list[str], folder: Path) -> list[str]:
    runs = {
        "One process": train(flags, folder / "one"),
        "One process, two threads": train(flags, folder / "threads", threads=2),
        "Two processes, under torchrun": train(flags, folder / "two", processes=2),
    }
    first_epoch, first_whole = runs["One process"]
    lines = ["| Training | An epoch, s | Speed-up | The whole command, s | Speed-up |", "|---|--:|--:|--:|--:|"]
    for name, (epoch, whole) in runs.items():
        lines.append(f"| {name} | {epoch:.1f} | {first_epoch / epoch:.2f} | {whole:.0f} | {first_whole / whole:.2f} |")
    return lines


def all_lists(model: Path, scheduler: str | None = None) -> tuple[pd.DataFrame, float, float]:
    """The lists, the seconds that they took, and this process's own CPU seconds."""
    started = time.perf_counter()
    cpu_started = time.process_time()
    table = pd.concat(recbole_vq.load(model).recommend_all(k=10, scheduler=scheduler), ignore_index=True)
    return table, time.perf_counter() - started, time.process_time() - cpu_started


def compare_lists(model: Path, folder: Path) -> list[str]:
    # A first batch loads the kernels. The workers pay for that in their first job.
    next(recbole_vq.load(model).recommend_all(k=10))
    with threadpool_limits(1):
        expected, alone, alone_cpu = all_lists(model)
    lines = [
        f"| Lists for {expected['user_id'].nunique():,} users | Seconds | Speed-up | CPU s here | On each worker |",
        "|---|--:|--:|--:|--:|",
        f"| One process | {alone:.1f} | 1.00 | {alone_cpu:.1f} | |",
    ]
    os.environ.update(KEEP_FREED_MEMORY)
    place: dict[str, Any] = {
        "host": LOOPBACK,
        "dashboard_address": f"{LOOPBACK}:0",
        "scheduler_kwargs": {"dashboard": False},
        "local_directory": str(folder / "workers"),
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **place) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        for job in ("their first job", "a later job"):
            before = client.run(time.process_time)
            table, seconds, cpu = all_lists(model, cluster.scheduler_address)
            after = client.run(time.process_time)
            pd.testing.assert_frame_equal(table, expected)
            workers = " and ".join(f"{after[worker] - before[worker]:.1f}" for worker in before)
            lines.append(f"| Two Dask workers, {job} | {seconds:.1f} | {alone / seconds:.2f} | {cpu:.1f} | {workers} |")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--dataset", default="Scientific")
    parser.add_argument("--data_path", default="dataset")
    parser.add_argument("--model", type=Path, help="a model folder for the lists; by default an untrained VQRank")
    parser.add_argument("--only", choices=["torchrun", "dask"])
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    data = [f"--dataset={options.dataset}", f"--data_path={options.data_path}", "--yardsticks=False", "--use_gpu=False"]
    load = Load()
    time.sleep(1)
    tables = [[f"Other processes took {load.of_others():.1f} of {len(load.cores)} cores at the start."]]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if options.only != "dask":
            tables.append(compare_training([*data, *TRAINING], folder))
        if options.only != "torchrun":
            if not options.model:
                train([*data, *UNTRAINED_RANKER], folder / "ranked")
            tables.append(compare_lists(options.model or folder / "ranked/model", folder))
    print(*("\n".join(lines) for lines in tables), sep="\n\n")


if __name__ == "__main__":
    main()
