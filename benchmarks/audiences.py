"""Audiences and carts on a shop's last weeks, beside the short rules that its engineer would write.

    python benchmarks/audiences.py online-retail.csv.gz --user=CustomerID --item=StockCode --time=InvoiceDate \\
        --text=Description --at_least=Quantity:1 --cut=2011-11-09 --output=runs/audiences

A model of the rows before the cut is judged on the 31 days that follow. Neither page reads a trained network, so a
counting model serves, unless --model names another. A new product is added with its text alone. --output must be new.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

import recbole_vq
from recbole_vq.corpus.readers.logs import read_log

DAY = 86_400
PRODUCTS = 40
AUDIENCE = 100
K = 10


def read_orders(given: argparse.Namespace) -> pd.DataFrame:
    """A row for each item of each order, with numbers for all three."""
    options = {name: getattr(given, name) for name in ("user", "item", "time", "text", "at_least")}
    log = read_log(given.events, options)
    rows = log.events[["user_id", "item_id", "timestamp"]].astype({"user_id": str, "item_id": str})
    return rows.assign(
        text=rows["item_id"].map(log.texts()).fillna(""),
        user=pd.factorize(rows["user_id"])[0],
        item=pd.factorize(rows["item_id"])[0],
        order=rows.groupby(["user_id", "timestamp"]).ngroup(),
    )


class Shop:
    def __init__(self, rows: pd.DataFrame, cut: float, given: argparse.Namespace) -> None:
        self.cut = cut
        self.user_ids = rows["user_id"].unique()
        self.item_ids = rows["item_id"].unique()
        self.sizes = {name: rows[name].max() + 1 for name in ("user", "item", "order")}
        earlier = rows[rows["timestamp"] < cut]
        later = rows[rows["timestamp"].between(cut, cut + 31 * DAY)]
        self.past = earlier.drop_duplicates(["order", "item"])
        self.future = later.drop_duplicates(["order", "item"])
        columns = {"user": "user_id", "item": "item_id", "time": "timestamp", "text": "text"}
        self.model = recbole_vq.fit(earlier, output=given.output, model=given.model, **columns)

    def counts(self, by: str, half_life: float = np.inf) -> csr_matrix:
        """[users or orders, items]."""
        fades = np.exp2((self.past["timestamp"] - self.cut) / half_life)
        return csr_matrix((fades, (self.past[by], self.past["item"])), (self.sizes[by], self.sizes["item"]))


def cosines(weighted: csr_matrix) -> np.ndarray:
    together = (weighted.T @ (weighted > 0)).toarray()
    lengths = np.sqrt(together.diagonal()) + 1e-9
    np.fill_diagonal(together, 0)
    return together / lengths / lengths[:, None]


def report_audiences(shop: Shop) -> None:
    counts = shop.counts("user")
    had = (counts > 0).astype(float)
    co_occurrence = had @ cosines(had)
    buyers = shop.future[shop.future["user"].isin(shop.past["user"])].groupby("item")["user_id"].agg(set)
    sales = shop.past[shop.past["timestamp"] > shop.cut - 30 * DAY]["item"].value_counts()
    wanted = buyers.index[buyers.map(len) >= 10]
    is_known = wanted.isin(shop.past["item"])
    new = wanted[~is_known][:PRODUCTS]
    shop.model.update(items=shop.future[shop.future["item"].isin(new)].drop_duplicates("item")[["item_id", "text"]])
    groups = {
        "Best-sellers of the month before": sales.index[sales.index.isin(buyers.index)][:PRODUCTS],
        "Drawn from those with 10 buyers": np.random.default_rng(0).choice(wanted[is_known], PRODUCTS, replace=False),
        "New, with 10 buyers": new,
    }
    activity = 1e-9 * np.asarray(shop.counts("user", 90 * DAY).sum(1)).ravel()

    def by_rule(item: int, own: csr_matrix) -> np.ndarray:
        """For a new product, that leaves the most active users."""
        scores = 1e6 * own[:, item].toarray().ravel() + co_occurrence[:, item] + activity
        return shop.user_ids[np.argsort(-scores)[:AUDIENCE]]

    audiences: dict[str, Callable[[int], object]] = {
        "Past buyers, then co-occurrence": lambda item: by_rule(item, had),
        "The same, by number of orders": lambda item: by_rule(item, counts),
        "audience": lambda item: shop.model.audience(shop.item_ids[item], AUDIENCE)["user_id"],
    }
    print(f"\n| Buyers among {AUDIENCE} | Products |", *(f"{name} |" for name in audiences))
    print("|---|" + "---:|" * (1 + len(audiences)))
    for name, items in groups.items():
        hits = [[len(buyers[item].intersection(users(item))) for item in items] for users in audiences.values()]
        print(f"| {name} | {len(items)} |", *(f"{np.mean(own):.2f} |" for own in hits))


def report_carts(shop: Shop) -> None:
    """The rule adds the cart items' cosines over orders that fade in 30 days, and 0.3 of the user's fading counts."""
    alike = cosines(shop.counts("order", 30 * DAY))
    own = shop.counts("user", 30 * DAY)
    random = np.random.default_rng(0)
    known = shop.future[shop.future["item"].isin(shop.past["item"]) & shop.future["user"].isin(shop.past["user"])]
    orders = [(rows["user"].iat[0], random.permutation(rows["item"])) for _, rows in known.groupby("order")]
    orders = [(user, items) for user, items in orders if 5 <= len(items) <= 60]
    print(f"\n| NDCG@{K} on {len(orders):,} orders | The rule | cart |\n|---|---:|---:|")
    for is_known in (True, False):
        for size in (1, 3):
            found = []
            for user, items in orders:
                scores = alike[items[:size]].sum(0) + 0.3 * is_known * own[user].toarray().ravel()
                scores[items[:size]] = -np.inf
                users = shop.user_ids[user] if is_known else None
                served = shop.model.recommend(users=users, cart=shop.item_ids[items[:size]], k=K)["item_id"]
                lists = shop.item_ids[np.argsort(-scores)[:K]], served
                found.append([ndcg(np.array(each), set(shop.item_ids[items[size:]])) for each in lists])
            whom = "a known customer" if is_known else "anonymous"
            print(f"| A cart of {size}, {whom} |", *(f"{mean:.3f} |" for mean in np.mean(found, axis=0)))


def ndcg(listed: np.ndarray, bought: set[str]) -> float:
    gains = 1 / np.log2(np.arange(K) + 2)
    return float(gains @ [item in bought for item in listed] / gains[: len(bought)].sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("events", type=Path)
    for name in ("user", "item", "time", "text", "cut"):
        parser.add_argument(f"--{name}", required=True)
    parser.add_argument("--at_least")
    parser.add_argument("--model", default="Trending")
    parser.add_argument("--output", type=Path, required=True)
    given = parser.parse_args()
    shop = Shop(read_orders(given), pd.Timestamp(given.cut).timestamp(), given)
    report_carts(shop)
    report_audiences(shop)


if __name__ == "__main__":
    main()
