"""An invented shop's log, of any size: users keep to a few of many topics, and item popularity has a long tail."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

WIDTH = 384
YEAR = 365 * 86_400
_ITEMS_PER_TOPIC, _ROWS_PER_PIECE = 500, 1_000_000


def write_log(path: Path, *, interactions: int, items: int) -> None:
    """A CSV file with the columns customer, product and time. Item i belongs to the topic i // 500."""
    random = np.random.default_rng(0)
    users = random.integers(interactions // 20, size=interactions)
    topics = (users + random.geometric(0.6, interactions)) % (items // _ITEMS_PER_TOPIC)
    products = topics * _ITEMS_PER_TOPIC + (_ITEMS_PER_TOPIC * random.random(interactions) ** 2).astype(int)
    times = 1_700_000_000 + np.arange(interactions)
    pd.DataFrame({"customer": users, "product": products, "time": times}).to_csv(path, index=False)


def write_long_log(path: Path, *, rows: int, items: int) -> None:
    """The same columns over a year, with a user for every 20 rows, written a piece at a time.

    Three events in ten go to one of the three items that follow the user's last, and the others to the user's topics.
    Topics and the items within them are skewed towards a few best-sellers.
    """
    random, topics = np.random.default_rng(0), items // _ITEMS_PER_TOPIC
    homes = (topics * random.random(rows // 20) ** 2).astype(np.int64)
    last = homes * _ITEMS_PER_TOPIC
    schema = pa.schema(dict.fromkeys(("customer", "product", "time"), pa.int64()))
    with pyarrow.csv.CSVWriter(path, schema) as writer:
        # A piece is short enough for most users to come in it once at most.
        for places in np.array_split(np.arange(rows), max(100, rows // _ROWS_PER_PIECE)):
            size = len(places)
            users = (len(homes) * random.random(size) ** 1.5).astype(np.int64)
            topic = (homes[users] + random.geometric(0.6, size) - 1) % topics
            products = topic * _ITEMS_PER_TOPIC + (_ITEMS_PER_TOPIC * random.random(size) ** 2).astype(np.int64)
            following = (last[users] * 7919 + random.integers(1, 4, size)) % items
            last[users] = products = np.where(random.random(size) < 0.3, following, products)
            writer.write(pa.table([users, products, 1_600_000_000 + places * YEAR // rows], schema=schema))


def write_vectors(path: Path, *, items: int) -> None:
    """A vector per item, as wide as MiniLM's: its topic's, plus noise."""
    random = np.random.default_rng(1)
    vectors = random.standard_normal((items // _ITEMS_PER_TOPIC, _ITEMS_PER_TOPIC, WIDTH), dtype=np.float32)
    vectors += random.standard_normal((len(vectors), 1, WIDTH), dtype=np.float32)
    np.save(path, vectors.reshape(items, WIDTH))
