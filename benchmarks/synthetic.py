"""An invented shop's log, of any size: users keep to a few of many topics, and item popularity has a long tail."""

from pathlib import Path

import numpy as np
import pandas as pd

WIDTH = 384
_ITEMS_PER_TOPIC = 500


def write_log(path: Path, *, interactions: int, items: int) -> None:
    """A CSV file with the columns customer, product and time. Item i belongs to the topic i // 500."""
    random = np.random.default_rng(0)
    users = random.integers(interactions // 20, size=interactions)
    topics = (users + random.geometric(0.6, interactions)) % (items // _ITEMS_PER_TOPIC)
    products = topics * _ITEMS_PER_TOPIC + (_ITEMS_PER_TOPIC * random.random(interactions) ** 2).astype(int)
    times = 1_700_000_000 + np.arange(interactions)
    pd.DataFrame({"customer": users, "product": products, "time": times}).to_csv(path, index=False)


def write_vectors(path: Path, *, items: int) -> None:
    """A vector per item, as wide as MiniLM's: its topic's, plus noise."""
    random = np.random.default_rng(1)
    vectors = random.standard_normal((items // _ITEMS_PER_TOPIC, _ITEMS_PER_TOPIC, WIDTH), dtype=np.float32)
    vectors += random.standard_normal((len(vectors), 1, WIDTH), dtype=np.float32)
    np.save(path, vectors.reshape(items, WIDTH))
