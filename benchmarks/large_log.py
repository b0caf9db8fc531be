"""CPU time and peak memory of `fit` on an invented log with an item for every 100 rows, and of serving its model.

python benchmarks/large_log.py --rows 1000000 10000000 100000000 --minutes 20
"""

import argparse
import json
import logging
import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import pandas as pd
import psutil
from synthetic import YEAR, write_long_log

import recbole_vq

COLUMNS: dict[str, Any] = {"user": "customer", "item": "product", "time": "time"}
LISTS, UPDATE_ROWS = 100, 10_000
Figures = dict[str, float]


def fit(folder: Path, settings: dict[str, Any]) -> Figures:
    from recbole_vq.jobs.pipeline.result import peak_memory_mb

    def with_costs(record: logging.LogRecord) -> bool:
        record.costs = f"{time.process_time():6.0f} CPU s {peak_memory_mb():6} MB"
        return True

    logging.basicConfig(format="%(asctime)s %(costs)s  %(message)s", datefmt="%X")
    logging.root.handlers[0].addFilter(with_costs)
    started = time.perf_counter()
    recbole_vq.fit(folder / "log.csv", **COLUMNS, output=folder / "run", **settings)
    result = json.loads((folder / "run" / "result.json").read_text(encoding="utf-8"))
    return {
        "fit, CPU s": time.process_time(),
        "fit, s": time.perf_counter() - started,
        "fit, peak MB": peak_memory_mb(),
        "folder, MB": sum(path.stat().st_size for path in (folder / "run" / "model").iterdir()) >> 20,
        "test users": result["protocol"]["test_users"],
        "NDCG@10": result["test"]["ndcg@10"],
        "NDCG@10 without the ranker": result["ranker"]["test_without"]["ndcg@10"],
    }


def serve(folder: Path) -> Figures:
    rows = pd.read_csv(folder / "log.csv", nrows=UPDATE_ROWS)
    users = rows["customer"].unique()[:LISTS].tolist()
    model = recbole_vq.load(folder / "run" / "model")
    figures = {"load, CPU s": time.process_time()}
    figures["first list, CPU s"] = cpu_seconds(model.recommend, users=users[0])
    figures["a list, CPU ms"] = 1000 * statistics.median(cpu_seconds(model.recommend, users=user) for user in users)
    figures[f"update of {UPDATE_ROWS:,} rows, CPU s"] = cpu_seconds(model.update, rows.assign(time=rows["time"] + YEAR))
    figures["the list after it, CPU s"] = cpu_seconds(model.recommend, users=users[0])
    memory = psutil.Process().memory_info()
    return figures | {"serving, MB": memory.rss >> 20, "of which mapped files": getattr(memory, "shared", 0) >> 20}


def cpu_seconds(function: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    started = time.process_time()
    function(*arguments, **options)
    return time.process_time() - started


def alone(function: Callable[..., Figures], *arguments: Any) -> Figures:
    """In a new process, whose time and memory are its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure(rows: int, settings: dict[str, Any]) -> Figures:
    with tempfile.TemporaryDirectory() as name:
        write_long_log(Path(name, "log.csv"), rows=rows, items=rows // 100)
        return alone(fit, Path(name), settings) | alone(serve, Path(name))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--minutes", type=float)
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--sample", type=int)
    options = {key: value for key, value in vars(parser.parse_args()).items() if value}
    sizes = options.pop("rows")
    print(pd.DataFrame({f"{rows:,} rows": measure(rows, options) for rows in sizes}).round(3).to_string())
