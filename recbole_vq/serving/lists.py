"""From queries to lists, under one call's rules."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from recbole_vq.corpus.events import Events
from recbole_vq.families.counts.selling import present, selling_now
from recbole_vq.families.counts.wording import best_seller
from recbole_vq.families.query import NOBODY, Query
from recbole_vq.families.scorer import DenseScores, Reason, Scores
from recbole_vq.serving.rules import Rules
from recbole_vq.serving.served import Groups, Served

NO_ITEMS = np.zeros(0, dtype=np.int64)
_ROWS_PER_BATCH = 2**18
_LONGEST_NAME = 80
_RETIRED = "an earlier choice"
"""What a reason calls an item of the history that is no longer offered."""
_DEPTH_UNDER_CAPS = 4
"""How many times a list's length to fetch at once, since caps pass over some."""


class Request(NamedTuple):
    """`fresh` are items on top of the user's stored history, and `denied` those that only this list must not hold."""

    user: int = NOBODY
    fresh: np.ndarray = NO_ITEMS
    denied: np.ndarray = NO_ITEMS


class RankedList(NamedTuple):
    """Best first. `reasons` is empty unless they were asked for."""

    items: np.ndarray
    scores: np.ndarray
    reasons: Sequence[list[str]] = ()


_EMPTY = RankedList(NO_ITEMS, np.zeros(0, dtype=np.float32))


class _Cap:
    """How many items of one list have each value of an attribute. An item counts for each of its values."""

    def __init__(self, groups: Groups, most: int, listed: np.ndarray) -> None:
        self._groups = groups
        self._most = most
        self._counts = Counter(value for item in listed for value in self._values(item))

    def has_room_for(self, item: int) -> bool:
        return all(self._counts[value] < self._most for value in self._values(item))

    def count(self, item: int) -> None:
        self._counts.update(self._values(item))

    def without_full_groups(self, allowed: np.ndarray) -> np.ndarray:
        full = [value for value, count in self._counts.items() if count >= self._most]
        if not full:
            return allowed
        return allowed & ~self._groups.among(group for value in full for group in self._groups.by_value[value])

    def _values(self, item: int) -> list[object]:
        return self._groups.values[self._groups.numbers[item]]


@dataclass(frozen=True)
class ListMaker:
    """The caller holds the lock of `served`, and passes no more than `batch_size` at a time."""

    served: Served
    rules: Rules

    @property
    def k(self) -> int:
        return min(self.rules.length, len(self.served.state.items))

    @property
    def batch_size(self) -> int:
        if self.rules.caps:
            # Caps are met by asking again with other items allowed, which holds for a whole batch.
            return 1
        return min(self.served.scorer().batch_size, max(1, _ROWS_PER_BATCH // self.k))

    def next_items(self, requests: Sequence[Request]) -> list[RankedList]:
        allowed = self.rules.allowed(self.served)
        queries = [self._query(request) for request in requests]
        hidden = [self._hidden(query.history, request) for query, request in zip(queries, requests, strict=True)]
        scorer = self.served.scorer()
        rows = [
            row for row, query in enumerate(queries) if scorer.lists_for_visitors or _has_liked_items(query.history)
        ]
        lists = [_EMPTY] * len(queries)
        if rows:
            own_hidden = [hidden[row] for row in rows]
            scores = scorer.shortlist([queries[row] for row in rows], allowed, own_hidden)
            for row, listed in zip(rows, self._best(scores, allowed, own_hidden), strict=True):
                lists[row] = listed
        return [self._filled(listed, allowed, items) for listed, items in zip(lists, hidden, strict=True)]

    def similar_items(self, items: np.ndarray) -> list[RankedList]:
        scores = self.served.scorer().similar(items)
        themselves = list(items[:, None])
        return self._best(scores, self.rules.allowed(self.served), themselves)

    def _query(self, request: Request) -> Query:
        state = self.served.state
        count = len(request.fresh)
        logged = state.log.events(NO_ITEMS) if request.user == NOBODY else state.log.history(request.user)
        history = logged.without_withdrawn()
        has_withdrawn = len(history) < len(logged)
        if count:
            # One basket, at the present moment, and no earlier than the user's own events.
            now = present(state.log)
            if history.times is not None:
                now = history.times.max(initial=now)
            times = np.full(count, now)
            fresh = state.with_own_columns(Events(np.full(count, request.user), request.fresh, times))
            joined: dict = {
                name: np.concatenate([column, getattr(fresh, name)], dtype=column.dtype)
                for name, column in history.columns().items()
            }
            history = replace(history, **joined)
        return Query(history, request.user, passed_in=count, has_withdrawn=has_withdrawn)

    def _hidden(self, history: Events, request: Request) -> np.ndarray:
        exclude_seen = self.rules.exclude_seen
        if exclude_seen is None:
            exclude_seen = not self.served.state.info["recommend_seen"]
        earlier = history.items if exclude_seen else history.disliked_items()
        return np.concatenate([earlier, request.denied])

    def _best(self, scores: Scores, allowed: np.ndarray, hidden: list[np.ndarray]) -> list[RankedList]:
        if self.rules.caps:
            found = [self._spread(scores, allowed, hidden[0], NO_ITEMS)]
        else:
            found = [_scored(*row) for row in zip(*scores.top(self.k, allowed, hidden), strict=True)]
        if not self.rules.explain:
            return found
        return [
            listed._replace(reasons=self._worded(scores.reasons(row, listed.items) if len(listed.items) else []))
            for row, listed in enumerate(found)
        ]

    def _filled(self, listed: RankedList, allowed: np.ndarray, hidden: np.ndarray) -> RankedList:
        """Where the model has no history to go by, or too few items that it can score, what sells now follows."""
        if len(listed.items) == self.k:
            return listed
        state = self.served.state
        selling = DenseScores(selling_now(state.log)[None], state.tie_order)
        items, scores, _ = self._spread(selling, allowed, hidden, listed.items)
        if len(listed.items):
            scores = np.full_like(scores, listed.scores[-1])
        reasons = self._worded([best_seller(state.log, item) for item in items]) if self.rules.explain else []
        return RankedList(np.append(listed.items, items), np.append(listed.scores, scores), [*listed.reasons, *reasons])

    def _spread(self, scores: Scores, allowed: np.ndarray, hidden: np.ndarray, before: np.ndarray) -> RankedList:
        """One query's best items to follow `before`, passing over each whose group already has its share."""
        caps = [_Cap(self.served.groups(name), most, before) for name, most in self.rules.caps.items()]
        items = before.tolist()
        values = []
        depth = self.k * _DEPTH_UNDER_CAPS if caps else self.k
        while len(items) < self.k:
            for cap in caps:
                allowed = cap.without_full_groups(allowed)
            taken = np.array(items, dtype=np.int64)
            top_items, top_scores = scores.top(depth, allowed, [np.append(hidden, taken)])
            best = _scored(top_items[0], top_scores[0])
            for item, value in zip(best.items.tolist(), best.scores.tolist(), strict=True):
                if len(items) < self.k and all(cap.has_room_for(item) for cap in caps):
                    items.append(item)
                    values.append(value)
                    for cap in caps:
                        cap.count(item)
            if len(best.items) < depth:
                break
        return RankedList(np.array(items[len(before) :], dtype=np.int64), np.array(values, dtype=np.float32))

    def _worded(self, reasons: Sequence[Sequence[Reason]]) -> list[list[str]]:
        return [[phrase.replace("{}", self._name(item)) for phrase, item in each] for each in reasons]

    def _name(self, item: int | None) -> str:
        if item is None:
            return ""
        state = self.served.state
        if not state.offered[item]:
            return _RETIRED
        name = state.texts[item] or state.items.ids[item]
        if len(name) <= _LONGEST_NAME:
            return name
        return name[: _LONGEST_NAME - 1].rstrip() + "…"


def _has_liked_items(history: Events) -> bool:
    return len(history) > len(history.disliked_items())


def _scored(items: np.ndarray, scores: np.ndarray) -> RankedList:
    if len(scores) and scores[-1] > -np.inf:
        return RankedList(items, scores)
    kept = scores > -np.inf
    return RankedList(items[kept], scores[kept])
