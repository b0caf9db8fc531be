"""What a scorer is built from, whether that comes from a model folder or from a run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from recbole_vq.corpus.items import Items
from recbole_vq.store.content import Arrays
from recbole_vq.store.log import EventLog


@dataclass(frozen=True)
class ScorerInputs:
    """`family` and `model` name the scorer. `tie_order` [items] settles equal scores, the lowest first.

    `log` may grow while the scorer lives. A change to `items` makes a new scorer, on the same log.
    """

    family: str
    model: str
    settings: Mapping[str, Any]
    arrays: Arrays
    items: Items
    tie_order: np.ndarray
    log: EventLog
