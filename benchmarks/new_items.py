"""How well items are recommended that a model never saw in training, and knows only by their text.

    python benchmarks/new_items.py --dataset=Scientific --output=runs/new-items

A tenth of the items is cut out of the data set, a model is trained on the rest, and `add_items` puts them back. Each
user's last interaction in the whole data set is then a test target, and the one before it a validation target. Neither
was trained on. Further `--key=value` settings go to the training run.
"""

import argparse
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

import recbole_vq
from recbole_vq.cli.arguments import parse_settings
from recbole_vq.corpus.readers.atomic import read_atomic, write_atomic
from recbole_vq.corpus.readers.items import read_item_texts
from recbole_vq.serving.recommender import Recommender
from recbole_vq.store.content import ModelFolder
from recbole_vq.store.folder import read_folder, write_folder

K = 10
STAGES = {"validation": -2, "test": -1}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--model", default="VQRecPlus")
    parser.add_argument("--dataset", default="Scientific")
    parser.add_argument("--data_path", type=Path, default=Path("dataset"))
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=2020, help="of the choice of items, and of the run")
    settings = parse_settings(parser, sys.argv[1:])
    name, output = settings["dataset"], settings["output"]

    source = settings["data_path"] / name
    events = read_atomic(source / f"{name}.inter").sort_values("timestamp", kind="stable")
    texts = read_item_texts(source / f"{name}.item")
    items = events["item_id"].unique()
    new = set(np.random.default_rng(settings["seed"]).choice(items, len(items) // 10, replace=False))
    write_without(new, events, texts, output / name)
    run = recbole_vq.train(**settings | {"data_path": output, "output": output / "run", "resume": True})

    sequences = events.groupby("user_id")["item_id"].agg(list).to_dict()
    # The run's own folder stays as it was trained, so that the benchmark can be repeated.
    shutil.rmtree(output / "model", ignore_errors=True)
    model = recbole_vq.load(shutil.copytree(run.output / "model", output / "model"))
    before = {stage: outcomes(model, sequences, place, new) for stage, place in STAGES.items()}
    model.add_items({item: texts[item] for item in sorted(new)})

    print(f"{settings['model']} on {name}: {len(new):,} of {len(items):,} items added by their text\n")
    print(f"| Targets | Count | Recall@{K} before adding | after | Chance | Times chance | New items in the lists |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    for stage, place in STAGES.items():
        after = outcomes(model, sequences, place, new)
        for label, chosen in {"new items": after["new"], "old items": ~after["new"], "all": after.index}.items():
            mean, earlier = after.loc[chosen].mean(), before[stage].loc[chosen].mean()
            print(
                f"| {stage}, {label} | {len(after.loc[chosen]):,} | {earlier['hit']:.4f} | {mean['hit']:.4f} "
                f"| {mean['chance']:.4f} | {mean['hit'] / mean['chance']:.1f} | {mean['listed']:.1%} |"
            )

    print(f"\n| Count given to a new item | Validation Recall@{K}, new | old | all | New items in the lists |")
    print("|---|---:|---:|---:|---:|")
    default = int(read_folder(output / "model").arrays["items"]["training_counts"][-1])
    for count in (0, default, 5 * default):
        write_folder(output / "model", with_count(read_folder(output / "model"), count))
        rows = outcomes(recbole_vq.load(output / "model"), sequences, STAGES["validation"], new)
        recalls = (
            f"{hits.mean():.4f} |" for hits in (rows["hit"][rows["new"]], rows["hit"][~rows["new"]], rows["hit"])
        )
        print(f"| {count}{' (the default)' * (count == default)} |", *recalls, f"{rows['listed'].mean():.1%} |")


def with_count(content: ModelFolder, count: int) -> ModelFolder:
    counts = content.arrays["items"]["training_counts"].copy()
    counts[content.info["dataset"]["items"] :] = count
    return ModelFolder(
        content.corpus, content.version.with_parts({"items": {**content.arrays["items"], "training_counts": counts}})
    )


def write_without(new: set[str], events: pd.DataFrame, texts: Mapping[str, str], folder: Path) -> None:
    kept = events[~events["item_id"].isin(new)].sort_index()
    fields = {"user_id": "token", "item_id": "token", "timestamp": "float"}
    write_atomic(folder / f"{folder.name}.inter", kept, fields)
    old = pd.DataFrame([(item, text) for item, text in texts.items() if item not in new], columns=["item_id", "text"])
    write_atomic(folder / f"{folder.name}.item", old, {"item_id": "token", "text": "token_seq"})


def outcomes(model: Recommender, sequences: Mapping[str, list[str]], place: int, new: set[str]) -> pd.DataFrame:
    """A row per user: whether the target at `place` is new and is listed, its chance, and the list's share of new."""
    histories = {user: items[:place] for user, items in sequences.items() if len(items) > -place}
    lists = model.recommend(history=histories, k=K, unknown="skip").groupby("user_id")["item_id"].agg(set)
    offered = model.info()["items"]
    rows = {
        user: {
            "new": sequences[user][place] in new,
            "hit": sequences[user][place] in lists[user],
            "chance": K / (offered - len(set(history))),
            "listed": len(lists[user] & new) / K,
        }
        for user, history in histories.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index")


if __name__ == "__main__":
    main()
