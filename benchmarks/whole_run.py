"""CPU time of a whole VQRecPlus run, against that of another checkout of this package.

    git worktree add ../other COMMIT
    OMP_NUM_THREADS=1 python benchmarks/whole_run.py ../other --dataset=Beauty

Each run finds its text encoded and its kernels compiled, and fits its quantiser. Further flags go to both.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parents[1]
_WARM_UP = ["--model=VQRecPlus", "--epochs=1", "--train_share=0.05", "--valid_users=100", "--seed=1"]


class Timed(NamedTuple):
    """`valid` and `test` are NDCG@10."""

    seconds: float
    epochs: int
    valid: float
    test: float


def timed_run(flags: list[str], cache: Path, checkout: Path = HERE) -> Timed:
    """The run works on a copy of `cache`, so that no other finds its quantiser there."""
    with tempfile.TemporaryDirectory() as name:
        own_cache, output = shutil.copytree(cache, Path(name, "cache")), Path(name, "run")
        before = _children_seconds()
        _train([*flags, f"--output={output}"], own_cache, checkout)
        seconds, result = _children_seconds() - before, json.loads((output / "result.json").read_bytes())
    return Timed(seconds, result["epochs"], result["valid"]["ndcg@10"], result["test"]["ndcg@10"])


def encoded_cache(dataset: str, data_path: str, folder: Path, checkout: Path = HERE) -> Path:
    """A cache in `folder` that holds the items' vectors. It starts from RECBOLE_VQ_CACHE, if that is set."""
    cache = folder / "cache"
    if known := os.environ.get("RECBOLE_VQ_CACHE"):
        shutil.copytree(known, cache)
    _train([*_WARM_UP, f"--dataset={dataset}", f"--data_path={data_path}", f"--output={folder}/run"], cache, checkout)
    return cache


def _train(flags: list[str], cache: Path, checkout: Path) -> None:
    environment = os.environ | {"PYTHONPATH": str(checkout), "RECBOLE_VQ_CACHE": str(cache)}
    command = [sys.executable, "-P", "-m", "recbole_vq", *flags]
    subprocess.run(command, env=environment, stdout=sys.stderr, check=True)


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("peer", type=Path, help="the other checkout")
    parser.add_argument("--dataset", default="Beauty")
    parser.add_argument("--data_path", default="dataset")
    options, others = parser.parse_known_args()
    flags = ["--model=VQRecPlus", f"--dataset={options.dataset}", f"--data_path={options.data_path}", *others]
    runs = {}
    for label, checkout in (("The peer", options.peer.resolve()), ("This checkout", HERE)):
        with tempfile.TemporaryDirectory() as name:
            cache = encoded_cache(options.dataset, options.data_path, Path(name), checkout)
            runs[label] = timed_run(flags, cache, checkout)
    print("| | CPU s | Of the peer's | Epochs | Validation N | Test N |\n|---|--:|--:|--:|--:|--:|")
    for label, run in runs.items():
        share = run.seconds / runs["The peer"].seconds
        print(f"| {label} | {run.seconds:.0f} | {share:.0%} | {run.epochs} | {run.valid:.4f} | {run.test:.4f} |")


if __name__ == "__main__":
    main()
