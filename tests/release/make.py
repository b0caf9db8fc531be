"""Writes `0.1.0/`: what a user of that release has on disk, made from invented data, and the answers it gave.

Run it with the release (commit c9dfbc8) first on the path. The files then stay as they are, since they prove that
later releases still read them.

    PYTHONPATH=CHECKOUT_OF_THE_RELEASE python tests/release/make.py
"""

import contextlib
import io
import json
import re
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import recbole_vq
from recbole_vq.cli import COMMANDS, main
from recbole_vq.plugin.config import OUR_MODELS

HOME = Path(__file__).resolve().parent / "0.1.0"
COLOURS = ["Red", "Blue", "Green", "Crème", "Black"]
THINGS = ["kettle", "guitar", "bicycle", "novel", "hammer", "blanket", "camera", "football"]
ITEMS = [f"{number:03}" for number in range(40)]
TINY = {
    "hidden_size": 8,
    "inner_size": 8,
    "code_positions": 4,
    "train_batch_size": 64,
    "hidden_dropout_prob": 0.1,
    "learning_rate": 0.01,
    "MAX_ITEM_LIST_LENGTH": 6,
    "enable_amp": False,
}
TITLES = {**TINY, "text_encoder": "sentence-transformers/all-MiniLM-L6-v2"}
VECTORS = {**TINY, "item_vectors": "vectors.npy"}
MODELS = {
    "VQRec": ("VQRec", VECTORS),
    "VQRecPlus": ("VQRecPlus", VECTORS),
    "gru": ("VQRec", {**VECTORS, "sequence_encoder": "GRU", "quantiser": "PQ"}),
    "two_layers": ("VQRecPlus", {**VECTORS, "n_layers": 2, "refit": True, "recommend_seen": True}),
    "titles": ("VQRecPlus", TITLES),
    "DLPR": ("DLPR", {"code_length": 16}),
    "DLPRPlus": ("DLPRPlus", {"code_length": 16}),
    "ITQ": ("ITQ", {"code_length": 16}),
}
NEW_TITLES = {
    "N1": "Stainless steel milk frother",
    "N2": "小米 手机",
    "N3": "A tent for two, " * 70 + "and a violin " * 70,
    "003": "Purple umbrella",
}


def write_data_set(name, seed):
    """Each user mostly buys the next item of a ring, and now and then any other."""
    random = np.random.default_rng(seed)
    rows = []
    for user in range(60):
        item, time = random.integers(40), pd.Timestamp("2024-01-01") + pd.Timedelta(days=user)
        for _ in range(random.integers(5, 13)):
            item = (item + 1) % 40 if random.random() < 0.85 else random.integers(40)
            time += pd.Timedelta(hours=int(random.integers(1, 90)))
            rows.append((f"u{user}", ITEMS[item], time, f"{COLOURS[item % 5]} {THINGS[item // 5]}"))
    pd.DataFrame(rows, columns=["customer", "sku", "date", "title"]).to_csv("orders.csv", index=False)
    columns = ["--user=customer", "--item=sku", "--time=date", "--text=title"]
    assert main(["prepare", "orders.csv", *columns, f"--output=dataset/{name}"]) == 0
    np.save(f"dataset/{name}/vectors.npy", random.standard_normal((40, 16)).astype(np.float32))


def write_models():
    for name, (model, settings) in MODELS.items():
        recbole_vq.train(model, dataset="shop", output=f"runs/{name}", epochs=8, **settings)
    recbole_vq.pretrain("VQRec", datasets=["shop", "market"], output="runs/pretrained", epochs=8, **VECTORS)
    for name in [*MODELS, "pretrained"]:
        shutil.copytree(f"runs/{name}/model", f"models/{name}")
    changed = recbole_vq.load(shutil.copytree("models/VQRecPlus", "models/changed"))
    changed.add_items({"N1": "Milk frother", "N2": "Tent", "003": "Umbrella"}, vectors=np.eye(3, 16))
    changed.remove_items(["005", "006", "N2"])


def lists(model, calls):
    return [
        {"call": call, "table": json.loads(model.recommend(**call).to_json(orient="records", double_precision=7))}
        for call in calls
    ]


def answers(name):
    model = recbole_vq.load(f"models/{name}")
    items = json.loads(next(Path("models", name).glob("item_ids-*")).read_text())
    users = json.loads(next(Path("models", name).glob("user_ids-*")).read_text())
    calls = [
        {"users": users[:2], "k": 5},
        {"users": users[2:3], "k": 5, "exclude_seen": False},
        {"history": items[1:3], "k": 5},
        {"history": {"long": items[4:14], "last": items[-2:], "none": []}, "k": 4},
        {"history": items[:2], "allow": items[:12], "deny": items[2:4], "k": 20},
        {"similar_to": items[3:4], "k": 5},
    ]
    dataset = {"dataset": "market"} if name == "pretrained" else {}
    evaluation = recbole_vq.evaluate(f"models/{name}", **dataset)
    return {"info": model.info(), "lists": lists(model, calls), "evaluation": evaluation}


def added_titles():
    model = recbole_vq.load(shutil.copytree("models/titles", "added"))
    model.add_items(NEW_TITLES)
    model.export("export")
    ids = json.loads(Path("export/item_ids.json").read_text())
    codes = dict(zip(ids, np.load("export/item_codes.npy").tolist(), strict=True))
    return {
        "titles": NEW_TITLES,
        "codes": {item: codes[item] for item in NEW_TITLES},
        "lists": lists(model, [{"history": ["N1", "003"], "k": 5}]),
    }


def flags(command):
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        main([command, "--help"])
    lines = re.findall(r"(?m)^  (--.*?)(?:  |$)", text.getvalue())
    return sorted({flag for line in lines for flag in re.findall(r"--\w+", line)})


def surface():
    comparison = recbole_vq.compare(models={"MostPop": {}, "ITQ": {}}, dataset="shop", output="comparison")
    tuning = recbole_vq.tune("ITQ", dataset="shop", trials=1, output="tuning")
    return {
        "names": list(recbole_vq.__all__),
        "flags": {command: flags(command) for command in COMMANDS},
        "settings": {model: sorted(recbole_vq.Config(model, "shop").settings) for model in OUR_MODELS},
        "comparison_columns": list(comparison.table.columns),
        "trial_columns": list(tuning.trials.columns),
    }


def write_json(path, value):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(value, ensure_ascii=False) + "\n", encoding="utf-8")


def write_all():
    write_data_set("shop", seed=0)
    write_data_set("market", seed=1)
    write_models()
    shutil.rmtree(HOME, ignore_errors=True)
    for folder in ["dataset", "models"]:
        shutil.copytree(folder, HOME / folder, ignore=shutil.ignore_patterns(".lock"))
    for name in ["VQRec", "VQRecPlus", "gru", "titles", "DLPR", "pretrained"]:
        write_json(HOME / "results" / f"{name}.json", json.loads(Path("runs", name, "result.json").read_text()))
    for folder in Path("models").iterdir():
        write_json(HOME / "answers" / f"{folder.name}.json", answers(folder.name))
    write_json(HOME / "added_titles.json", added_titles())
    write_json(HOME / "surface.json", surface())
    (HOME / ".gitattributes").write_text("* -text -diff\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write_all()
