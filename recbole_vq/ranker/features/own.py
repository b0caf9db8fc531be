"""The user's own events with a candidate, over the whole history: how many, how lately, how heavy, and of what kind."""

from functools import lru_cache

import numpy as np

from recbole_vq.families.counts.kernels.sparse_counts import SparseCounts, mark, unmark
from recbole_vq.families.counts.wording import had_before
from recbole_vq.kernels.jit import kernel
from recbole_vq.ranker.evidence import Evidence, Times
from recbole_vq.ranker.fast_math import log1p
from recbole_vq.ranker.group import FeatureGroup, Names, Reasons, named
from recbole_vq.ranker.spec import RankerSpec

_COUNTS = named("own", "any count share in_last faded slowly_faded profile age recency")
_TIMES = named("own", "since_last since_first of_late of_old")
_WEIGHTS = named("own", "weight last_weight")


class Own(FeatureGroup):
    name = "own"
    features = _COUNTS + _TIMES + _WEIGHTS
    log_specific = _TIMES + _WEIGHTS
    candidate_shares = (2,)
    proposes_seen = True
    explains = ("own.", "trend.own")
    explains_against_zero = True

    @classmethod
    def all_features(cls, spec: RankerSpec) -> Names:
        return cls.features + tuple(name for kind in spec.kinds for name in _of_kind(kind))

    def propose(self, evidence: Evidence, barred: int) -> tuple[SparseCounts, ...]:
        return (evidence.profile,)

    def fill(self, evidence: Evidence, items: np.ndarray, out: np.ndarray) -> Names:
        places, columns = _find(evidence.events, items, evidence.slots)
        if not len(places):
            return ()
        history = evidence.history
        _fill_counts(places, columns, evidence.ages, evidence.shares, out)
        names = _COUNTS
        if self.log.timed:
            _fill_times(places, columns, evidence.times, out[len(names) :])
            names += _TIMES
        if history.weights is not None:
            weights = history.weights[places]
            out[len(names)] = np.log1p(np.bincount(columns, weights, len(items)))
            out[len(names) + 1, columns] = np.log1p(weights)
            names += _WEIGHTS
        if history.kinds is not None:
            ranks, of_kinds = _known_kinds(history.kind_names, self.spec.kinds)
            _fill_kinds(columns, ranks[history.kinds[places]], out[len(names) : len(names) + len(of_kinds)])
            names += of_kinds
        return names

    def reasons(self, evidence: Evidence, items: np.ndarray) -> Reasons:
        return had_before(evidence.query, items)


def _of_kind(kind: str) -> Names:
    return f"own.count_of.{kind}", f"own.last_is.{kind}"


@lru_cache(maxsize=16)
def _known_kinds(of_the_log: Names, known: Names) -> tuple[np.ndarray, Names]:
    """For each of the log's kinds, its place among those that are `known`, or -1; and the names of their features."""
    is_known = np.array([kind in known for kind in of_the_log], dtype=bool)
    names = tuple(name for kind in of_the_log if kind in known for name in _of_kind(kind))
    return np.where(is_known, is_known.cumsum() - 1, -1), names


@kernel(error_model="numpy")
def _fill_kinds(columns: np.ndarray, kinds: np.ndarray, out: np.ndarray) -> None:
    """Two rows for each kind: log(1 + a candidate's events of it), and whether its latest is."""
    for at in range(len(columns)):
        for row in range(0, len(out), 2):
            out[row, columns[at]] += row == 2 * kinds[at]
            out[row + 1, columns[at]] = row == 2 * kinds[at]
    for row in range(0, len(out), 2):
        for column in range(out.shape[1]):
            if out[row, column]:
                out[row, column] = log1p(out[row, column])


@kernel(error_model="numpy")
def _find(events: np.ndarray, items: np.ndarray, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places in `events` of those that are among `items`, and the column of each."""
    places = np.empty(len(events), np.int64)
    columns = np.empty(len(events), np.int64)
    size = 0
    mark(slots, items)
    for place in range(len(events)):
        places[size] = place
        columns[size] = slots[events[place]] - 1
        size += slots[events[place]] != 0
    unmark(slots, items)
    return places[:size], columns[:size]


@kernel(error_model="numpy")
def _fill_counts(
    places: np.ndarray, columns: np.ndarray, ages: np.ndarray, shares: np.ndarray, out: np.ndarray
) -> None:
    age = -1
    quickly = slowly = aged = 0.0
    for at in range(len(places)):
        place = places[at]
        column = columns[at]
        # The powers are slow, and the same for a whole basket.
        if ages[place] != age:
            age = ages[place]
            quickly = 0.6 ** float(age)
            slowly = 0.9 ** float(age)
            aged = float(1 + log1p(age))
        out[1, column] += 1
        out[3, column] += age == 0
        out[4, column] += quickly
        out[5, column] += slowly
        out[6, column] += shares[place]
        out[7, column] = aged
        out[8, column] = 1 / (len(ages) - place)
    for column in range(out.shape[1]):
        count = out[1, column]
        if count:
            out[0, column] = 1
            out[1, column] = log1p(count)
            out[2, column] = count / (ages[0] + 1)
            out[5, column] = log1p(out[5, column])
            out[6, column] = np.sqrt(out[6, column])


@kernel(error_model="numpy")
def _fill_times(places: np.ndarray, columns: np.ndarray, clock: Times, out: np.ndarray) -> None:
    times, now, unit = clock
    time = np.nan
    of_late = of_old = aged = 0.0
    for at in range(len(places)):
        if times[places[at]] != time:
            time = times[places[at]]
            since = max(now - time, 0.0) / unit
            of_late = np.exp2(-since / 16)
            of_old = np.exp2(-since / 64)
            aged = float(1 + log1p(since))
        column = columns[at]
        if not out[0, column]:
            out[1, column] = aged
        out[0, column] = aged
        out[2, column] += of_late
        out[3, column] += of_old
    for column in range(out.shape[1]):
        if out[0, column]:
            out[2, column] = log1p(out[2, column])
            out[3, column] = log1p(out[3, column])
