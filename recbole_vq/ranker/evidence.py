"""What the log says about one history: the counts from which candidates and their features both come."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from recbole_vq.families.counts.clock import Clock
from recbole_vq.families.counts.ease import SparseEASE
from recbole_vq.families.counts.reading import Reader, read_only
from recbole_vq.families.counts.selling import Sales
from recbole_vq.families.counts.tifuknn import Profiles, TIFUKNNSettings, profiles_of
from recbole_vq.families.materials import Materials
from recbole_vq.kernels import evidence as kernels
from recbole_vq.kernels.evidence import LAG_WEIGHTS, SOURCES
from recbole_vq.kernels.pairs import add_pair_counts
from recbole_vq.kernels.tallies import EVERY_KEY, NOTHING, Tally, leaders
from recbole_vq.ranker.buyers import Buyers
from recbole_vq.ranker.demand import Demand, demand_counts
from recbole_vq.ranker.plan import Plan
from recbole_vq.ranker.words import Words
from recbole_vq.schema.query import Query
from recbole_vq.store.log import EventLog

_WALKED, _FEWEST_WALKED = 400 * 0.75 ** np.arange(SOURCES), 16
"""Pairs are counted over this many of each source's newest events, shared among a list's targets, since what follows
the very last item says little about a whole basket."""
HALF_LIVES = (1 / 256, 1 / 32, 1 / 4)
"""As shares of the log's span."""
_BEST_SELLERS = 1024
_NO_BASKETS, _EQUALLY_STRONG = np.zeros(0, dtype=np.int64), np.ones(SOURCES, dtype=np.float32)


class Selling:
    """What sells at one moment. Candidates need only the two shortest half-lives, so the rest waits for features.

    If many lists share the moment and the catalogue is large, its best-sellers are found once.
    """

    def __init__(self, sales: Sequence[Sales], time: float | None, slots: np.ndarray, *, is_shared: bool) -> None:
        self._time, self._slower = time, sales[2:]
        self._quick = quick = [each.at(time) for each in sales[:2]]
        self._all = self._best = (EVERY_KEY, quick[0]), (EVERY_KEY, quick[1]) if len(quick) > 1 else NOTHING
        if is_shared and len(quick[0]) > 8 * _BEST_SELLERS:
            short, long = (leaders(tally, _BEST_SELLERS, np.zeros(0, dtype=bool), slots) for tally in self._all)
            self._best = (short, self._all[0][1][short]), (long, self._all[1][1][long])

    @cached_property
    def sales(self) -> tuple[np.ndarray, ...]:
        """An array [items] for each half-life."""
        return *self._quick, *(each.at(self._time) for each in self._slower)

    @cached_property
    def total(self) -> float:
        return float(self._quick[-1].sum())

    def tallies(self, depth: int) -> tuple[Tally, Tally]:
        """By the two shortest half-lives, for a caller that reads no further than the `depth` best items."""
        return self._best if depth <= _BEST_SELLERS else self._all


class Reading:
    """The arrays that kernels read, for the log as it stands. Fetching them takes longer than some counts."""

    def __init__(self, log: EventLog, profiles: Profiles, sales: Sequence[Sales], demand: list[Sales]) -> None:
        reader, self.shape = log.view(Reader), _shape(log)
        self.postings, (self.slots, self.sums, self.other_sums) = reader.postings(), reader.scratch()
        self.weighed, self.item_counts = profiles.weighed(), log.item_counts
        self.for_pairs = log.nodes, log.baskets, log.weights, log.user_counts, log.item_counts, log.newest_of_item
        self.for_neighbours = log.nodes, log.item_counts, log.newest_of_item, log.last_of_user
        self.for_context = log.nodes, log.weights, log.item_counts, log.view(Buyers).counts(), log.last_of_user
        self._sales, self._demand, self._latest = sales, demand, log.latest if log.timed else -np.inf

    def selling(self, time: float | None) -> Selling:
        if time is None or time >= self._latest:
            return self._selling_now
        return Selling(self._sales, time, self.slots, is_shared=False)

    def demand(self, time: float | None) -> Demand:
        return self._demand_now if time is None or time >= self._latest else Demand(self._demand, time)

    @cached_property
    def _demand_now(self) -> Demand:
        return Demand(self._demand, None)

    @cached_property
    def _selling_now(self) -> Selling:
        return Selling(self._sales, None, self.slots, is_shared=True)


class Counters:
    """What all queries share. Their kernels borrow the log's scratch space, so threads must take turns."""

    def __init__(self, materials: Materials, plan: Plan) -> None:
        self.log, items, self.plan = materials.log, materials.items, plan
        self.attributes = {
            name: read_only(items.attributes[name]) for name in plan.attributes if name in items.attributes
        }
        self.ease = SparseEASE(replace(materials, settings=plan.rules)).weights
        self.profiles = profiles_of(self.log, TIFUKNNSettings.of(plan.rules))
        self.walked = np.maximum(_FEWEST_WALKED, _WALKED / plan.targets).astype(np.int64)
        longest = plan.span * HALF_LIVES[-1]
        self.clock = self.log.view(Clock, longest)
        shares = HALF_LIVES if self.log.timed else HALF_LIVES[:1]
        self.sales = [self.log.view(Sales, plan.span * share, longest) for share in shares]
        self.demand = [] if "demand" in plan.without else demand_counts(self.log, plan.span, HALF_LIVES, longest)
        stored = materials.arrays["ranker"]
        self.words = Words(items.texts, stored["words"], stored["rarities"]) if "words" in stored else None
        self._reading: Reading | None = None

    def reading(self) -> Reading:
        if self._reading is None or self._reading.shape != _shape(self.log):
            self._reading = Reading(self.log, self.profiles, self.sales, self.demand)
        return self._reading


class Evidence:
    """For a history that has more than dislikes. A count whose group is left out is `NOTHING`.

    `latest`, `ages`, `shares` and `profile` come from `read_history`, and `steps`, `mixes` and `pair_strengths`
    from `read_pairs`.
    """

    def __init__(self, counters: Counters, query: Query) -> None:
        self.counters, self.log, self.user, self.time = counters, counters.log, int(query.user), query.time
        self.history, self.reading = query.history.liked(), counters.reading()
        self.events, reading, without = self.history.items.astype(np.int64), self.reading, counters.plan.without
        scratch = reading.slots, reading.sums

        history = kernels.read_history(self.events, self._baskets(), counters.profiles.decays, reading.slots)
        self.latest, self.ages, self.shares, self.profile = history
        self.sources = self.latest[:SOURCES]
        walk = reading.for_pairs, reading.postings, counters.walked, (reading.sums, reading.other_sums)
        pairs = kernels.read_pairs(*walk, self.sources, self.strengths(), self.user)
        self.steps, self.mixes, self.pair_strengths = pairs
        self.ease = self.recent_ease = self.neighbours = NOTHING
        if "ease" not in without:
            scores = kernels.read_ease(counters.ease, *scratch, self.events, self.ages, self.profile)
            self.ease, self.recent_ease = scores
        if "neighbours" not in without:
            users = reading.for_neighbours, reading.postings, reading.weighed
            self.neighbours = kernels.read_neighbours(*users, *scratch, self.profile, self.user)
        self.selling = reading.selling(query.time)

    @cached_property
    def unseen(self) -> np.ndarray:
        """[items] of bool."""
        unseen = np.ones(len(self.log.item_counts), dtype=bool)
        unseen[self.events] = False
        return unseen

    def strengths(self) -> np.ndarray:
        """What each source counts for, by its weight."""
        weights = self.history.weights
        return _EQUALLY_STRONG if weights is None else np.log2(1 + weights[::-1][:SOURCES], dtype=np.float32)

    def count_pairs(self, shares: np.ndarray, items: np.ndarray, out: np.ndarray) -> None:
        """Add the distinct `items`' counts to `out` [mixes, channel, items], by `shares` [mixes, sources]."""
        add_pair_counts(self.steps, shares, LAG_WEIGHTS, items, self.reading.slots, out)

    @cached_property
    def times(self) -> tuple[np.ndarray, float]:
        """By the clock of a log that has one, the history's times and that of the request."""
        clock, times = self.counters.clock, self.history.times
        now = self.log.latest if self.time is None else self.time
        times = np.full(len(self.events), now) if times is None else times
        return clock.read(times), float(clock.at(max(now, times[-1])))

    def _baskets(self) -> np.ndarray:
        """Equal times stand in for baskets."""
        history = self.history
        if history.baskets is not None:
            return history.baskets.astype(np.int64)
        return _NO_BASKETS if history.times is None else history.times.astype(np.float64).view(np.int64)


def _shape(log: EventLog) -> tuple[int, int, int]:
    return len(log), len(log.user_counts), len(log.item_counts)
