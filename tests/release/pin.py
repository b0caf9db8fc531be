"""Writes the tiny model folders that pin a release, with the data that they hold and the lists that they gave.

    PYTHONPATH=CHECKOUT_OF_THE_RELEASE python tests/release/pin.py tests/release/VERSION

It uses the command line, the server and the public API alone, but for the size above which a log is mapped. The
folders of a release are never written again.
"""

import contextlib
import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import recbole_vq
from recbole_vq.serving.service import Service
from recbole_vq.store import mapped

START, DAY = 1_700_000_000, 86_400
TINY = {"hidden_size": 8, "inner_size": 8, "code_positions": 4, "train_batch_size": 64, "epochs": 3}
COLUMNS = {"user": "Customer", "item": "Code", "text": "Name", "attributes": "Brand,Price"}
TIMED = COLUMNS | {"time": "Date", "basket": "Invoice", "kind": "Action", "weights": "view:1,buy:5,return:-1"}
MODELS = {
    "ranker": ("VQRank", "shop", TINY | {"item_vectors": "vectors.npy", "ranker_rehearsals": 600}),
    "counts": ("SparseEASE", "shop", {}),
    "vectors": ("ZESRec", "shop", {"hidden_size": 8, "inner_size": 8, "epochs": 3, "item_vectors": "vectors.npy"}),
    "bits": ("DLPRPlus", "shop", {"epochs": 5}),
    "mapped": ("TIFUKNN", "shop", {}),
    "untimed": ("DLPRPlus", "pairs", {"epochs": 5}),
}
ERASED = "customer-7"
CALLS = [
    {"users": ["customer-1", "customer-2", "newcomer"], "k": 8},
    {"history": ["p1", "p2"], "k": 8},
    {"history": [], "k": 8},
    {"users": ["customer-3"], "where": {"Brand": "Acme", "Price": [None, 60]}, "exclude_seen": True},
]


def orders():
    """Each customer mostly comes back for four favourites."""
    random, rows = np.random.default_rng(0), []
    for user in range(120):
        favourites = (random.integers(40) + np.arange(4)) % 40
        for day in np.sort(random.choice(100, 6, replace=False)):
            for item in sorted({*favourites[random.random(4) < 0.6], random.integers(40)}):
                action = random.choice(["view", "buy", "return"], p=[0.55, 0.43, 0.02])
                name = f"{['red', 'blue', 'green'][item % 3]} thing {item // 4}"
                moment = START + DAY * int(day) + user
                brand = ["Acme", "Bolt", ""][item % 3]
                rows.append((f"N{user}-{day}", f"customer-{user}", f"p{item}", moment, action, name, brand, 2.5 * item))
    columns = ["Invoice", "Customer", "Code", "Date", "Action", "Name", "Brand", "Price"]
    return pd.DataFrame(rows, columns=columns).sort_values("Date", kind="stable")


def change(folder, late, timed):
    """The erasure folds the earlier changes into the snapshot, and the later ones stay in the journal."""
    service, model = Service(folder), recbole_vq.load(folder)
    kind = {"kind": "buy"} if timed else {}
    service.record([{"user_id": "customer-1", "item_id": "p30", "time": START + 101 * DAY, "id": "first", **kind}])
    model.update(items=pd.DataFrame({"Code": ["p2"], "Name": ["copper kettle"], "Price": [99]}))
    model.remove_items("p3")
    model.remove_users(ERASED)
    model.update(late)
    service.record(
        [{"user_id": user, "item_id": "unseen", "time": START + 102 * DAY} for user in ("customer-2", "newcomer")]
        + [{"user_id": "newcomer", "item_id": "p5", "time": START + 103 * DAY, "id": "second"}]
    )
    model.update(items=pd.DataFrame({"Code": ["p4"], "Name": [""], "Brand": ["Cask"]}))
    model.remove_items("p6")
    if model.info()["model"] in ("VQRank", "ZESRec"):
        model.add_items({"added": "white kettle"}, vectors=np.ones((1, 16)))


def answers(folder):
    model, service = recbole_vq.load(folder), Service(folder)
    users = sorted(row["user_id"] for row in service.find_users("", 1000))
    return {
        "info": model.info(),
        "items": sorted(service.find_items("", 1000), key=lambda item: item["item_id"]),
        "histories": {
            user: [[*event.values()] for event in service.history(user, 1000)] for user in users[:12] + users[-1:]
        },
        "lists": [{"call": call, "table": model.recommend(**call).to_dict("records")} for call in CALLS],
        "test": recbole_vq.evaluate(folder)["test"],
    }


def main(home):
    table = orders()
    early, late = table[table["Date"] < START + 97 * DAY], table[table["Date"] >= START + 97 * DAY]
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        recbole_vq.prepare(early, output="dataset/shop", **TIMED)
        recbole_vq.prepare(early.drop_duplicates(["Customer", "Code"]), output="dataset/pairs", **COLUMNS)
        np.save("dataset/shop/vectors.npy", np.random.default_rng(0).standard_normal((40, 16)).astype(np.float32))
        shutil.copytree("dataset", home / "dataset")
        (home / "answers").mkdir()
        for name, (model, dataset, settings) in MODELS.items():
            mapped.MAPPED_ABOVE = 0 if name == "mapped" else 10**6
            protocol = (
                {"split_by": "basket", "exclude_seen": False, "recommend_seen": True} if dataset == "shop" else {}
            )
            run = recbole_vq.train(model, dataset=dataset, output=name, **protocol, **settings)
            change(folder := run.output / "model", late, timed=dataset == "shop")
            (home / "answers" / f"{name}.json").write_text(json.dumps(answers(folder)) + "\n", encoding="utf-8")
            shutil.copytree(folder, home / "models" / name, ignore=shutil.ignore_patterns(".lock"))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
