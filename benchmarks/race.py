"""Accuracy against CPU time: VQRecPlus and VQRank, RecTools' quickest path, RecBole's SASRec and implicit's ALS.

    python3 -m venv peers && peers/bin/pip install "rectools[torch]==0.19.0"
    OMP_NUM_THREADS=1 python benchmarks/race.py peers/bin/python --plot=docs/images/race.svg

race.yaml lists each entrant's trials. A finished trial is kept in `--output`, so the same command goes on after a kill,
and runs only what has been added to that file.
"""

import argparse
import hashlib
import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from race_curve import Trial

HERE = Path(__file__).parent
PEER_SCRIPTS = {"rectools": HERE / "race_rectools.py", "implicit": HERE / "race_als.py"}


def trials_in(path: Path) -> Iterator[tuple[str, Trial]]:
    """Each with the name of what runs it."""
    for name, entrant in yaml.safe_load(path.read_text(encoding="utf-8")).items():
        for changes in entrant["trials"]:
            settings = entrant.get("settings", {}) | changes
            seconds = settings.pop("seconds", entrant.get("seconds", 0))
            yield entrant["runner"], Trial(name, settings, entrant.get("patience", 0), seconds)


def run(runner: str, trial: Trial, result: Path, python: str, data: dict[str, Any]) -> None:
    print(trial.entrant, trial.settings, flush=True)
    if runner in PEER_SCRIPTS:
        subprocess.run([python, PEER_SCRIPTS[runner], result, json.dumps(trial)], check=True)
        return
    import race_recbole

    runners = {"epochs": race_recbole.by_epochs, "whole": race_recbole.as_a_whole}
    runners[runner](trial, result.parent, data).save(result)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python", help="of an environment with rectools[torch], which brings implicit")
    parser.add_argument("--dataset", default="Scientific")
    parser.add_argument("--data_path", default="dataset")
    parser.add_argument("--trials", type=Path, default=HERE / "race.yaml")
    parser.add_argument("--output", type=Path, default=Path("runs/race"))
    parser.add_argument("--plot", type=Path, help="an .svg or .png file")
    options = parser.parse_args()
    if os.environ.get("OMP_NUM_THREADS") != "1":
        parser.error("Set OMP_NUM_THREADS=1. Threads that wait for each other would add to the CPU time.")
    data = {"dataset": options.dataset, "data_path": options.data_path}
    folder = options.output / options.dataset
    folder.mkdir(parents=True, exist_ok=True)
    # The libraries take seconds to import, and a race that goes on may not need them.
    if not (folder / "events.npz").exists():
        from race_recbole import write_events

        write_events(folder, data)
    results = []
    for runner, trial in trials_in(options.trials):
        result = folder / f"{hashlib.sha256(json.dumps(trial, sort_keys=True).encode()).hexdigest()[:16]}.json"
        if not result.exists():
            run(runner, trial, result, options.python, data)
        results.append(json.loads(result.read_bytes()))
    from race_report import plot, print_tables

    print_tables(results)
    if options.plot:
        plot(results, options.dataset, options.plot)


if __name__ == "__main__":
    main()
