"""What the scorers of trained models share: items that have no code, and queries with nothing to read."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from recbole_vq.families.counts.selling import selling_now
from recbole_vq.families.counts.wording import selling
from recbole_vq.families.query import NOBODY, Query
from recbole_vq.families.scorer import DenseScores, Reason, Scorer, Scores
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.families.search.index import Found, Index, Shifts
from recbole_vq.store.log import padded

Histories = Sequence[np.ndarray]
"""int64 numbers of items that have a code, oldest first. None is empty."""

_SAMPLE = 256


def encoded_rows(part: Mapping[str, np.ndarray], rows: int) -> np.ndarray:
    """[rows] of bool: which rows of the "items" or "users" arrays hold a code."""
    return part["encoded"] if "encoded" in part else np.ones(rows, dtype=bool)


class LearnedScorer(Scorer):
    """A subclass sees only the first `rows` items, and only histories that it can read."""

    def __init__(self, inputs: ScorerInputs, rows: int) -> None:
        self.encoded = padded(encoded_rows(inputs.arrays["items"], rows), len(inputs.items), False)
        """[items] of bool: those that the model can read and score."""
        self._rows, self._complete = rows, bool(self.encoded.all())
        self._log, self._tie_order = inputs.log, inputs.tie_order

    def score(self, queries: Sequence[Query]) -> Scores:
        histories = [self.readable(query) for query in queries]
        read = [row for row, history in enumerate(histories) if len(history)]
        scores = None
        if read:
            asked = [queries[row] for row in read]
            users = np.array([NOBODY if query.has_withdrawn else query.user for query in asked], dtype=np.int64)
            scores = self._widened(self._score([histories[row] for row in read], users))
        if scores is not None and len(read) == len(queries):
            return scores
        sales = selling_now(self._log)[: len(self.encoded)]
        return _WithFallback(scores, read, len(queries), _Fallback(sales, self._tie_order, selling(self._log)))

    def similar(self, items: np.ndarray) -> Scores:
        read = np.flatnonzero(self.encoded[items])
        scores = self._widened(self._similar(items[read].astype(np.int64))) if len(read) else None
        if scores is not None and len(read) == len(items):
            return scores
        nothing = DenseScores(np.full((1, len(self.encoded)), -np.inf, dtype=np.float32), self._tie_order)
        return _WithFallback(scores, read.tolist(), len(items), nothing)

    def readable(self, query: Query) -> np.ndarray:
        """The liked items of the history that have a code."""
        items = query.history.liked().items.astype(np.int64)
        return items if self._complete else items[self.encoded[items]]

    @cached_property
    def sample(self) -> np.ndarray:
        """Items from all over the catalogue, to tell what an ordinary score or likeness is."""
        items = np.flatnonzero(self.encoded)
        return items[:: -(-len(items) // _SAMPLE)]

    @abstractmethod
    def item_vectors(self, items: np.ndarray) -> np.ndarray:
        """float32 [items, width], whose products with `user_vectors` rank items outside a history as the model does."""

    @abstractmethod
    def user_vectors(self, histories: Histories, users: np.ndarray) -> np.ndarray:
        """float32 [users, width]."""

    def item_codes(self, items: np.ndarray) -> np.ndarray | None:
        """uint8 [items, bytes], if items have codes."""
        return None

    def user_codes(self, histories: Histories, users: np.ndarray) -> np.ndarray | None:
        """uint8 [users, bytes], if users have codes and a score falls with the Hamming distance."""
        return None

    @abstractmethod
    def _score(self, histories: Histories, users: np.ndarray) -> Scores:
        """`users` holds each history's user number, which may be `NOBODY` or one that training never saw."""

    @abstractmethod
    def _similar(self, items: np.ndarray) -> Scores:
        """`similar`, for items that have a code."""

    def _widened(self, scores: Scores) -> Scores:
        return scores if self._complete else _Widened(scores, self.encoded, self._rows)


class IndexScores(Scores):
    """`queries` are in the index's own form."""

    def __init__(self, index: Index, queries: Any, shifts: Shifts) -> None:
        self._index, self._queries, self._shifts = index, queries, shifts

    def dense(self) -> np.ndarray:
        return self._shifts.add_to(self._index.scores(self._queries))

    def of(self, row: int, items: np.ndarray) -> np.ndarray:
        items = np.ascontiguousarray(items, dtype=np.int64)
        return self._index.scores_of(self._queries, row, items) + self._shifts.of(row, items)

    def top(self, k: int, allowed: np.ndarray, hidden: Sequence[np.ndarray]) -> Found:
        return self._index.search(self._queries, k, allowed=allowed, shifts=self._shifts, hidden=hidden)


class _Widened(Scores):
    """Scores of the first `rows` items, as scores of all, with -inf for those that are not `encoded`."""

    def __init__(self, scores: Scores, encoded: np.ndarray, rows: int) -> None:
        self._scores, self._encoded, self._rows = scores, encoded, rows

    def dense(self) -> np.ndarray:
        added = ((0, 0), (0, len(self._encoded) - self._rows))
        return np.where(self._encoded, np.pad(self._scores.dense(), added), np.float32(-np.inf))

    def of(self, row: int, items: np.ndarray) -> np.ndarray:
        known = self._encoded[items]
        scores = np.full(len(items), -np.inf, dtype=np.float32)
        scores[known] = self._scores.of(row, items[known])
        return scores

    def top(self, k: int, allowed: np.ndarray, hidden: Sequence[np.ndarray]) -> Found:
        stored = [items[items < self._rows] for items in hidden]
        items, scores = self._scores.top(k, (allowed & self._encoded)[: self._rows], stored)
        missing = min(k, len(self._encoded)) - items.shape[1]
        if not missing:
            return Found(items, scores)
        added = ((0, 0), (0, missing))
        return Found(np.pad(items, added), np.pad(scores, added, constant_values=-np.inf))

    def reasons(self, row: int, items: np.ndarray) -> list[list[Reason]]:
        known = self._encoded[items]
        found = iter(self._scores.reasons(row, items[known]))
        return [next(found) if is_known else [] for is_known in known]


class _Fallback(DenseScores):
    """One row of sales. `reason` is given for items that sell above the mean."""

    def __init__(self, sales: np.ndarray, priority: np.ndarray, reason: Reason) -> None:
        super().__init__(sales[None], priority)
        self._sales = sales
        self._reason = reason

    def reasons(self, row: int, items: np.ndarray) -> list[list[Reason]]:
        return [[self._reason] if above else [] for above in self._sales[items] > self._sales.mean()]


class _WithFallback(Scores):
    """Of `count` queries, those `read` have the rows of `scores`, and every other the one row of `fallback`."""

    def __init__(self, scores: Scores | None, read: list[int], count: int, fallback: Scores) -> None:
        self._scores, self._read, self._fallback = scores, read, fallback
        self._sources: list[tuple[Scores, int]] = [(fallback, 0)] * count
        if scores is not None:
            for place, row in enumerate(read):
                self._sources[row] = (scores, place)

    def dense(self) -> np.ndarray:
        matrix = np.repeat(self._fallback.dense(), len(self._sources), axis=0)
        if self._scores is not None:
            matrix[self._read] = self._scores.dense()
        return matrix

    def of(self, row: int, items: np.ndarray) -> np.ndarray:
        scores, place = self._sources[row]
        return scores.of(place, items)

    def top(self, k: int, allowed: np.ndarray, hidden: Sequence[np.ndarray]) -> Found:
        shape = (len(self._sources), min(k, len(allowed)))
        found = Found(np.empty(shape, dtype=np.int64), np.empty(shape, dtype=np.float32))
        if self._scores is not None:
            own = self._scores.top(k, allowed, [hidden[row] for row in self._read])
            found.items[self._read], found.scores[self._read] = own
        for row, (scores, _) in enumerate(self._sources):
            if scores is self._fallback:
                found.items[[row]], found.scores[[row]] = scores.top(k, allowed, [hidden[row]])
        return found

    def reasons(self, row: int, items: np.ndarray) -> list[list[Reason]]:
        scores, place = self._sources[row]
        return scores.reasons(place, items)
