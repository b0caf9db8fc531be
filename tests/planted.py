"""Small invented data sets with a pattern that a model must find."""

import numpy as np
import pandas as pd

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
COLOURS = ["red", "blue", "green", "yellow", "black"]
THINGS = ["kettle", "guitar", "bicycle", "novel", "hammer", "blanket", "camera", "football"]
SMALL = {"hidden_size": 32, "inner_size": 32, "n_layers": 1, "code_positions": 8, "train_batch_size": 128}
"""Settings under which a text model learns the ring in a few seconds."""


def write_files(root, name, **files):
    """`write_files(root, "shop", inter=[header, row, ...])` writes root/shop/shop.inter; "_" in a suffix is "."."""
    folder = root / name
    folder.mkdir(parents=True, exist_ok=True)
    for suffix, rows in files.items():
        lines = (row if isinstance(row, str) else "\t".join(map(str, row)) for row in rows)
        (folder / f"{name}.{suffix.replace('_', '.')}").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return {"dataset": name, "data_path": str(root)}


def write_ring(root, name="ring", *, users=150, items=40, seed=0):
    """Each user walks part of a ring of items, so item i is always followed by item i + 1.

    Returns the settings that name the data set and its precomputed vectors.
    """
    random = np.random.default_rng(seed)
    inter = ["user_id:token\titem_id:token\ttimestamp:float"]
    for user in range(users):
        start = random.integers(items)
        inter += [(f"u{user}", f"i{(start + step) % items}", step) for step in range(random.integers(5, 13))]
    titles = [(f"i{item}", f"{COLOURS[item % 5]} {THINGS[item // 5 % 8]}") for item in range(items)]
    settings = write_files(root, name, inter=inter, item=["item_id:token\ttitle:token_seq", *titles])
    np.save(root / name / "vectors.npy", random.standard_normal((items, 16)).astype(np.float32))
    return {**settings, "item_vectors": "vectors.npy"}


def build(model, **settings):
    """The objects of a RecBole-style script: config, (train, valid, test), trainer."""
    from recbole.utils import init_seed

    from recbole_vq import Config, create_dataset, data_preparation, get_trainer

    config = Config(model, config_dict=settings)
    loaders = data_preparation(config, create_dataset(config))
    init_seed(config["seed"], True)
    return config, loaders, get_trainer(config)(config, config.model_class(config, loaders[0].dataset))


def random_events(seed, *, size=300, users=12, items=15, timed=True, weighted=False):
    """Events in no order, with many equal times."""
    from recbole_vq.corpus.events import Events

    random = np.random.default_rng(seed)
    times = 86_400.0 * random.integers(60, size=size) if timed else None
    weights = random.choice(np.float32([-1, 1, 1, 3]), size) if weighted else None
    return Events(random.integers(users, size=size), random.integers(items, size=size), times, weights=weights)


def shop_orders(*, users=120, items=60, baskets=6, seed=0):
    """A DataFrame of orders, in which each customer mostly comes back for four favourites."""
    random, rows = np.random.default_rng(seed), []
    for user in range(users):
        favourites = random.choice(items, 4, replace=False)
        for day in np.sort(random.choice(200, baskets, replace=False)):
            for item in {*favourites[random.random(4) < 0.7], random.integers(items)}:
                rows.append((f"c{user}", f"p{item}", 1_700_000_000 + 86_400 * int(day) + user))
    return pd.DataFrame(rows, columns=["customer", "product", "when"]).sort_values("when", kind="stable")


SHOP_COLUMNS = {"user": "customer", "item": "product", "time": "when"}


def news_log(*, events=1500, users=60, seed=0):
    """An article appears every ten minutes, and is read for a few hours. Readers keep to a topic, and often read twice.

    Some join late. The columns are those of `SHOP_COLUMNS`, and `title`.
    """
    random, rows = np.random.default_rng(seed), []
    time = 1_700_000_000
    while len(rows) < events:
        time += int(random.integers(0, 240))
        user = random.integers(users // 2 + users * len(rows) // (2 * events))
        newest = (time - 1_700_000_000) // 600 + 30
        item = newest - min(int(random.exponential(8)), 24)
        if random.random() < 0.7:
            item -= (item - user) % 5
        rows.append((f"c{user}", f"p{item}", time, f"{COLOURS[item % 5]} {THINGS[item % 8]} {item}"))
        if random.random() < 0.3:
            rows.append((*rows[-1][:2], time + 20, rows[-1][3]))
    return pd.DataFrame(rows, columns=["customer", "product", "when", "title"]).sort_values("when", kind="stable")


def replayed(log, start, list_for, arrive=lambda events: None, basket="when"):
    """The NDCG@10 of `list_for(user, earlier events)` before each basket from `start` on, by kind of target."""
    gains, scores = 1 / np.log2(np.arange(2, 12)), []
    log = log.assign(begins=log.groupby(["customer", basket])["when"].transform("min"))
    for time, moment in log[log["when"] >= start].groupby("when"):
        earlier = log[log["when"] < time]
        for (user, _), own in log[log["begins"] == time].groupby(["customer", basket]):
            listed, targets = list_for(user, earlier)[:10], set(own["product"])
            had = set(earlier.loc[earlier["customer"] == user, "product"])
            parts = {"test": targets, "test_repeats": targets & had, "test_first_time": targets - had}
            scores += [
                (name, gains[: len(listed)] @ np.isin(listed, [*part]) / gains[: len(part)].sum())
                for name, part in parts.items()
                if part
            ]
        arrive(moment)
    return pd.DataFrame(scores).groupby(0)[1].mean().to_dict()
