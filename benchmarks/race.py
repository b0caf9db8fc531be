"""CPU time to the best validation NDCG@10 that RecTools' SASRec reaches within a budget, with earlier items hidden.

    OMP_NUM_THREADS=1 python benchmarks/race.py rectools-env/bin/python --dataset=Beauty --minutes=15

Only the peer's training passes count. Ours is a whole command, from its imports to its test and its model folder, with
the text already encoded and the quantiser not yet fitted.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from whole_run import Timed, encoded_cache, timed_run

from recbole_vq import Config, create_dataset
from recbole_vq.plugin.data.split import Stage

OURS = {
    "VQRank, untrained": ["--model=VQRank", "--epochs=0", "--fit_ranker=False"],
    "VQRecPlus, one epoch": ["--model=VQRecPlus", "--epochs=1"],
}


def peer_curve(options: argparse.Namespace, folder: Path) -> np.ndarray:
    """[epochs, 2]: the CPU seconds so far, and the validation NDCG@10."""
    split = create_dataset(Config("MostPop", options.dataset, config_dict={"data_path": options.data_path})).split
    pairs = np.stack([split.users, split.items])
    train, valid = (pairs[:, split.stages == stage] for stage in (Stage.TRAIN, Stage.VALID))
    np.savez(folder / "rows.npz", train=train, valid=valid)
    command = [options.python, Path(__file__).with_name("rectools_curve.py"), folder / "rows.npz", options.minutes]
    return np.loadtxt(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines(), ndmin=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python", help="of an environment with rectools[torch]")
    parser.add_argument("--dataset", default="Beauty")
    parser.add_argument("--data_path", default="dataset")
    parser.add_argument("--minutes", default="15", help="the peer starts no epoch after this much CPU time")
    options = parser.parse_args()
    data = [f"--dataset={options.dataset}", f"--data_path={options.data_path}", "--exclude_seen=True"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        curve = peer_curve(options, folder)
        cache = encoded_cache(options.dataset, options.data_path, folder)
        runs: dict[str, Timed] = {label: timed_run([*data, *flags], cache) for label, flags in OURS.items()}
    best_at = curve[curve[:, 1].argmax(), 0]
    print("| | CPU s | Validation N | Test N | Times quicker than the peer's best |\n|---|--:|--:|--:|--:|")
    for epoch, (seconds, score) in enumerate(curve, 1):
        print(f"| RecTools' SASRec, epoch {epoch} | {seconds:.0f} | {score:.4f} | | |")
    for label, run in runs.items():
        ratio = f"{best_at / run.seconds:.0f}" if run.valid >= curve[:, 1].max() else "not reached"
        print(f"| {label} | {run.seconds:.0f} | {run.valid:.4f} | {run.test:.4f} | {ratio} |")


if __name__ == "__main__":
    main()
