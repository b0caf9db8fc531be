"""Invented logs with baskets, repeats, seasons and titles, for the bundled ranker: no other source has all four."""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import recbole_vq

_YEAR = 365 * 86_400
_THINGS = [
    "mug",
    "candle",
    "towel",
    "basket",
    "lamp",
    "soap",
    "notebook",
    "plate",
    "cushion",
    "bottle",
    "brush",
    "hook",
    "tray",
    "clock",
    "rug",
    "jar",
    "bag",
    "vase",
]
_STYLES = ["red", "blue", "green", "white", "oak", "steel", "linen", "striped", "floral", "vintage"]
_SIZES = ["mini", "small", "medium", "large", "deluxe", "plain", "folding", "round", "square", "tall"]


class Shop(NamedTuple):
    """`baskets` is a user's median number, `size` a basket's, and `repeats` the usual share of items bought before."""

    users: int
    baskets: float
    size: float
    repeats: float


SHOPS = {"InventedWholesale": Shop(2500, 5, 14, 0.45), "InventedPantry": Shop(2500, 9, 4, 0.6)}


def orders(shop: Shop, seed: int) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    titles = np.array([f"{size} {style} {thing}" for thing in _THINGS for style in _STYLES for size in _SIZES])
    things, styles, _ = np.unravel_index(np.arange(len(titles)), (len(_THINGS), len(_STYLES), len(_SIZES)))
    popularity = random.lognormal(0, 1.2, len(titles))
    peaks, swings = random.random(len(titles)), random.exponential(1, len(titles))
    rows = []
    for user in range(shop.users):
        taste = random.dirichlet(np.full(len(_THINGS), 0.4))[things] * random.dirichlet(np.ones(len(_STYLES)))[styles]
        loyalty, habit = random.beta(5 * shop.repeats, 5 * (1 - shop.repeats)), np.zeros(len(titles))
        count = int(np.clip(random.lognormal(np.log(shop.baskets), 0.9), 1, 120))
        for moment in np.sort(random.uniform(random.random() ** 2, 1, count)):
            season = np.exp(swings * (np.cos(2 * np.pi * (moment - peaks)) - 1))
            fresh, again = popularity * taste * season + 1e-12, habit * season
            chances = (1 - loyalty) * fresh / fresh.sum() + loyalty * again / (again.sum() + 1e-12)
            size = int(np.clip(random.lognormal(np.log(shop.size), 0.7), 1, 100))
            basket = random.choice(len(titles), size, replace=False, p=chances / chances.sum())
            habit *= 0.9
            habit[basket] += random.exponential(1, size)
            rows += [(user, item, 1_600_000_000 + int(moment * _YEAR), titles[item]) for item in basket]
    return pd.DataFrame(rows, columns=["user", "item", "time", "title"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data_path", type=Path, default=Path("dataset"))
    root = parser.parse_args().data_path
    for seed, (name, shop) in enumerate(SHOPS.items()):
        columns = {"user": "user", "item": "item", "time": "time", "text": "title"}
        print(recbole_vq.prepare(orders(shop, seed), output=root / name, **columns).text())


if __name__ == "__main__":
    main()
