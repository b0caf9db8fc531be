"""Adds to a finished comparison what it does not show: the same weights with earlier items left in the ranking.

python benchmarks/maskings.py runs/vqrecplus
"""

import json
import statistics
import sys
from pathlib import Path

import pandas as pd

from recbole_vq import Config, create_dataset, data_preparation, get_trainer

METRICS = ("recall@10", "ndcg@10")


def figures(folder: Path) -> list[float]:
    """A run's own test metrics, those with nothing hidden, and its recall on items with under five interactions."""
    result = json.loads((folder / "result.json").read_bytes())
    settings = {"exclude_seen": False, "output": str(folder), "checkpoint_dir": str(folder / "checkpoints")}
    config = Config(config_file_list=[folder / "settings.yaml"], config_dict=settings)
    train, _, test = data_preparation(config, create_dataset(config))
    shown = get_trainer(config)(config, config.model_class(config, train.dataset)).evaluate(test)
    rare = next((group["recall@10"] for group in result["by_popularity"] if group["group"] == "0-4"), float("nan"))
    return [*(metrics[name] for metrics in (result["test"], shown) for name in METRICS), rare]


def main(comparison: Path) -> None:
    print("| Data set | Model | Seeds | Hidden: R | N | Not hidden: R | N | Rare items: R |\n|---|---|" + "---:|" * 6)
    for row in pd.read_csv(comparison / "report.csv").dropna(subset="folders").itertuples():
        runs = [figures(comparison / folder) for folder in row.folders.split()]
        means = (f"{statistics.fmean(column):.4f}" for column in zip(*runs, strict=True))
        print(f"| {row.dataset} | {row.label} | {len(runs)} | {' | '.join(means)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
