"""What the log says about one history: the counts from which candidates and their features both come."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from recbole_vq.families.counts.clock import Clock
from recbole_vq.families.counts.ease import SparseEASE
from recbole_vq.families.counts.pctm import near
from recbole_vq.families.counts.selling import Sales
from recbole_vq.families.counts.tifuknn import TIFUKNNSettings, profiles_of
from recbole_vq.families.materials import Materials
from recbole_vq.kernels.links import ITEM
from recbole_vq.kernels.pairs import SHARED, TRANSITION
from recbole_vq.ranker.buyers import Buyers
from recbole_vq.ranker.plan import Plan
from recbole_vq.ranker.words import Words
from recbole_vq.schema.query import NOBODY, Query
from recbole_vq.search.leaders import EVERY_ITEM, leaders

SOURCES = 20
"""Pairs are counted from this many of a history's latest items,"""
_WALKED, _FEWEST_WALKED = 400 * 0.75 ** np.arange(SOURCES), 16
"""over this many of each one's newest events, shared among a list's targets, since what follows the very last item says
little about a whole basket,"""
_LAG_WEIGHTS = np.where(np.arange(20) < 10, np.arange(1, 21) ** -0.75, 0).astype(np.float32)
"""and as far as this is long."""
_NEIGHBOURS, _NEIGHBOUR_EVENTS, _NEIGHBOUR_STEPS = 100, 200, 12_000
_EASE_SOURCES, _HOP_SOURCES = 500, 10
HALF_LIVES = (1 / 256, 1 / 32, 1 / 4)
"""As shares of the log's span."""
FADINGS = np.array([0, 0.6, 0.95]) ** np.arange(50)[:, None]
"""[age, fading]: the latest item alone, the latest few, and the latest many."""


class Counters:
    """What all queries share."""

    def __init__(self, materials: Materials, plan: Plan) -> None:
        self.log, self.items, self.plan = materials.log, materials.items, plan
        self.ease = SparseEASE(replace(materials, settings=plan.rules))
        self.profiles = profiles_of(self.log, TIFUKNNSettings.of(plan.rules))
        self.walked = np.maximum(_FEWEST_WALKED, _WALKED / plan.targets).astype(np.int64)
        longest = plan.span * HALF_LIVES[-1]
        self.clock = self.log.view(Clock, longest)
        shares = HALF_LIVES if self.log.timed else HALF_LIVES[:1]
        self.sales = [self.log.view(Sales, plan.span * share, longest) for share in shares]
        stored = materials.arrays["ranker"]
        self.words = Words(self.items.texts, stored["words"], stored["rarities"]) if "words" in stored else None


class Evidence:
    """For a history that has more than dislikes. Each count is made when it is first needed."""

    def __init__(self, counters: Counters, query: Query) -> None:
        self.counters, self.log, self.user = counters, counters.log, query.user
        self.history = query.history.liked()
        self.events = self.history.items.astype(np.int64)
        self.own, self._places = np.unique(self.events, return_inverse=True)
        self.ages = self.history.basket_ages()
        self.time = query.time
        self.unseen = np.ones(len(self.log.item_counts), dtype=bool)
        self.unseen[self.own] = False

    @cached_property
    def sources(self) -> np.ndarray:
        return self.events[::-1][:SOURCES]

    @cached_property
    def logged(self) -> np.ndarray:
        """Sorted: the items of this user's events in the log, which may be more or fewer than the history's."""
        log = self.log
        events = log.numbers_of(self.user) if NOBODY < self.user < len(log.user_counts) else EVERY_ITEM
        return np.sort(log.nodes[events[log.weights[events] >= 0], ITEM])

    def of_others(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many events, and how many buyers, each of `items` has without this user."""
        own = self.logged.searchsorted(items, side="right") - self.logged.searchsorted(items)
        return self.log.item_counts[items] - own, self.log.view(Buyers).counts()[items] - (own > 0)

    @cached_property
    def times(self) -> tuple[np.ndarray, float] | None:
        """By the log's clock, the history's times and that of the request."""
        if not self.log.timed:
            return None
        clock, times = self.counters.clock, self.history.times
        now = self.log.latest if self.time is None else self.time
        times = np.full(len(self.events), now) if times is None else times
        return clock.read(times), clock.at(max(now, times[-1]))

    @cached_property
    def shares(self) -> np.ndarray:
        """Each event's part of TIFU-KNN's vector of the user."""
        return self.counters.profiles.shares(self.ages)

    @cached_property
    def own_shares(self) -> np.ndarray:
        return np.bincount(self._places, self.shares).astype(np.float32)

    @cached_property
    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Items, and counts [items, mix, channel]. The mixes are `FADINGS`, and one that discounts best-sellers."""
        shares = np.empty((len(self.sources), 4), dtype=np.float32)
        shares[:, :3] = FADINGS[: len(shares)]
        shares[:, 3] = 4 * 0.85 ** np.arange(len(shares)) / np.sqrt(1 + self.log.item_counts[self.sources])
        return self.walk(shares)

    def walk(self, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The user's own rows are passed over, since only some of a held-out history is in the log."""
        if self.history.weights is not None:
            strengths = np.log2(1 + self.history.weights[::-1][:SOURCES, None])
            shares = (shares * strengths).astype(np.float32)
        limits = self.counters.walked[: len(shares)]
        return near(self.log, self.sources, limits, shares, _LAG_WEIGHTS, skipped_user=self.user)

    @cached_property
    def pair_strengths(self) -> np.ndarray:
        counts = self.pairs[1][:, 1]
        return counts[:, TRANSITION] + np.float32(0.1) * counts[:, SHARED]

    @cached_property
    def ease(self) -> np.ndarray:
        """[items]: SparseEASE's score."""
        items = self.own[np.argsort(-self.own_shares)[:_EASE_SOURCES]] if len(self.own) > _EASE_SOURCES else self.own
        return self.counters.ease.spread(items, np.ones(len(items), dtype=np.float32))

    @cached_property
    def recent_ease(self) -> np.ndarray:
        return self.counters.ease.spread(self.events[-50:], (0.8 ** self.ages[-50:]).astype(np.float32))

    @cached_property
    def second_hop(self) -> np.ndarray:
        """[items]: SparseEASE's score for the items that the pairs most speak for."""
        met = self.pairs[0]
        strengths = self.pair_strengths / np.sqrt(1 + self.log.item_counts[met], dtype=np.float32)
        items = leaders(met, strengths, _HOP_SOURCES, self.unseen)
        return self.counters.ease.spread(items, np.ones(len(items), dtype=np.float32))

    @cached_property
    def neighbours(self) -> np.ndarray:
        """[items]: TIFU-KNN's mean of the nearest users, here by cosine, in which rare items count for more."""
        profiles, items, values = self.counters.profiles, self.own, self.own_shares
        values = values / np.sqrt(1 + self.log.item_counts[items], dtype=np.float32)
        limit = min(max(_NEIGHBOUR_STEPS // len(items), 10), 500)
        users, products, squares = profiles.overlapping(items, values, limit)
        lengths = np.sqrt(squares + np.float32(1e-12))
        cosines = products / lengths
        nearest = leaders(EVERY_ITEM, cosines, _NEIGHBOURS, users != self.user)
        factors = cosines[nearest] / lengths[nearest] / max(cosines[nearest].sum(), np.float32(1e-12))
        return profiles.mixed(users[nearest], factors, _NEIGHBOUR_EVENTS)

    @cached_property
    def sales(self) -> list[np.ndarray]:
        """[items] for each half-life."""
        return [sales.at(self.time) for sales in self.counters.sales]
