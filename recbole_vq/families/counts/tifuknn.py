"""TIFU-KNN: H. Hu, X. He, J. Gao and Z.-L. Zhang, "Modeling Personalized Item Frequency Information for Next-basket
Recommendation", SIGIR 2020."""

import numpy as np
from pydantic import Field

from recbole_vq.families.counts.rule import Rule, best_seller, bought
from recbole_vq.families.counts.selling import selling_now
from recbole_vq.families.scorer import Reason
from recbole_vq.kernels.links import USER
from recbole_vq.kernels.profiles import add_products, add_vectors, basket_shares, weigh_users
from recbole_vq.schema.query import NOBODY, Query
from recbole_vq.schema.settings import Settings
from recbole_vq.store.log import EventLog, padded

ALIKE = Reason("bought by similar customers")


class TIFUKNNSettings(Settings):
    basket_groups: int = Field(ge=1, le=10_000)
    basket_decay: float = Field(gt=0, le=1)
    group_decay: float = Field(gt=0, le=1)
    nearest_users: int = Field(ge=1, le=1_000_000)
    own_share: float = Field(ge=0, le=1)
    events_per_item: int = Field(ge=1, le=2**31)


class Profiles:
    """Every user's vector: the mean over groups of baskets, in which older baskets and older groups weigh less."""

    def __init__(self, log: EventLog, groups: int, basket_decay: float, group_decay: float) -> None:
        self._log, self._decays = log, (groups, float(basket_decay), float(group_decay))
        self._counted = 0
        self._shares, self._squares = np.zeros((2, 0), dtype=np.float32)

    def shares(self, ages: np.ndarray) -> np.ndarray:
        """Each event's part of a history's vector, from its `basket_ages`."""
        return basket_shares(ages, *self._decays)

    def products(self, items: np.ndarray, values: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
        """[users] each: the product with the vector (`items`, `values`), and the user's own squared length."""
        log = self._current()
        products = np.zeros(len(self._squares), dtype=np.float32)
        add_products(log.nodes, self._shares, *log.newest_events(items, limit), values, products)
        return products, self._squares

    def overlapping(self, items: np.ndarray, values: np.ndarray, limit: int) -> tuple[np.ndarray, ...]:
        """The users who share an item with the vector, and their `products`."""
        products, squares = self.products(items, values, limit)
        users = np.flatnonzero(products > 0)
        return users, products[users], squares[users]

    def mixed(self, users: np.ndarray, factors: np.ndarray, limit: int) -> np.ndarray:
        """[items]: the sum of the vectors of `users` times `factors`."""
        log = self._current()
        sums = np.zeros(len(log.item_counts), dtype=np.float32)
        add_vectors(log.nodes, log.last_of_user, self._shares, users, factors, limit, sums)
        return sums

    def _current(self) -> EventLog:
        """Only the users with new events are weighed again."""
        log = self._log
        self._squares = padded(self._squares, len(log.last_of_user), 0)
        if self._counted < len(log):
            self._shares = padded(self._shares, log.capacity, 0)
            new = log.nodes[self._counted :, USER]
            users = np.unique(new) if self._counted else np.arange(len(log.last_of_user), dtype=new.dtype)
            arrays = log.nodes, log.baskets, log.weights, log.last_of_user
            sums = np.zeros(len(log.item_counts), dtype=np.float32)
            weigh_users(arrays, users, self._decays, self._shares, self._squares, sums)
            self._counted = len(log)
        return log


def profiles_of(log: EventLog, settings: TIFUKNNSettings) -> Profiles:
    return log.view(Profiles, settings.basket_groups, settings.basket_decay, settings.group_decay)


class TIFUKNN(Rule):
    """α × the user's vector + (1 − α) × the mean of the nearest users' vectors, by Euclidean distance."""

    settings_class = TIFUKNNSettings

    def row(self, query: Query) -> np.ndarray:
        history, settings = query.history, self.settings
        if not len(history):
            return selling_now(self.log)
        profiles = profiles_of(self.log, settings)
        shares = profiles.shares(history.basket_ages())
        products, squares = profiles.products(history.items, shares, settings.events_per_item)
        distances = np.where(squares > 0, squares - 2 * products, np.inf)
        if NOBODY < query.user < len(distances):
            distances[query.user] = np.inf
        nearest = smallest(distances, settings.nearest_users)
        factors = np.full(len(nearest), (1 - settings.own_share) / max(len(nearest), 1), dtype=np.float32)
        scores = profiles.mixed(nearest, factors, len(self.log))
        np.add.at(scores, history.items, np.float32(settings.own_share) * shares)
        return scores

    def why(self, query: Query, items: np.ndarray) -> list[list[Reason]]:
        if not len(query.history):
            return [best_seller(self.log, item) for item in items]
        own = [int((query.history.items == item).sum()) for item in items]
        scored = self.row(query)[items] > 0
        return [[bought(times)] if times else [ALIKE] * int(any_) for times, any_ in zip(own, scored, strict=True)]


def smallest(values: np.ndarray, count: int) -> np.ndarray:
    """The places of the `count` smallest finite values, in no order. Among equals, the first places."""
    if count >= len(values):
        return np.flatnonzero(np.isfinite(values))
    edge = np.partition(values, count - 1)[count - 1]
    inside = np.flatnonzero(values < edge)
    return np.append(inside, np.flatnonzero(values == edge)[: count - len(inside)]) if np.isfinite(edge) else inside
