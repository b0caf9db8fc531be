"""Who did what, and when."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

COLUMNS = ("users", "items", "times", "baskets", "kinds", "weights")


@dataclass(frozen=True)
class Events:
    """Columns of one length. A column that the log does not have is None.

    `users` and `items` are numbers, and `times` float64 seconds. One user's events with equal int64 `baskets` happened
    together. `kinds` are places in `kind_names`. `weights` are float32, and a negative one is a dislike.
    """

    users: np.ndarray
    items: np.ndarray
    times: np.ndarray | None = None
    baskets: np.ndarray | None = None
    kinds: np.ndarray | None = None
    weights: np.ndarray | None = None
    kind_names: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.items)

    def columns(self) -> dict[str, np.ndarray]:
        return {name: column for name in COLUMNS if (column := getattr(self, name)) is not None}

    def take(self, rows: np.ndarray | slice) -> Self:
        chosen: dict = {name: column[rows] for name, column in self.columns().items()}
        return type(self)(**chosen, kind_names=self.kind_names)

    def followed_by(self, other: "Events") -> Self:
        """With the columns and types of these events."""
        columns: dict = {
            name: np.concatenate([column, getattr(other, name)], dtype=column.dtype)
            for name, column in self.columns().items()
        }
        return replace(self, **columns)

    def in_time(self) -> Self:
        """Oldest first, and else as they are. They must have times."""
        assert self.times is not None
        return self.take(np.argsort(self.times, kind="stable"))

    def liked(self) -> Self:
        """All but the dislikes."""
        return self if self.weights is None else self.take(self.weights >= 0)

    def without_withdrawn(self) -> Self:
        """For one user's events, oldest first: all but the likings that a dislike of their item follows."""
        if self.weights is None or not len(dislikes := np.flatnonzero(self.weights < 0)):
            return self
        last_dislikes = dict(zip(self.items[dislikes].tolist(), dislikes.tolist(), strict=True))
        is_followed = [row < last_dislikes.get(item, -1) for row, item in enumerate(self.items.tolist())]
        return self.take((self.weights < 0) | np.logical_not(is_followed))

    def basket_ages(self) -> np.ndarray:
        """For one user's events, oldest first: how many baskets followed each. Equal times stand in for baskets."""
        keys = self.times if self.baskets is None else self.baskets
        if keys is None:
            return np.arange(len(self) - 1, -1, -1)
        ages = np.zeros(len(self), dtype=np.int64)
        ages[:-1] = (keys[1:] != keys[:-1])[::-1].cumsum()[::-1]
        return ages

    def disliked_items(self) -> np.ndarray:
        return self.items[:0] if self.weights is None else self.items[self.weights < 0]
