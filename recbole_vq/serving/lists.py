"""From queries to tables of recommendations, under one call's options."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from recbole_vq.search.index import Found, Shifts
from recbole_vq.search.ranks import top_k
from recbole_vq.serving.catalogue import Catalogue
from recbole_vq.serving.scorer import Histories, Queries, Scorer

_ROWS_PER_BATCH = 2**18


@dataclass(frozen=True)
class Lists:
    """Each method yields at least one table, and never a large one. `k` is at most the number of items."""

    catalogue: Catalogue
    scorer: Scorer
    k: int
    allowed: np.ndarray
    exclude_seen: bool

    def for_users(self, users: np.ndarray) -> Iterator[pd.DataFrame]:
        for batch in self._batches(len(users)):
            histories = [self.catalogue.history(user) for user in users[batch]]
            yield self._table(self._next_items(histories, users[batch]), self.catalogue.users.ids[users[batch]])

    def for_histories(self, names: list[str], histories: Histories) -> Iterator[pd.DataFrame]:
        for batch in self._batches(len(names)):
            found = self._next_items(histories[batch], np.full(len(names[batch]), -1))
            yield self._table(found, np.array(names[batch], dtype=object))

    def for_items(self, items: np.ndarray) -> Iterator[pd.DataFrame]:
        for batch in self._batches(len(items)):
            own = items[batch]
            found = self._search(self.scorer.for_items(own), [*own[:, None]]) if len(own) else self._nothing(0)
            yield self._table(found, np.full(len(own), "", dtype=object), self.catalogue.items.ids[own])

    def _batches(self, count: int) -> Iterator[slice]:
        size = min(self.scorer.batch_size, max(1, _ROWS_PER_BATCH // self.k))
        return (slice(start, start + size) for start in range(0, max(count, 1), size))

    def _next_items(self, histories: Histories, users: np.ndarray) -> Found:
        found = self._nothing(len(histories))
        empty = np.array([not len(history) for history in histories], dtype=bool)
        if empty.any():
            found.items[empty], found.scores[empty] = self._popular
        if filled := [history for history in histories if len(history)]:
            hidden = filled if self.exclude_seen else [history[:0] for history in filled]
            queries = self.scorer.for_histories(filled, users[~empty])
            found.items[~empty], found.scores[~empty] = self._search(queries, hidden)
        return found

    def _search(self, queries: Queries, hidden: Histories) -> Found:
        rows = np.repeat(np.arange(len(hidden)), [len(items) for items in hidden])
        shifts = Shifts.summed(
            len(hidden),
            np.concatenate([queries.rows, rows]),
            np.concatenate([queries.items, *hidden]),
            np.concatenate([queries.amounts, np.full(len(rows), -np.inf)]),
        )
        return self.scorer.index.search(queries.values, self.k, allowed=self.allowed, shifts=shifts)

    @cached_property
    def _popular(self) -> Found:
        scores = np.where(self.allowed, self.catalogue.popularity, -np.inf)
        items = top_k(scores, self.k, self.scorer.index.priority)
        return Found(items, scores[items])

    def _nothing(self, count: int) -> Found:
        return Found(np.zeros((count, self.k), dtype=np.int64), np.zeros((count, self.k), dtype=np.float32))

    def _table(self, found: Found, users: np.ndarray, sources: np.ndarray | None = None) -> pd.DataFrame:
        rows, places = np.nonzero(found.scores > -np.inf)
        items = found.items[rows, places]
        columns = {
            "user_id": users[rows],
            "rank": places + 1,
            "item_id": self.catalogue.items.ids[items],
            "score": found.scores[rows, places],
        }
        if self.catalogue.texts is not None:
            columns["text"] = self.catalogue.texts[items]
        if sources is not None:
            columns["similar_to"] = sources[rows]
        return pd.DataFrame(columns, copy=False)
