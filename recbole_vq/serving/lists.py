"""From queries to lists, under one call's options."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from recbole_vq.families.counts.rule import best_seller
from recbole_vq.families.counts.selling import selling_now
from recbole_vq.families.scorer import DenseScores, Reason, Scores
from recbole_vq.schema.events import Events
from recbole_vq.schema.query import NOBODY, Query
from recbole_vq.serving.arrivals import fitted
from recbole_vq.serving.rules import Rules
from recbole_vq.serving.served import Served

NO_ITEMS = np.zeros(0, dtype=np.int64)
_ROWS_PER_BATCH = 2**18
_LONGEST_NAME = 80


class Request(NamedTuple):
    """`fresh` are items on top of the user's stored history, and `denied` those that only this list must not hold."""

    user: int = NOBODY
    fresh: np.ndarray = NO_ITEMS
    denied: np.ndarray = NO_ITEMS


class Listed(NamedTuple):
    """Best first. `reasons` is empty unless they were asked for."""

    items: np.ndarray
    scores: np.ndarray
    reasons: Sequence[list[str]] = ()


_EMPTY = Listed(NO_ITEMS, np.zeros(0, dtype=np.float32))


@dataclass(frozen=True)
class Lists:
    """The caller holds the lock of `served`, and passes no more than `batch_size` at a time."""

    served: Served
    rules: Rules
    length: int
    exclude_seen: bool
    explain: bool

    @property
    def k(self) -> int:
        return min(self.length, len(self.served.state.items))

    @property
    def batch_size(self) -> int:
        # Caps are met by asking again with other items allowed, which holds for a whole batch.
        return 1 if self.rules.caps else min(self.served.scorer().batch_size, max(1, _ROWS_PER_BATCH // self.k))

    def next_items(self, requests: Sequence[Request]) -> list[Listed]:
        allowed, queries = self.rules.allowed(self.served), [*map(self._query, requests)]
        hidden = [self._hidden(query.history, request) for query, request in zip(queries, requests, strict=True)]
        rows = [row for row, query in enumerate(queries) if len(query.history) > len(query.history.disliked_items())]
        lists = [_EMPTY] * len(queries)
        if rows:
            own_hidden = [hidden[row] for row in rows]
            scores = self.served.scorer().shortlist([queries[row] for row in rows], allowed, own_hidden)
            for row, listed in zip(rows, self._best(scores, allowed, own_hidden), strict=True):
                lists[row] = listed
        return [self._filled(listed, allowed, items) for listed, items in zip(lists, hidden, strict=True)]

    def similar_items(self, items: np.ndarray) -> list[Listed]:
        return self._best(self.served.scorer().similar(items), self.rules.allowed(self.served), [*items[:, None]])

    def _query(self, request: Request) -> Query:
        state, count = self.served.state, len(request.fresh)
        history = state.log.events(NO_ITEMS) if request.user == NOBODY else state.log.history(request.user)
        if count:
            # One basket, at the log's latest moment.
            times = np.full(count, state.log.latest if len(state.log) else 0.0)
            fresh = fitted(state, Events(np.full(count, request.user), request.fresh, times))
            joined: dict = {
                name: np.concatenate([column, getattr(fresh, name)], dtype=column.dtype)
                for name, column in history.columns().items()
            }
            history = replace(history, **joined)
        return Query(history, request.user)

    def _hidden(self, history: Events, request: Request) -> np.ndarray:
        return np.concatenate([history.items if self.exclude_seen else history.disliked_items(), request.denied])

    def _best(self, scores: Scores, allowed: np.ndarray, hidden: list[np.ndarray]) -> list[Listed]:
        if self.rules.caps:
            found = [self._spread(scores, allowed, hidden[0], NO_ITEMS)]
        else:
            found = [_scored(*row) for row in zip(*scores.top(self.k, allowed, hidden), strict=True)]
        if not self.explain:
            return found
        return [
            listed._replace(reasons=self._worded(scores.reasons(row, listed.items) if len(listed.items) else []))
            for row, listed in enumerate(found)
        ]

    def _filled(self, listed: Listed, allowed: np.ndarray, hidden: np.ndarray) -> Listed:
        """Where the model has no history to go by, or too few items that it can score, what sells now follows."""
        if len(listed.items) == self.k:
            return listed
        state = self.served.state
        selling = DenseScores(selling_now(state.log)[None], state.tie_order)
        items, scores, _ = self._spread(selling, allowed, hidden, listed.items)
        if len(listed.items):
            scores = np.full_like(scores, listed.scores[-1])
        reasons = self._worded([best_seller(state.log, item) for item in items]) if self.explain else []
        return Listed(np.append(listed.items, items), np.append(listed.scores, scores), [*listed.reasons, *reasons])

    def _spread(self, scores: Scores, allowed: np.ndarray, hidden: np.ndarray, before: np.ndarray) -> Listed:
        """One query's best items to follow `before`, passing over each whose group already has its share."""
        caps = [(self.served.groups(name).numbers, most) for name, most in self.rules.caps.items()]
        counts = [Counter(groups[before].tolist()) for groups, _ in caps]
        items, values, depth = before.tolist(), [], self.k * (4 if caps else 1)
        while len(items) < self.k:
            for (groups, most), count in zip(caps, counts, strict=True):
                if full := [group for group, used in count.items() if used >= most and group >= 0]:
                    allowed = allowed & ~np.isin(groups, full)
            taken = np.array(items, dtype=np.int64)
            best = _scored(*(rows[0] for rows in scores.top(depth, allowed, [np.append(hidden, taken)])))
            for item, value in zip(best.items.tolist(), best.scores.tolist(), strict=True):
                own = [(int(groups[item]), most, count) for (groups, most), count in zip(caps, counts, strict=True)]
                if len(items) < self.k and all(group < 0 or count[group] < most for group, most, count in own):
                    items.append(item)
                    values.append(value)
                    for group, _, count in own:
                        count[group] += 1
            if len(best.items) < depth:
                break
        return Listed(np.array(items[len(before) :], dtype=np.int64), np.array(values, dtype=np.float32))

    def _worded(self, reasons: Sequence[Sequence[Reason]]) -> list[list[str]]:
        return [[phrase.replace("{}", self._name(item)) for phrase, item in each] for each in reasons]

    def _name(self, item: int | None) -> str:
        state = self.served.state
        name = "" if item is None else state.texts[item] or state.items.ids[item]
        return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1].rstrip() + "…"


def _scored(items: np.ndarray, scores: np.ndarray) -> Listed:
    if len(scores) and scores[-1] > -np.inf:
        return Listed(items, scores)
    kept = scores > -np.inf
    return Listed(items[kept], scores[kept])
