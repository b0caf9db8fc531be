"""The kept model folders of the ring data set: 40 items i0 to i39, 60 users, and vectors of width 16."""

import shutil
from pathlib import Path

import numpy as np

from recbole_vq.store.folder import FORMAT_VERSION

KEPT = Path(__file__).parent
ITEMS = [f"i{number}" for number in range(40)]


def copy_of(model, to="model"):
    return Path(shutil.copytree(KEPT / f"format_{FORMAT_VERSION}" / model, to))


def vectors(count, seed=0):
    return np.random.default_rng(seed).standard_normal((count, 16)).astype(np.float32)


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}
