"""The lists that a stage of a split asks for, whether the log stands still meanwhile or is replayed."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import pairwise
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from recbole_vq.families.query import Query
from recbole_vq.plugin.data.dataset import InteractionDataset
from recbole_vq.plugin.data.split import Stage


class Asked(NamedTuple):
    """The lists of `rows`, with items numbered from 0. `offered` [items] is bool."""

    rows: slice
    queries: list[Query]
    targets: list[np.ndarray]
    hidden: list[np.ndarray]
    offered: np.ndarray


class HeldOutLists(ABC):
    """A row for each list. Users and items have RecBole's ids, from 1.

    Attributes:
        users: Whom each list is for.
        history_lengths: How many interactions that user had by then.
        positives: [rows, items] of bool: the targets.
        candidates: The same of the items that are ranked, or None for all.
    """

    config: Any
    stage: Stage
    users: np.ndarray
    history_lengths: np.ndarray
    positives: csr_matrix
    candidates: csr_matrix | None = None
    mode = "full"
    _dataset: InteractionDataset

    @property
    def part(self) -> InteractionDataset:
        """The data set that the lists come from."""
        return self._dataset

    @abstractmethod
    def fingerprint(self) -> str:
        """Equal for two only if their training interactions, rows, candidates and hidden items are."""

    @abstractmethod
    def asked(self, size: int, stage: str) -> Iterator[Asked]:
        """All rows in order, at most `size` at a time. `stage` names the progress bar."""

    @abstractmethod
    def repeated(self) -> np.ndarray:
        """For each target, in the order of `positives`: whether the history holds it."""

    def training_view(self) -> Any:
        """What RecBole's collector reads of a training loader, for the metrics of popularity."""
        train = self._dataset.part(Stage.TRAIN)
        return SimpleNamespace(dataset=train, _dataset=train)


def item_lists(matrix: csr_matrix) -> list[np.ndarray]:
    """Each row's items, numbered from 0."""
    items = matrix.indices.astype(np.int64) - 1
    return [items[start:stop] for start, stop in pairwise(matrix.indptr.tolist())]
