"""An invented shop's export with every column that a folder can hold, and folders of counting models on it."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from planted import build

import recbole_vq
from recbole_vq.jobs.pipeline.model_export import folder_content
from recbole_vq.store.folder import read_folder, write_folder

OPTIONS = {
    "user": "Customer",
    "item": "Code",
    "time": "Date",
    "basket": "Invoice",
    "kind": "Action",
    "weights": {"view": 1, "buy": 5, "return": -1},
    "text": "Name",
    "attributes": "Brand,Price",
    "at_least": {"Quantity": 1},
}
BRANDS = {f"p{item}": ["Acme", "Bolt", "Cask", ""][item % 4] for item in range(30)}
PRICES = {f"p{item}": np.nan if item == 7 else 2.5 * item for item in range(30)}
CUT = pd.Timestamp("2024-03-25")


def _orders():
    """The last customers and items appear only after `CUT`. Some rows repeat exactly, and some have no quantity."""
    random, rows = np.random.default_rng(0), []
    for invoice in range(240):
        date = pd.Timestamp("2024-03-01") + pd.Timedelta(hours=3 * invoice)
        late = int(date >= CUT)
        customer = f"customer-{random.integers(20 + 4 * late)}-id"
        for item in random.integers(26 + 4 * late, size=random.integers(1, 6)):
            action = random.choice(["view", "buy", "return"], p=[0.6, 0.37, 0.03])
            code, quantity = f"p{item}", int(random.random() > 0.05)
            row = (f"N{invoice}", customer, code, date, action, quantity, f"thing {item}", BRANDS[code], PRICES[code])
            rows += [row] * (1 + (random.random() < 0.1))
    columns = ["Invoice", "Customer", "Code", "Date", "Action", "Quantity", "Name", "Brand", "Price"]
    return pd.DataFrame(rows, columns=columns)


ORDERS = _orders()
EARLY, LATE = ORDERS[ORDERS["Date"] < CUT], ORDERS[ORDERS["Date"] >= CUT]


def content_of(model, events, root=Path(), options=OPTIONS, items=None, **settings):
    recbole_vq.prepare(events, items=items, output=root / "data/shop", **options)
    config, (train, _, _), trainer = build(
        model, dataset="shop", data_path=str(root / "data"), checkpoint_dir=str(root), recommend_seen=True, **settings
    )
    return folder_content(config, trainer.model, train.dataset)


def folder_of(model, events, to="model", **arguments):
    write_folder(Path(to), content_of(model, events, **arguments))
    return Path(to)


def stored_rows(folder):
    """The folder's events by name, to compare with `exported_rows`."""
    content = read_folder(Path(folder))
    events = content.events
    columns = (events.users, events.items, events.times, events.kinds, events.weights)
    return Counter(
        (content.user_ids[user], content.items.ids[item], time, events.kind_names[kind], weight)
        for user, item, time, kind, weight in zip(*(column.tolist() for column in columns), strict=True)
    )


def exported_rows(orders):
    return Counter(
        (row.Customer, row.Code, row.Date.timestamp(), row.Action, OPTIONS["weights"][row.Action])
        for row in orders.itertuples()
        if row.Quantity
    )
