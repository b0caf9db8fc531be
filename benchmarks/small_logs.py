"""What the bundled ranker is worth on small logs: VQRank with it and without it, on disjoint samples of a log's users.

    python benchmarks/small_logs.py --dataset=Beauty --share=0.02 --exclude_seen=True

Further `--key=value` settings go to every run.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import recbole_vq
from recbole_vq.cli.arguments import parse_settings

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
    header, *lines = (source / f"{name}.inter").read_text(encoding="utf-8").splitlines(keepends=True)
    column = header.split().index("user_id:token")
    users, distinct = pd.factorize(pd.Series([line.split("\t")[column] for line in lines]))
    sample_of = np.random.default_rng(2020).permutation(len(distinct))[users] // int(share * len(distinct))
    chosen = ([header, *(lines[row] for row in np.flatnonzero(sample_of == sample))] for sample in range(samples))
    table = pd.DataFrame([scores(source, rows, settings) for rows in chosen])

    without, with_it = table.mean()
    gains = (table["bundled"] - table["from nothing"]) / without
    print(f"{name}, {share:.0%} of the users, {samples} samples. Test NDCG@10: {without:.4f} from nothing, ", end="")
    print(f"{with_it:.4f} with the bundled ranker: {gains.mean():+.1%}, standard error {gains.sem():.1%}")


def scores(source: Path, lines: list[str], settings: dict[str, Any]) -> dict[str, float]:
    """Test NDCG@10 by ranker, on the data set at `source` with these `lines` as its interactions."""
    with TemporaryDirectory() as scratch:
        folder = Path(scratch, source.name)
        folder.mkdir()
        (folder / f"{source.name}.inter").write_text("".join(lines), encoding="utf-8")
        for items in source.glob("*.item"):
            (folder / items.name).write_bytes(items.read_bytes())
        common = settings | {"data_path": scratch, "output": Path(scratch, "run"), "overwrite": True}
        return {
            label: recbole_vq.train("VQRank", pretrained_ranker=ranker, **common).test["ndcg@10"]
            for label, ranker in RANKERS.items()
        }


if __name__ == "__main__":
    main()
