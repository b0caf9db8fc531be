"""TIFU-KNN: H. Hu, X. He, J. Gao and Z.-L. Zhang, "Modeling Personalized Item Frequency Information for Next-basket
Recommendation", SIGIR 2020."""

import numpy as np
from pydantic import Field

from recbole_vq.families.counts.kernels.profiles import basket_shares, products_with, sum_of_vectors, weigh_users
from recbole_vq.families.counts.kernels.sparse_counts import SparseCounts
from recbole_vq.families.counts.people import popularity, users_since
from recbole_vq.families.counts.reading import Reader, dense
from recbole_vq.families.counts.rule import CountingSettings, Rule
from recbole_vq.families.counts.wording import alike, had_before
from recbole_vq.families.query import NOBODY, Query
from recbole_vq.families.scorer import Reason
from recbole_vq.store.log import EventLog, padded


class TIFUKNNSettings(CountingSettings):
    basket_groups: int = Field(ge=1, le=10_000)
    basket_decay: float = Field(gt=0, le=1)
    group_decay: float = Field(gt=0, le=1)
    nearest_users: int = Field(ge=1, le=1_000_000)
    own_share: float = Field(ge=0, le=1)
    events_per_item: int = Field(ge=1, le=2**31)


class Profiles:
    """Every user's vector: the mean over groups of baskets, in which older baskets and older groups weigh less."""

    def __init__(self, log: EventLog, groups: int, basket_decay: float, group_decay: float, by_people: bool) -> None:
        self._log = log
        self._by_people = by_people
        self.decays = groups, float(basket_decay), float(group_decay)
        self._reader = log.view(Reader)
        self._counted = 0
        self._shares, self._squares = np.zeros((2, 0), dtype=np.float32)

    def shares(self, ages: np.ndarray) -> np.ndarray:
        """Each event's part of a history's vector, from its `basket_ages`."""
        return basket_shares(ages, *self.decays)

    def weighed(self) -> tuple[np.ndarray, np.ndarray]:
        """Each logged event's part of its user's vector, and each user's squared length."""
        self._current()
        return self._shares, self._squares

    def products(self, items: np.ndarray, values: np.ndarray, limit: int) -> SparseCounts:
        """By user: the product with the vector (`items`, `values`), over each item's newest `limit` events."""
        counts = popularity(self._current(), by_people=self._by_people)
        newest = self._reader.newest(items, limit, by_people=self._by_people)
        return products_with(newest, counts, self._shares, items, values, limit, self._reader.scratch().sums)

    def mixed(self, users: np.ndarray, factors: np.ndarray, limit: int) -> SparseCounts:
        """By item: the vectors of `users` times `factors`, over each user's newest `limit` events."""
        log = self._current()
        sums = self._reader.scratch().sums
        return sum_of_vectors(log.nodes, log.last_of_user, self._shares, users, factors, limit, sums)

    def _current(self) -> EventLog:
        """Only the users with new events are weighed again."""
        log = self._log
        self._squares = padded(self._squares, len(log.last_of_user), 0)
        if self._counted < len(log):
            self._shares = padded(self._shares, log.capacity, 0)
            users = users_since(log, self._counted)
            slots, sums, _ = self._reader.scratch()
            arrays = log.nodes, log.baskets, log.weights, log.last_of_user
            weigh_users(arrays, users, self.decays, self._by_people, self._shares, self._squares, slots, sums)
            self._counted = len(log)
        return log


def profiles_of(log: EventLog, settings: TIFUKNNSettings) -> Profiles:
    return log.view(
        Profiles, settings.basket_groups, settings.basket_decay, settings.group_decay, settings.count_people
    )


class TIFUKNN(Rule):
    """α × the user's vector + (1 − α) × the mean of the nearest users' vectors, by Euclidean distance."""

    settings_class = TIFUKNNSettings

    def row(self, query: Query) -> np.ndarray:
        history = query.history
        settings = self.settings
        profiles = profiles_of(self.log, settings)
        shares = profiles.shares(history.basket_ages())
        items, places = np.unique(history.items.astype(np.int64), return_inverse=True)
        values = np.bincount(places, shares).astype(np.float32)
        squares = profiles.weighed()[1]
        products = dense(profiles.products(items, values, settings.events_per_item), len(squares))
        distances = np.where(squares > 0, squares - 2 * products, np.inf)
        if NOBODY < query.user < len(distances):
            distances[query.user] = np.inf
        nearest = smallest(distances, settings.nearest_users)
        factors = np.full(len(nearest), (1 - settings.own_share) / max(len(nearest), 1), dtype=np.float32)
        scores = dense(profiles.mixed(nearest, factors, len(self.log)), len(self.log.item_counts))
        scores[items] += np.float32(settings.own_share) * values
        return scores

    def why(self, query: Query, items: np.ndarray) -> list[list[Reason]]:
        from_others = [[alike(self.log)] if score > 0 else [] for score in self.row(query)[items]]
        return [[own] if own else others for own, others in zip(had_before(query, items), from_others, strict=True)]


def smallest(values: np.ndarray, count: int) -> np.ndarray:
    """The places of the `count` smallest finite values, in no order. Among equals, the first places."""
    if count >= len(values):
        return np.flatnonzero(np.isfinite(values))
    edge = np.partition(values, count - 1)[count - 1]
    inside = np.flatnonzero(values < edge)
    return np.append(inside, np.flatnonzero(values == edge)[: count - len(inside)]) if np.isfinite(edge) else inside
