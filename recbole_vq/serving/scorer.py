"""What serving asks of a model: queries for its index, from histories, known users or items."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from recbole_vq.search.index import Index

Histories = Sequence[np.ndarray]
"""Item numbers, oldest first. None is empty."""


class Queries(NamedTuple):
    """`values` is what the index searches by. `amounts` are added to the scores at (`rows`, `items`)."""

    values: Any
    rows: np.ndarray = np.zeros(0, dtype=np.int64)
    items: np.ndarray = np.zeros(0, dtype=np.int64)
    amounts: np.ndarray = np.zeros(0, dtype=np.float32)


class Scorer(ABC):
    """Never changes once built, so any number of threads can share one."""

    index: Index
    batch_size = 256
    """The most histories to pass in one call."""

    @abstractmethod
    def for_histories(self, histories: Histories, users: np.ndarray) -> Queries:
        """`users` holds each history's user number, or -1 for a user whom the model does not know."""

    @abstractmethod
    def for_items(self, items: np.ndarray) -> Queries:
        """Queries whose scores are the similarities to `items`."""

    @abstractmethod
    def item_vectors(self, items: np.ndarray) -> np.ndarray:
        """float32 [items, width], whose products with `user_vectors` rank items outside a history as the model does."""

    @abstractmethod
    def user_vectors(self, histories: Histories, users: np.ndarray) -> np.ndarray:
        """float32 [users, width]."""
