"""How often a candidate came near the history's latest items, the sources, in other users' histories.

A user counts once for a pair, by their latest event with each of the two items. One who came back to a source also
counts it as coming before and after itself. The counts come from a walk around the events of each source's newest
users, and are scaled up for its other users. The user's own rows are passed over, since only some of a held-out
history is in the log.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from recbole_vq.corpus.links import AFTER, BEFORE, FIELDS, ITEM, NONE
from recbole_vq.families.counts import pctm
from recbole_vq.families.counts.kernels.people import PASSED_OVER, RETURNED
from recbole_vq.families.counts.kernels.postings import BY, EVENT, Chains, Postings, newest_of
from recbole_vq.families.counts.kernels.sparse_counts import SparseCounts, add, drained, mark, unmark
from recbole_vq.families.counts.kernels.transitions import add_transitions
from recbole_vq.families.counts.wording import together
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.kernels.ahead import ask_for_range
from recbole_vq.kernels.jit import kernel
from recbole_vq.ranker.evidence import FADINGS, SOURCES, Evidence
from recbole_vq.ranker.group import FeatureGroup, Names, Reasons
from recbole_vq.ranker.spec import RankerSpec

_CHANNELS = ("follows", "precedes", "beside", "shared", "next", "transition")
"""After and before a source, by lag; in its basket; in one history with it; straight after it; and log(1 + follows)."""
_FOLLOWS, _PRECEDES, _BESIDE, _SHARED, _NEXT, _TRANSITION = range(len(_CHANNELS))
_MIXES = np.array([*FADINGS[:, :SOURCES], 4 * 0.85 ** np.arange(SOURCES)], dtype=np.float32)
"""[mix, source]: four weightings of the sources. The last also discounts best-sellers, in `count_pairs`."""
_REACH = 20
"""A walk goes this many events each way."""
_LAG_WEIGHTS = np.array([0, *np.arange(1, 11) ** -0.75, *np.zeros(_REACH - 10)], dtype=np.float32)
_WALKED = 400 * 0.75 ** np.arange(SOURCES)
"""How many of each source's newest users are walked. It is divided by the number of a list's targets, since what
follows the very last item says little about a whole basket."""
_FEWEST_WALKED = 16
_SHARED_STRENGTH = np.float32(0.1)
_AHEAD = 3
"""The events around the one this many walks later are prefetched."""
_ONE = np.float32(1)
_UNWEIGHTED = np.ones(SOURCES, dtype=np.float32)

_Steps = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""Where each source's steps begin, and its scale. Then for each step: the item, its lag, which is negative before the
source, 1/√(its user's number of events), and whether it shares the source's basket."""


class PairCounts(NamedTuple):
    """`mixes` is [mix, sources]. `strengths` is "transition" plus a tenth of "shared", under the second mix."""

    steps: _Steps
    mixes: np.ndarray
    strengths: SparseCounts


class Pairs(FeatureGroup):
    name = "pairs"
    features = tuple(f"pairs.{channel}{mix}" for mix in range(len(_MIXES)) for channel in _CHANNELS)
    candidate_shares = (0.5,)
    explains = ("pairs.", "ease.")

    def __init__(self, inputs: ScorerInputs, spec: RankerSpec) -> None:
        super().__init__(inputs, spec)
        self._limits = np.maximum(_FEWEST_WALKED, _WALKED / spec.targets).astype(np.int64)

    def refresh(self) -> None:
        log = self.log
        self._arrays = log.baskets, log.weights, log.user_counts

    def counts(self, evidence: Evidence) -> PairCounts:
        if self.name not in evidence.counted:
            counters = evidence.counters
            log = self._arrays, counters.chains, counters.postings
            _, sums, other_sums = counters.scratch
            weights = _source_weights(evidence)
            counts = count_pairs(*log, self._limits, evidence.sources, weights, evidence.user, sums, other_sums)
            evidence.counted[self.name] = PairCounts(*counts)
        return evidence.counted[self.name]

    def propose(self, evidence: Evidence, barred: int) -> tuple[SparseCounts, ...]:
        return (self.counts(evidence).strengths,)

    def fill(self, evidence: Evidence, items: np.ndarray, out: np.ndarray) -> Names:
        steps, mixes, _ = self.counts(evidence)
        counts = out[: len(self.features)].reshape(len(mixes), len(_CHANNELS), len(items))
        _add_counts(steps, mixes, items, evidence.slots, counts)
        # The transition term, which comes last, is a logarithm already. NumPy's log is far quicker than its log1p.
        plain = counts[:, :_TRANSITION]
        np.log(plain + 1, out=plain)
        return self.features

    def reasons(self, evidence: Evidence, items: np.ndarray) -> Reasons:
        sources = evidence.sources
        distinct, places = np.unique(items, return_inverse=True)
        shares = 0.85 ** np.arange(len(sources)) * _source_weights(evidence)[: len(sources)]
        one_mix_each = np.diag(shares).astype(np.float32)
        counts = np.zeros((len(sources), len(_CHANNELS), len(distinct)), dtype=np.float32)
        _add_counts(self.counts(evidence).steps, one_mix_each, distinct, evidence.slots, counts)
        counts = counts[:, :, places]
        following = pctm.strongest(pctm.FOLLOWS, sources, counts[:, _FOLLOWS], items)
        shared = pctm.strongest(together(self.log), sources, counts[:, _SHARED], items)
        # Within a basket, the order is often the file's and means nothing.
        in_baskets = counts[:, _BESIDE].sum(0) > counts[:, _SHARED].sum(0) / 2
        choices = zip(following, shared, in_baskets, strict=True)
        return [beside if in_basket else after or beside for after, beside, in_basket in choices]


def _source_weights(evidence: Evidence) -> np.ndarray:
    """log2(1 + event weight), newest first."""
    weights = evidence.history.weights
    if weights is None:
        return _UNWEIGHTED
    return np.log2(1 + weights[::-1][:SOURCES], dtype=np.float32)


@kernel(error_model="numpy")
def count_pairs(
    log: tuple[np.ndarray, ...],
    chains: Chains,
    postings: Postings,
    limits: np.ndarray,
    sources: np.ndarray,
    source_weights: np.ndarray,
    user: int,
    sums: np.ndarray,
    other_sums: np.ndarray,
) -> tuple[_Steps, np.ndarray, SparseCounts]:
    """The parts of a `PairCounts`."""
    mixes = np.empty((len(_MIXES), len(sources)), np.float32)
    for place in range(len(sources)):
        for mix in range(len(_MIXES)):
            mixes[mix, place] = _MIXES[mix, place] * source_weights[place]
        mixes[-1, place] /= np.sqrt(1 + chains.counts[sources[place]])
    newest = newest_of(sources, limits[0], chains, postings)
    steps = _walk_around(log, chains, newest, sources, limits, user)
    return steps, mixes, _strengths(steps, mixes[1], sums, other_sums)


@register_jitable
def _walk_around(
    log: tuple[np.ndarray, ...],
    chains: Chains,
    newest: tuple[np.ndarray, np.ndarray],
    sources: np.ndarray,
    limits: np.ndarray,
    skipped_user: int,
) -> _Steps:
    """The marked events after and before each of the sources' newest, of which each source has its own limit."""
    baskets, weights, user_counts = log
    nodes, _, _, people, marks = chains
    entries, firsts = newest
    edges = np.zeros(len(sources) + 1, np.int64)
    for place in range(len(sources)):
        edges[place + 1] = edges[place] + min(people[sources[place]], limits[place])
    events = np.empty(edges[-1], np.int64)
    users = np.empty(edges[-1], np.int64)
    for place in range(len(sources)):
        for nth in range(edges[place], edges[place + 1]):
            entry = firsts[place] + nth - edges[place]
            events[nth] = entries[entry, EVENT]
            users[nth] = entries[entry, BY]

    room = (2 * _REACH + 1) * edges[-1]
    starts = np.zeros(len(sources) + 1, np.int64)
    scales = np.empty(len(sources), np.float32)
    items = np.empty(room, np.uint32)
    lags = np.empty(room, np.int8)
    closeness = np.empty(room, np.float32)
    beside = np.empty(room, np.bool_)
    size = 0
    for place in range(len(sources)):
        for nth in range(edges[place], edges[place + 1]):
            # One user's events mostly lie together in memory, so a range around an event holds its neighbours.
            soon = min(nth + _AHEAD, len(events) - 1)
            around = min(_REACH, user_counts[users[soon]] - 1)
            low = events[soon] - around
            high = events[soon] + around + 1
            ask_for_range(nodes, FIELDS * low, FIELDS * high)
            ask_for_range(baskets, low, high)
            ask_for_range(marks, low, high)
            if users[nth] == skipped_user:
                continue
            event = events[nth]
            close = np.float32(1 / np.sqrt(user_counts[users[nth]]))
            for way in range(2):
                link, sign = (BEFORE, -1) if way else (AFTER, 1)
                other = nodes[event, link]
                lag = 0
                seeks_source = way == 1 and marks[event] == RETURNED
                while other != NONE and lag < _REACH:
                    at = np.uint32(other)
                    counts = marks[at] != PASSED_OVER
                    if counts or weights[at] >= 0:
                        lag += 1
                        if seeks_source and nodes[at, ITEM] == sources[place]:
                            seeks_source = False
                            counts = True
                            # The same pair, seen from the earlier event. It shares the history only once.
                            items[size] = sources[place]
                            lags[size] = lag
                            closeness[size] = 0
                            beside[size] = False
                            size += 1
                        step = np.uint64(size)
                        size += counts
                        items[step] = nodes[at, ITEM]
                        lags[step] = sign * lag
                        closeness[step] = close
                        beside[step] = len(baskets) > 0 and baskets[at] == baskets[event]
                    other = nodes[at, np.uint64(link)]
        walked = edges[place + 1] - edges[place]
        starts[place + 1] = size
        scales[place] = people[sources[place]] / max(walked, 1)
    return starts, scales, items, lags, closeness, beside


@register_jitable
def _strengths(steps: _Steps, shares: np.ndarray, sums: np.ndarray, follows: np.ndarray) -> SparseCounts:
    """Of every item met, summed over the sources by their `shares`. `sums` and `follows` are scratch."""
    starts, scales, items, lags, closeness, _ = steps
    room = min(starts[-1], len(sums)) + 1
    met = np.empty(room, np.int64)
    followers = np.empty(room, np.int64)
    size = 0
    for place in range(len(scales)):
        factor = _SHARED_STRENGTH * shares[place] * scales[place]
        count = 0
        for step in range(np.uint64(starts[place]), np.uint64(starts[place + 1])):
            size = add(sums, met, size, items[step], factor * closeness[step])
            count = add(follows, followers, count, items[step], _LAG_WEIGHTS[np.uint8(max(lags[step], 0))])
        size = add_transitions(sums, met, size, follows, followers[:count], scales[place], shares[place])
    return drained(sums, met, size)


@kernel(error_model="numpy")
def _add_counts(steps: _Steps, shares: np.ndarray, wanted: np.ndarray, slots: np.ndarray, out: np.ndarray) -> None:
    """Add the counts of the distinct `wanted` to `out` [mixes, channel, wanted], by `shares` [mixes, sources]."""
    starts, scales, items, lags, closeness, beside = steps
    own = np.zeros((len(_CHANNELS), len(wanted)), np.float32)
    kept = np.empty(max(starts[-1], len(wanted)), np.uint32)
    mark(slots, wanted)
    for place in range(len(scales)):
        scale = scales[place]
        # Which steps meet a candidate cannot be predicted, so they are listed first, without a branch.
        count = 0
        for step in range(np.uint64(starts[place]), np.uint64(starts[place + 1])):
            kept[np.uint64(count)] = step
            count += slots[items[step]] != 0
        for at in range(count):
            step = kept[at]
            column = np.uint32(slots[items[step]] - 1)
            lag = lags[step]
            close = scale * closeness[step]
            own[np.uint8(lag < 0), column] += scale * _LAG_WEIGHTS[np.uint8(abs(lag))]  # _FOLLOWS or _PRECEDES
            own[_BESIDE, column] += close * np.float32(beside[step])
            own[_SHARED, column] += close
            own[_NEXT, column] += scale * np.float32(lag == 1)
        count = 0
        for at in range(len(wanted)):
            kept[np.uint64(count)] = at
            count += own[_FOLLOWS, at] != 0
        for at in range(count):
            own[_TRANSITION, kept[at]] = np.log(_ONE + own[_FOLLOWS, kept[at]])
        _mix_in(own, shares, place, out)
    unmark(slots, wanted)


@register_jitable
def _mix_in(own: np.ndarray, shares: np.ndarray, source: int, out: np.ndarray) -> None:
    """Add one source's counts to those of each mix, and clear them."""
    for channel in range(len(own)):
        for mix in range(len(shares)):
            share = shares[mix, source]
            if share:
                for column in range(own.shape[1]):
                    out[mix, channel, column] += share * own[channel, column]
        for column in range(own.shape[1]):
            own[channel, column] = 0
