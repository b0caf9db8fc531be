"""What evaluation, the ranker and serving ask of a model. Items are numbered from 0."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recbole_vq.errors import SettingsError
from recbole_vq.families.query import Query
from recbole_vq.families.search.index import Found
from recbole_vq.families.search.ranks import top_allowed, top_rows


class Reason(NamedTuple):
    """A phrase, such as "often follows {}", and the item whose name fills its braces."""

    phrase: str
    item: int | None = None


class Scores(ABC):
    """The scores of one batch of queries. An item that the model cannot score has -inf."""

    @abstractmethod
    def dense(self) -> np.ndarray:
        """A new float32 [queries, items]."""

    @abstractmethod
    def of(self, row: int, items: np.ndarray) -> np.ndarray:
        """One query's float32 scores of `items`."""

    @abstractmethod
    def top(self, k: int, allowed: np.ndarray, hidden: Sequence[np.ndarray]) -> Found:
        """Each query's k best among `allowed` [items] of bool, less the items `hidden` from that query."""

    def leading(self, depth: int) -> np.ndarray:
        """`dense`, for a caller that reads only each query's `depth` best: the others may be -inf."""
        return self.dense()

    def only_placing(self, items: Sequence[np.ndarray]) -> "Scores":
        """For a caller that reads only where each query's `items` stand: the others may trade places."""
        return self

    def reasons(self, row: int, items: np.ndarray) -> list[list[Reason]]:
        """For each of `items`, what raised its score, the strongest first."""
        return [[] for _ in items]


class DenseScores(Scores):
    """For a model that scores every item at once. `priority` [items] settles ties, the lowest first."""

    def __init__(self, matrix: np.ndarray, priority: np.ndarray) -> None:
        self._matrix, self._priority = matrix, priority

    def dense(self) -> np.ndarray:
        return self._matrix.copy()

    def of(self, row: int, items: np.ndarray) -> np.ndarray:
        return self._matrix[row, items]

    def top(self, k: int, allowed: np.ndarray, hidden: Sequence[np.ndarray]) -> Found:
        return Found(*top_allowed(self._matrix, k, allowed, hidden, self._priority))


class SparseScores(Scores):
    """For a model that scores few items. Each of `rows` holds one query's distinct items and their float32 scores."""

    def __init__(self, rows: Sequence[tuple[np.ndarray, np.ndarray]], priority: np.ndarray) -> None:
        self._rows = rows
        self._priority = priority

    def dense(self) -> np.ndarray:
        return np.stack([self._dense_row(row) for row in range(len(self._rows))])

    def of(self, row: int, items: np.ndarray) -> np.ndarray:
        return self._dense_row(row)[items]

    def top(self, k: int, allowed: np.ndarray, hidden: Sequence[np.ndarray]) -> Found:
        shape = len(self._rows), min(k, len(allowed))
        found = Found(np.zeros(shape, dtype=np.int64), np.full(shape, -np.inf, dtype=np.float32))
        for row, (items, scores) in enumerate(self._rows):
            listable = allowed[items] & ~np.isin(items, hidden[row])
            kept = items[listable]
            [places], [best] = top_rows(scores[listable][None], k, self._priority[kept])
            found.items[row, : len(places)] = kept[places]
            found.scores[row, : len(places)] = best
        return found

    def _dense_row(self, row: int) -> np.ndarray:
        items, scores = self._rows[row]
        values = np.full(len(self._priority), -np.inf, dtype=np.float32)
        values[items] = scores
        return values


class Scorer(ABC):
    """A model, ready to score. It may read the log that it was built on, which is not changed during a call."""

    batch_size = 256
    """The most queries to pass in one call."""
    lists_for_visitors = False
    """Whether it makes a list of its own for a query with no history. Otherwise that gets what sells now."""
    for_carts: "Scorer | None" = None
    """One that was fitted to complete a query's `cart`. Without it, the rule of `counts/together.py` does."""

    @abstractmethod
    def score(self, queries: Sequence[Query]) -> Scores:
        """Score each query, whatever its history holds."""

    def shortlist(self, queries: Sequence[Query], allowed: np.ndarray, hidden: Sequence[np.ndarray]) -> Scores:
        """`score`, for a caller that will ask only about `allowed` items that are not `hidden`.

        A scorer of two stages needs these to choose its candidates. Evaluation and serving both call this.
        """
        return self.score(queries)

    def learned_vectors(self, items: np.ndarray) -> np.ndarray | None:
        """float32 [items, width] of length 1, if a network reads items as vectors. One it cannot read has zeros."""
        return None

    def similar(self, items: np.ndarray) -> Scores:
        """A query for each of `items`, whose scores are the similarities to it."""
        raise SettingsError("This model has no measure of how alike two items are. Pass the item as a history.")
