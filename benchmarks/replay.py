"""A shop's last weeks, day by day: a frozen model, one that gets each day's orders, and one retrained every week.

    python benchmarks/replay.py orders.csv --user=CustomerID --item=StockCode --time=InvoiceDate --text=Description \\
        --at_least=Quantity:1 --output=runs/replay --minutes=3

Each morning, every model lists ten items for each returning customer who orders that day. All are judged on the same
customers, against the items of that day's orders. A customer whom a model does not know gets its list for an empty
history. "Retrained and updated" also gets the days between its trainings. Finished trainings are not repeated.
"""

import argparse
import shutil
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import recbole_vq
from recbole_vq.corpus.readers.logs import read_log
from recbole_vq.serving.service import Service

K, DAY, WEEK = 10, 86_400, 7
ARMS = ("Frozen", "Updated daily", "Retrained weekly", "Retrained and updated")


def read_orders(given: argparse.Namespace) -> pd.DataFrame:
    """The rows that pass the filters, under plain names, each with its day."""
    options = {name: getattr(given, name) for name in ("user", "item", "time", "text", "at_least", "encoding")}
    log = read_log(given.events, options)
    orders = log.events.assign(day=(log.events["timestamp"] // DAY).astype(int))
    return orders.assign(text=orders["item_id"].map(log.texts()).fillna("")) if given.text else orders


def trained_before(day: int, orders: pd.DataFrame, given: argparse.Namespace) -> Path:
    output = given.output / f"before-{pd.Timestamp(day, unit='D'):%Y-%m-%d}"
    if not (output / "result.json").is_file():
        options: dict[str, Any] = {"user": "user_id", "item": "item_id", "time": "timestamp"}
        options |= {"text": "text"} if given.text else {}
        options |= {name: value for name in ("minutes", "model") if (value := getattr(given, name))}
        shutil.rmtree(output, ignore_errors=True)
        recbole_vq.fit(orders[orders["day"] < day], output=output, **options)
    return output / "model"


def copied(folder: Path, to: Path) -> Path:
    shutil.rmtree(to, ignore_errors=True)
    return shutil.copytree(folder, to)


def ndcg(service: Service, user: str, bought: set[str]) -> float:
    gains = 1 / np.log2(np.arange(K) + 2)
    hits = [row["item_id"] in bought for row in service.answer(user=user, k=K)]
    return float(gains[: len(hits)] @ hits / gains[: len(bought)].sum())


def replay(orders: pd.DataFrame, given: argparse.Namespace) -> tuple[pd.DataFrame, list[float]]:
    """A row of NDCGs per customer and day, and the seconds of each update."""
    first = int(orders["day"].max()) - given.days + 1
    rows, seconds, services, updated = [], [], {}, {}
    for day in range(first, first + given.days):
        if (day - first) % WEEK == 0:
            fresh = trained_before(day, orders, given)
            for arm in ARMS if day == first else ARMS[2:]:
                folder = copied(fresh, given.output / arm.lower().replace(" ", "-"))
                services[arm] = Service(folder)
                if arm in ARMS[1::2]:
                    updated[arm] = recbole_vq.load(folder)
        today = orders[orders["day"] == day]
        returning = today[today["user_id"].isin(orders.loc[orders["day"] < day, "user_id"])]
        for user, bought in returning.groupby("user_id")["item_id"].agg(set).items():
            scores = {arm: ndcg(service, str(user), bought) for arm, service in services.items()}
            rows.append({"week": 1 + (day - first) // WEEK, **scores})
        for arm, model in updated.items() if len(today) else ():
            started = time.perf_counter()
            model.update(today)
            seconds.append(time.perf_counter() - started)
            services[arm].refresh()
    return pd.DataFrame(rows), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("events", type=Path)
    for name in ("user", "item", "time"):
        parser.add_argument(f"--{name}", required=True)
    for name in ("text", "at_least", "encoding", "model"):
        parser.add_argument(f"--{name}")
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--minutes", type=float, help="of each training")
    parser.add_argument("--days", type=int, default=28)
    given = parser.parse_args()
    table, seconds = replay(read_orders(given), given)

    weeks, peer = table.groupby("week").mean(), table["Retrained weekly"]
    print(f"NDCG@{K} over {len(table):,} customers' days. The interval is of 95%, and takes them as independent.\n")
    print("| Model | All | Of weekly retraining |", *(f"Week {week} |" for week in weeks.index))
    print("|---|" + "---:|" * (2 + len(weeks)))
    for arm in ARMS:
        share, margin = table[arm].mean() / peer.mean(), 1.96 * (table[arm] - peer).sem() / peer.mean()
        print(f"| {arm} | {table[arm].mean():.4f} | {share:.1%} ± {margin:.1%} |", *map("{:.4f} |".format, weeks[arm]))
    print(f"\nA day's update took {np.median(seconds):.2f} s at the median, and {max(seconds):.2f} s at the most.")


if __name__ == "__main__":
    main()
