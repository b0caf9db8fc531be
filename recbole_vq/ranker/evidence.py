"""What the log says about one history: the counts from which candidates and their features both come."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from recbole_vq.families.counts.clock import Clock
from recbole_vq.families.counts.ease import SparseEASE
from recbole_vq.families.counts.reading import Reader
from recbole_vq.families.counts.selling import Sales
from recbole_vq.families.counts.tifuknn import TIFUKNNSettings, profiles_of
from recbole_vq.families.materials import Materials
from recbole_vq.kernels.features import sums_by_item
from recbole_vq.kernels.pairs import Steps, add_pair_counts, pair_strengths, walk_around
from recbole_vq.kernels.tallies import Tally, damped, leaders, values_of
from recbole_vq.ranker.plan import Plan
from recbole_vq.ranker.words import Words
from recbole_vq.schema.query import Query

SOURCES = 20
"""Pairs are counted from this many of a history's latest items,"""
_WALKED, _FEWEST_WALKED = 400 * 0.75 ** np.arange(SOURCES), 16
"""over this many of each one's newest events, shared among a list's targets, since what follows the very last item says
little about a whole basket,"""
_REACH = 20
"""and this far each way."""
_LAG_WEIGHTS = np.array([0, *np.arange(1, 11) ** -0.75, *np.zeros(_REACH - 10)], dtype=np.float32)
_NEIGHBOURS, _NEIGHBOUR_EVENTS, _NEIGHBOUR_STEPS = 100, 200, 12_000
_EASE_SOURCES, _HOP_SOURCES = 500, 10
HALF_LIVES = (1 / 256, 1 / 32, 1 / 4)
"""As shares of the log's span."""
FADINGS = np.array([[0], [0.6], [0.95]]) ** np.arange(50)
"""[fading, age]: the latest item alone, the latest few, and the latest many."""
_MIXES = np.array([*FADINGS[:, :SOURCES], 4 * 0.85 ** np.arange(SOURCES)], dtype=np.float32)
_ONES, _RECENT_SOURCES = np.ones(_EASE_SOURCES, dtype=np.float32), 50
_RECENT_SHARES = (0.8 ** np.arange(_RECENT_SOURCES)).astype(np.float32)


class Counters:
    """What all queries share."""

    def __init__(self, materials: Materials, plan: Plan) -> None:
        self.log, items, self.plan = materials.log, materials.items, plan
        self.reader = self.log.view(Reader)
        self.attributes = {name: items.attributes[name] for name in plan.attributes if name in items.attributes}
        self.ease = SparseEASE(replace(materials, settings=plan.rules))
        self.profiles = profiles_of(self.log, TIFUKNNSettings.of(plan.rules))
        self.walked = np.maximum(_FEWEST_WALKED, _WALKED / plan.targets).astype(np.int64)
        longest = plan.span * HALF_LIVES[-1]
        self.clock = self.log.view(Clock, longest)
        shares = HALF_LIVES if self.log.timed else HALF_LIVES[:1]
        self.sales = [self.log.view(Sales, plan.span * share, longest) for share in shares]
        stored = materials.arrays["ranker"]
        self.words = Words(items.texts, stored["words"], stored["rarities"]) if "words" in stored else None


class Evidence:
    """For a history that has more than dislikes. Each count is made when it is first needed."""

    def __init__(self, counters: Counters, query: Query) -> None:
        self.counters, self.log, self.user = counters, counters.log, query.user
        self.history = query.history.liked()
        self.events = self.history.items.astype(np.int64)
        self.latest = self.events[: -FADINGS.shape[1] - 1 : -1].copy()
        """The history's latest items, newest first."""
        self.sources = self.latest[:SOURCES]
        self.ages = self.history.basket_ages()
        self.time, self.scratch = query.time, counters.reader.scratch()
        self.shares = counters.profiles.shares(self.ages)
        """Each event's part of TIFU-KNN's vector of the user."""
        self.own, self.own_shares = sums_by_item(self.events, self.shares, np.sort(self.events), self.scratch.slots)
        self.unseen = np.ones(len(self.log.item_counts), dtype=bool)
        self.unseen[self.own] = False

    def values_of(self, tally: Tally, items: np.ndarray) -> np.ndarray:
        """`items` are distinct."""
        return values_of(*tally, items, self.scratch.slots)

    def count_pairs(self, shares: np.ndarray, items: np.ndarray, out: np.ndarray) -> None:
        """Add the distinct `items`' counts to `out` [mixes, channel, items], by `shares` [mixes, sources]."""
        add_pair_counts(self._steps, self._weighted(shares), _LAG_WEIGHTS, items, self.scratch.slots, out)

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
    def mixes(self) -> np.ndarray:
        """[mix, sources]: `FADINGS`, and a fourth that discounts best-sellers."""
        mixes = _MIXES[:, : len(self.sources)].copy()
        mixes[3] = damped(self.sources, mixes[3], self.log.item_counts)
        return mixes

    @cached_property
    def pair_strengths(self) -> Tally:
        _, *sums = self.scratch
        return pair_strengths(self._steps, self._weighted(self.mixes[1]), _LAG_WEIGHTS, *sums)

    @cached_property
    def ease(self) -> Tally:
        """SparseEASE's score."""
        items = self.own[np.argsort(-self.own_shares)[:_EASE_SOURCES]] if len(self.own) > _EASE_SOURCES else self.own
        return self.counters.ease.spread(items, _ONES)

    @cached_property
    def recent_ease(self) -> Tally:
        recent = slice(-_RECENT_SOURCES, None)
        return self.counters.ease.spread(self.events[recent], _RECENT_SHARES[self.ages[recent]])

    @cached_property
    def second_hop(self) -> Tally:
        """SparseEASE's score for the items that the pairs most speak for."""
        met, strengths = self.pair_strengths
        items = leaders(met, damped(met, strengths, self.log.item_counts), _HOP_SOURCES, self.unseen)
        return self.counters.ease.spread(items, _ONES)

    @cached_property
    def neighbours(self) -> Tally:
        """TIFU-KNN's mean of the nearest users, here by cosine, in which rare items count for more."""
        profiles, values = self.counters.profiles, damped(self.own, self.own_shares, self.log.item_counts)
        products = profiles.products(self.own, values, min(max(_NEIGHBOUR_STEPS // len(self.own), 10), 500))
        return profiles.mixed(*profiles.nearest(products, _NEIGHBOURS, self.user), _NEIGHBOUR_EVENTS)

    @cached_property
    def sales(self) -> tuple[np.ndarray, ...]:
        """[items] for each half-life."""
        return tuple([sales.at(self.time) for sales in self.counters.sales])

    @cached_property
    def _steps(self) -> Steps:
        """The user's own rows are passed over, since only some of a held-out history is in the log."""
        log, limits = self.log, self.counters.walked
        arrays = log.nodes, log.baskets, log.weights, log.user_counts, log.item_counts
        newest = self.counters.reader.newest(self.sources, int(limits[0]))
        return walk_around(arrays, newest, self.sources, limits, _REACH, int(self.user))

    def _weighted(self, shares: np.ndarray) -> np.ndarray:
        weights = self.history.weights
        return shares if weights is None else (shares * np.log2(1 + weights[::-1][:SOURCES])).astype(np.float32)
