"""An invented log, a quick `fit`, and what a folder holds, for the tests of a model's life."""

import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import recbole_vq
from recbole_vq.serving.service import Service
from recbole_vq.store.folder import read_folder

DAY = 86_400
NOW = int(time.time())
COLUMNS = {"user": "user", "item": "item", "time": "time"}
MODEL = Path("run/model")


def log(*, users=30, items=20, each=8, prefix="i", seed=0, end=NOW - 2 * DAY):
    """Low item numbers sell best. Events are at least ten minutes apart, and none is at a whole minute."""
    random, shares = np.random.default_rng(seed), 1 / np.arange(1, items + 1)
    size = users * each
    table = {
        "user": np.repeat([f"u{user}-id" for user in range(users)], each),
        "item": [f"{prefix}{item}" for item in random.choice(items, size, p=shares / shares.sum())],
        "time": end // 60 * 60 - 7 - 600 * random.choice(60 * DAY // 600, size, replace=False),
    }
    return pd.DataFrame(table).sort_values("time", ignore_index=True)


def fit(events, model="Trending", output="run", **options):
    columns = {} if isinstance(events, Path) else {key: name for key, name in COLUMNS.items() if name in events}
    return recbole_vq.fit(events, model=model, output=output, quiet=True, yardsticks=False, **columns, **options)


def refit(folder=MODEL, **options):
    return recbole_vq.fit(folder, quiet=True, **options)


def send(user, item="i1", folder=MODEL, **fields):
    return Service(folder).record([{"user_id": user, "item_id": item, **fields}])


def history(user, folder=MODEL):
    return [event["item_id"] for event in Service(folder).history(user, 1000)[::-1]]


def rows_of(table):
    return Counter(zip(table["user"], table["item"], table["time"].astype(float), strict=True))


def stored_rows(folder=MODEL):
    corpus = read_folder(Path(folder)).corpus
    events = corpus.events
    rows = zip(events.users.tolist(), events.items.tolist(), corpus.known_times().tolist(), strict=True)
    return Counter((corpus.user_ids[user], corpus.items.ids[item], moment) for user, item, moment in rows)


def files_naming(user, folder="run"):
    return [path for path in Path(folder).rglob("*") if path.is_file() and user.encode() in path.read_bytes()]
