"""What the tests of a shop's pages share."""

import shutil
from pathlib import Path

import pandas as pd

import recbole_vq

RELEASES = Path(__file__).parents[1] / "release"
START = 1_712_000_000


def kept(name, release="0.2.0"):
    """A copy of a stored folder. Those of 0.2.0 have the items p0 to p39, a Brand and a Price, and three kinds."""
    return Path(shutil.copytree(RELEASES / release / "models" / name, name))


def listed(model, **asked):
    return model.recommend(**asked)["item_id"].tolist()


def scores(model, **asked):
    return model.recommend(**asked).set_index("item_id")["score"].to_dict()


def with_orders(folder, orders, texts=None):
    """The invented shop's model, with a purchase for each item of each (customer, items), a minute apart."""
    model = recbole_vq.load(folder)
    rows = [
        (f"M{number}", customer, item, pd.Timestamp(START + 60 * number, unit="s"), "buy", 1)
        for number, (customer, items) in enumerate(orders)
        for item in items
    ]
    events = pd.DataFrame(rows, columns=["Invoice", "Customer", "Code", "Date", "Action", "Quantity"])
    items = pd.DataFrame({"Code": [*texts], "Name": [*texts.values()]}) if texts else None
    model.update(events if rows else None, items)
    return model
