"""How long a change to a loaded model takes, beside writing the whole folder again.

    python benchmarks/changes.py runs/shop/model --events=one-day.csv
    python benchmarks/changes.py runs/shop/model --items=1000000

It works on a copy. `--items` first grows the catalogue to that size, with repeats of the real items' codes. A time
includes the next list, so that work which a change puts off is counted.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

import recbole_vq
from recbole_vq.corpus.items import Items
from recbole_vq.families.search.ranks import tie_order
from recbole_vq.serving.service import Service
from recbole_vq.store.content import ModelFolder, Version
from recbole_vq.store.folder import read_folder, write_folder


def grown(content: ModelFolder, size: int) -> ModelFolder:
    old = content.items
    rows, extra = np.arange(size) % len(content.arrays["items"]["training_counts"]), size - len(old)
    attributes = {name: values[rows] for name, values in old.attributes.items()}
    ids = [*old.ids, *(f"extra-{number}" for number in range(extra))]
    items = Items(ids, old.texts + [""] * extra, old.text_fields, attributes)
    arrays = {**content.arrays, "items": {name: array[rows] for name, array in content.arrays["items"].items()}}
    corpus = replace(content.corpus, items=items, retired=np.zeros(size, dtype=bool))
    return ModelFolder(corpus, Version.of(corpus, content.info, arrays, tie_order(size, 0)))


def timed(call: Callable[[int], object], repeats: int) -> tuple[float, float]:
    """The median milliseconds, on the clock and of the processor."""
    times = []
    for number in range(repeats):
        started = time.perf_counter(), time.process_time()
        call(number)
        times.append((time.perf_counter() - started[0], time.process_time() - started[1]))
    wall, processor = (1000 * statistics.median(column) for column in zip(*times, strict=True))
    return wall, processor


def measure(content: ModelFolder, folder: Path, events: Path | None) -> None:
    peer, peer_processor = timed(lambda _: write_folder(folder, content), 3)
    model, service = recbole_vq.load(folder), Service(folder)
    items, users = content.items.ids, content.user_ids
    print(f"{content.info['model']}: {len(items):,} items, {len(content.events):,} events\n")
    print("| Change | ms | CPU ms | Of writing the folder |\n|---|---:|---:|---:|")
    print(f"| Writing the folder | {peer:,.1f} | {peer_processor:,.1f} | 1 |")

    def report(name: str, change: Callable[[int], object], repeats: int, *, by_server: bool = False) -> None:
        def next_list() -> object:
            return service.answer(user=users[-1]) if by_server else model.recommend(users=users[-1])

        (service if by_server else model).refresh()
        next_list()
        wall, processor = timed(lambda number: (change(number), next_list()), repeats)
        print(f"| {name} | {wall:,.1f} | {processor:,.1f} | {wall / peer:.3f} |", flush=True)

    report("None: a list alone", lambda _: None, 21)
    report("Retiring an item", lambda number: model.remove_items(items[number]), 21)
    report("Looking for news", lambda _: service.refresh(), 21, by_server=True)
    event = {"user_id": users[0], "item_id": items[-1]}
    if content.events.times is not None:
        event["time"] = content.events.times.max()
    if content.info["text_encoder"]:
        model.add_items({"first": "The encoder loads once"})
        report("Adding an item by its text", lambda n: model.add_items({f"new-{n}": f"mug {time.time()}"}), 11)
    if events:
        report(f"`update` with {events.name}", lambda _: model.update(events), 1)
        report("The same again", lambda _: model.update(events), 1)
    report("Recording an event", lambda _: service.record([event]), 101, by_server=True)
    report("Erasing a user", lambda number: model.remove_users(users[number]), 3)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="MODEL")
    parser.add_argument("--events", type=Path, help="a table of events that the folder does not have")
    parser.add_argument("--items", type=int, help="the size of the catalogue")
    given = parser.parse_args()
    stored = read_folder(given.folder)
    with tempfile.TemporaryDirectory() as scratch:
        measure(grown(stored, given.items) if given.items else stored, Path(scratch, "model"), given.events)
