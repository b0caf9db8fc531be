"""Both mistakes of the gate on a real log: healthy retrainings that it stops, and ruined exports that it lets through.

    python benchmarks/gate.py online-retail.csv.gz --user=CustomerID --item=StockCode --time=InvoiceDate \\
        --at_least=Quantity:1 --model=BuyAgain

A folder is fitted on the log up to each of `--dates`, and a copy of it is trained again in each way. Every healthy case
runs at every date, and every ruined one at the last. Without `--time`, a user's rows must be oldest first, and a date
is a share of each user's baskets. Further `--key=value` settings go to the first `fit`, and stay for the later ones.
"""

import argparse
import json
import logging
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import recbole_vq
from recbole_vq.cli.arguments import comma_list, parse_settings
from recbole_vq.corpus.readers.logs import read_log
from recbole_vq.errors import DataError, GateError
from recbole_vq.serving.service import Service

READING = ("user", "item", "time", "basket", "text", "at_least")
LIVE_SHARE = 0.02
Change = Callable[[pd.DataFrame, float], pd.DataFrame]
"""From the true export and the date of the version in service, to the export that `fit` gets."""


@dataclass(frozen=True)
class Case:
    """The new export reaches `step` further into the log. With `has_live`, the folder has had events since its end."""

    change: Change = lambda rows, date: rows
    step: float = 0.05
    has_live: bool = True
    is_own: bool = False
    model: str | None = None
    needs_times: bool = False


def among(column: pd.Series, share: float) -> pd.Series:
    """Whether each row has one of a random `share` of the column's values."""
    return column.isin(column.drop_duplicates().sample(frac=share, random_state=0))


def shuffled(column: pd.Series) -> pd.Series:
    return pd.Series(np.random.default_rng(0).permutation(column), column.index)


def new_season(rows: pd.DataFrame, date: float) -> pd.DataFrame:
    is_replaced = (rows["place"] >= date) & among(rows["item"], 0.8)
    return rows.assign(item=rows["item"].mask(is_replaced, "new-" + rows["item"]))


def new_rows_shuffled(rows: pd.DataFrame, date: float) -> pd.DataFrame:
    is_new = rows["place"] >= date
    return rows.assign(item=rows["item"].mask(is_new, shuffled(rows["item"][is_new])))


HEALTHY = {
    "a night later": Case(step=0.005),
    "a twentieth later, no live events": Case(has_live=False),
    "fit MODEL": Case(is_own=True),
    "a sliding window": Case(lambda rows, date: rows[rows["place"] >= 0.1], step=0.1),
    "a window of half the length": Case(lambda rows, date: rows[rows["place"] >= date / 2], needs_times=True),
    "a new season": Case(new_season, step=0.1, has_live=False),
    "a weaker model": Case(model="MostPop"),
}
RUINED = {
    "the first half": Case(lambda rows, date: rows[rows["place"] < date / 2]),
    "the last twentieth": Case(lambda rows, date: rows[rows["place"] >= date]),
    "half of the rows": Case(lambda rows, date: rows.sample(frac=0.5, random_state=0).sort_index()),
    "half of the users": Case(lambda rows, date: rows[among(rows["user"], 0.5)]),
    "a third of the items": Case(lambda rows, date: rows[among(rows["item"], 1 / 3)]),
    "users spelt anew": Case(lambda rows, date: rows.assign(user="C" + rows["user"])),
    "items spelt anew": Case(lambda rows, date: rows.assign(item="SKU-" + rows["item"])),
    "items shuffled": Case(lambda rows, date: rows.assign(item=shuffled(rows["item"]))),
    "times shuffled": Case(lambda rows, date: rows.assign(time=shuffled(rows["time"])), needs_times=True),
    "columns swapped": Case(lambda rows, date: rows.assign(user=rows["item"], item=rows["user"])),
    "times all alike": Case(lambda rows, date: rows.assign(time=rows["time"].max()), needs_times=True),
    "only the new rows shuffled": Case(new_rows_shuffled),
}


class Shop:
    """A log under plain names. `place` is the share of it that comes before a row."""

    def __init__(self, path: Path, reading: dict[str, Any], most_events: int, settings: dict[str, Any]) -> None:
        log = read_log(path, reading)
        names = {"user_id": "user", "item_id": "item", "timestamp": "time", "basket_id": "basket"}
        rows = log.events.rename(columns=names).astype({"user": str, "item": str})
        rows = rows[among(rows["user"], min(1, most_events / len(rows)))]
        if "text" in reading:
            rows = rows.assign(text=rows["item"].map(log.texts()).fillna(""))
        self.is_timed = "time" in reading
        if self.is_timed:
            rows = rows.assign(place=rows["time"].rank(method="min", pct=True))
        else:
            begins = (~rows.duplicated(["user", "basket"])).groupby(rows["user"])
            place = (begins.cumsum() - 1) / begins.transform("sum")
            # Users' baskets are spread evenly over an invented year, which only the live events are told of.
            offsets = rows.groupby("user").ngroup() * 0.618 % 1 / begins.transform("sum")
            rows = rows.assign(place=place + offsets, time=1.5e9 + 3e7 * (place + offsets))
        self.rows = rows.sort_values("place", kind="stable", ignore_index=True)
        self._columns = {name: name for name in reading.keys() - {"at_least"}}
        self._settings = {"quiet": True, "yardsticks": False, **settings}

    def between(self, start: float, end: float) -> pd.DataFrame:
        return self.rows[self.rows["place"].between(start, end, inclusive="left")]

    def fit(self, rows: pd.DataFrame, output: Path, **more: Any) -> None:
        recbole_vq.fit(rows[[*self._columns]], output=output, **self._columns, **self._settings | more)

    def retrain(self, output: Path, date: float, case: Case) -> None:
        end = date + case.step
        if case.is_own or case.has_live:
            live = self.between(date, end) if case.is_own else self.between(end, end + LIVE_SHARE)
            events = live[["user", "item", "time"]].rename(columns={"user": "user_id", "item": "item_id"})
            Service(output / "model").record(events.to_dict("records"))
        if case.is_own:
            recbole_vq.fit(output / "model", quiet=True)
        else:
            more = {"model": case.model} if case.model else {}
            self.fit(case.change(self.between(0, end), date), output, overwrite=True, **more)


def outcome(shop: Shop, first: Path, date: float, case: Case) -> dict[str, Any]:
    with TemporaryDirectory() as scratch:
        output = shutil.copytree(first, Path(scratch, "run"))
        started = time.perf_counter()
        try:
            with suppress(GateError):
                shop.retrain(output, date, case)
        except DataError as error:
            return {"stopped": True, "why": f"Refused before training: {error}"}
        seconds = time.perf_counter() - started
        finding = json.loads((output / "result.json").read_bytes())["gate"]
    scores = [f"{each['events']} {each['old']:.4f} to {each['new']:.4f}" for each in finding["comparisons"]]
    return {
        "stopped": finding["kept_aside"],
        "scores": "; ".join(scores),
        "why": " ".join(finding["faults"]),
        "gate": finding["seconds"],
        "seconds": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("events", type=Path)
    for name in READING:
        parser.add_argument(f"--{name}", required=name in ("user", "item"))
    parser.add_argument("--dates", type=comma_list, default=["0.5", "0.7", "0.85"], help="as shares of the log")
    parser.add_argument("--cases", type=lambda text: text.split(";"), default=[*HEALTHY, *RUINED], help="NAME;NAME")
    parser.add_argument("--most_events", type=int, default=120_000, help="a larger log is cut to a sample of users")
    settings = parse_settings(parser, sys.argv[1:])
    logging.getLogger("recbole_vq").addHandler(logging.NullHandler())
    dates = [*map(float, settings.pop("dates"))]
    names = settings.pop("cases")
    reading = {name: settings.pop(name) for name in READING if name in settings}
    shop = Shop(settings.pop("events"), reading, settings.pop("most_events"), settings)

    print("| Date | Case | Stopped | NDCG@10 | Why |\n|---|---|---|---|---|")
    results = []
    for date in dates:
        cases = HEALTHY | RUINED if date == dates[-1] else HEALTHY
        with TemporaryDirectory() as scratch:
            shop.fit(shop.between(0, date), Path(scratch, "run"))
            for name, case in cases.items():
                if name in names and (shop.is_timed or not case.needs_times):
                    result = outcome(shop, Path(scratch, "run"), date, case)
                    results.append({"is_healthy": name in HEALTHY, **result})
                    cells = date, name, result["stopped"], result.get("scores", ""), result["why"]
                    print("|", " | ".join(map(str, cells)), "|", flush=True)

    table = pd.DataFrame(results)
    for label, part in (("healthy", table[table["is_healthy"]]), ("ruined", table[~table["is_healthy"]])):
        print(f"\nOf {len(part)} {label} retrainings, {part['stopped'].sum()} were stopped.", end="")
    print(f"\nAt the median the gate took {table['gate'].median():.2f} s of {table['seconds'].median():.2f} s.")


if __name__ == "__main__":
    main()
