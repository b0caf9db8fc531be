"""Taking the best items of some scores, under caps on those that share a value of an attribute."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from recbole_vq.families.scorer import Scores
from recbole_vq.serving.served import Groups, Served

_DEPTH_UNDER_CAPS = 4
"""How many times a list's length to fetch at once, since caps pass over some."""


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


def best_after(
    before: np.ndarray,
    count: int,
    scores: Scores,
    allowed: np.ndarray,
    hidden: np.ndarray,
    served: Served,
    most_by_attribute: Mapping[str, int],
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` of one query's best items to follow those listed `before`, and their scores.

    An item whose group already has its share is passed over.
    """
    hidden = np.append(hidden, before)
    if not most_by_attribute:
        [best], [best_scores] = scores.top(count, allowed, [hidden])
        return scored(best, best_scores)
    caps = [_Cap(served.groups(name), most, before) for name, most in most_by_attribute.items()]
    items: list[int] = []
    values = []
    depth = count * _DEPTH_UNDER_CAPS
    while len(items) < count:
        for cap in caps:
            allowed = cap.without_full_groups(allowed)
        [best], [best_scores] = scores.top(depth, allowed, [np.append(hidden, np.array(items, dtype=np.int64))])
        best, best_scores = scored(best, best_scores)
        for item, value in zip(best.tolist(), best_scores.tolist(), strict=True):
            if len(items) < count and all(cap.has_room_for(item) for cap in caps):
                items.append(item)
                values.append(value)
                for cap in caps:
                    cap.count(item)
        if len(best) < depth:
            break
    return np.array(items, dtype=np.int64), np.array(values, dtype=np.float32)


def scored(items: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One row of `Scores.top`, without the places that no item took."""
    if len(scores) and scores[-1] > -np.inf:
        return items, scores
    kept = scores > -np.inf
    return items[kept], scores[kept]
