"""What the bundled ranker is worth on small logs: VQRank with it and without it, on disjoint samples of a log's users.

    python benchmarks/small_logs.py --dataset=Beauty --share=0.02 --exclude_seen=True

Further `--key=value` settings go to every run.
"""

import argparse
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import recbole_vq
from recbole_vq.cli.arguments import parse_settings
from recbole_vq.corpus.readers.atomic import read_atomic, read_header, write_atomic

RANKERS = {"from nothing": None, "bundled": "bundled"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--dataset", required=True)
    parser.add_argument("--data_path", type=Path, default=Path("dataset"))
    parser.add_argument("--share", type=float, default=0.02, help="of the users in each sample")
    parser.add_argument("--samples", type=int, default=10)
    settings = parse_settings(parser, sys.argv[1:])
    name, share, samples = settings["dataset"], settings.pop("share"), settings.pop("samples")
    if share * samples > 1:
        parser.error("So many samples would overlap. Lower --samples or --share.")

    source = settings.pop("data_path") / name
    events = read_atomic(source / f"{name}.inter")
    users, distinct = pd.factorize(events["user_id"])
    sample_of = np.random.default_rng(2020).permutation(len(distinct))[users] // int(share * len(distinct))
    table = pd.DataFrame([scores(source, events[sample_of == sample], settings) for sample in range(samples)])

    without, with_it = table.mean()
    gains = (table["bundled"] - table["from nothing"]) / without
    print(f"{name}, {share:.0%} of the users, {samples} samples. Test NDCG@10: {without:.4f} from nothing, ", end="")
    print(f"{with_it:.4f} with the bundled ranker: {gains.mean():+.1%}, standard error {gains.sem():.1%}")


def scores(source: Path, events: pd.DataFrame, settings: dict[str, Any]) -> dict[str, float]:
    """Test NDCG@10 by ranker, on the data set at `source` with these `events` as its interactions."""
    with TemporaryDirectory() as scratch:
        folder, name = Path(scratch, source.name), f"{source.name}.inter"
        folder.mkdir()
        write_atomic(folder / name, events, read_header(source / name))
        for items in source.glob("*.item"):
            shutil.copy(items, folder)
        common = settings | {"data_path": scratch, "output": Path(scratch, "run"), "overwrite": True}
        return {
            label: recbole_vq.train("VQRank", pretrained_ranker=ranker, **common).test["ndcg@10"]
            for label, ranker in RANKERS.items()
        }


if __name__ == "__main__":
    main()
