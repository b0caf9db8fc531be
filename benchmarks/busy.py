"""Wall time of the parts of training, on an idle machine and beside a busy process, against one thread's.

    taskset -c 0,1 python benchmarks/busy.py --dataset=Scientific

Leave OMP_NUM_THREADS unset. The ways of using threads take turns in short rounds, with and without a busy process.
A round is filed under the load that was measured before and after it, so other work on the machine counts as busy
processes too. A round in which that load changed is dropped. No round starts after `--seconds`.
"""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch
from threadpoolctl import threadpool_limits

from recbole_vq import Config, create_dataset, data_preparation, get_trainer
from recbole_vq.codes.quick_opq import fit_quickly
from recbole_vq.kernels.watcher import Load
from recbole_vq.plugin.training.threads import sharing_cores

STEPS = 3
VALIDATED_USERS = 2000
LONGEST_ROUND = 60
SPINNER = f"import time\nend = time.time() + {LONGEST_ROUND}\nwhile time.time() < end: pass"
LOADS = ("An idle machine", "One busy process", "Every core busy")

Work = Callable[[], object]


@contextmanager
def one_thread() -> Iterator[None]:
    usual = torch.get_num_threads()
    torch.set_num_threads(1)
    os.environ["OMP_NUM_THREADS"] = "1"
    with threadpool_limits(1, "blas"):
        yield
    del os.environ["OMP_NUM_THREADS"]
    torch.set_num_threads(usual)


WAYS: dict[str, Callable[[], AbstractContextManager[None]]] = {
    "One thread": one_thread,
    "Ours": sharing_cores,
    "The libraries' defaults": nullcontext,
}


def parts_of_training(dataset: str, data_path: str, folder: str) -> dict[str, Work]:
    settings = {"data_path": data_path, "checkpoint_dir": folder, "valid_users": VALIDATED_USERS, "use_gpu": False}
    config = Config("VQRecPlus", dataset, config_dict=settings)
    train, valid, _ = data_preparation(config, create_dataset(config))
    trainer = get_trainer(config)(config, config.model_class(config, train.dataset))
    trainer.eval_collector.data_collect(train)
    batches = list(itertools.islice(train, STEPS))
    vectors = train.dataset.item_vectors()
    # The trainer's public methods always share the cores.
    return {
        "Training steps": lambda: trainer._run_epoch(batches, 0),
        "Validation": lambda: trainer._rank(valid),
        "The quantiser": lambda: fit_quickly(vectors - vectors.mean(0), 32, 0, rotating=True),
    }


@contextmanager
def busy_processes(count: int) -> Iterator[None]:
    """Each ends by itself, should this process be killed."""
    processes = [subprocess.Popen([sys.executable, "-c", SPINNER]) for _ in range(count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def busy_cores() -> int:
    """While this process sleeps, after its own threads have stopped spinning."""
    time.sleep(0.1)
    load = Load()
    time.sleep(0.2)
    return min(round(load.of_others()), len(LOADS) - 1)


def wall_seconds(way: str, work: Work) -> float:
    with WAYS[way]():
        started = time.perf_counter()
        work()
        return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--dataset", default="Scientific")
    parser.add_argument("--data_path", default="dataset")
    parser.add_argument("--seconds", type=float, default=90)
    parser.add_argument("--busy", type=int, nargs="+", default=[0, 1], help="the busy processes of each round in turn")
    options = parser.parse_args()
    if "OMP_NUM_THREADS" in os.environ or torch.get_num_threads() == 1:
        parser.error("There is only one thread to measure. Unset OMP_NUM_THREADS, and allow two cores.")
    rounds: dict[tuple[int, str], list[dict[str, float]]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        with one_thread():
            parts = parts_of_training(options.dataset, options.data_path, folder)
            for work in parts.values():
                work()
        deadline = time.perf_counter() + options.seconds
        for part, wanted in itertools.cycle(itertools.product(parts, options.busy)):
            if time.perf_counter() > deadline:
                break
            with busy_processes(max(0, wanted - busy_cores())):
                load = busy_cores()
                seconds = {way: wall_seconds(way, parts[part]) for way in WAYS}
                if busy_cores() == load:
                    rounds[load, part].append(seconds)
    print("| Beside | Work | Rounds | One thread, s | Ours, as a multiple | The libraries' defaults |")
    print("|---|---|--:|--:|--:|--:|")
    for (load, part), found in sorted(rounds.items()):
        alone = statistics.median(seconds["One thread"] for seconds in found)
        ratios = [[seconds[way] / seconds["One thread"] for seconds in found] for way in [*WAYS][1:]]
        cells = [f"{statistics.median(own):.2f} ({min(own):.2f} to {max(own):.2f})" for own in ratios]
        print(f"| {LOADS[load]} | {part} | {len(found)} | {alone:.2f} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
