"""What the log says about one history, for `ranker/evidence.py`. `slots` and `sums` are as in `kernels/tallies.py`.

These call the kernels of other files, whose changes numba's cache does not notice. Delete `__pycache__` after one.
"""

import numpy as np
from numba.extending import register_jitable

from recbole_vq.kernels.jit import kernel
from recbole_vq.kernels.pairs import Steps, pair_strengths, walk_around
from recbole_vq.kernels.postings import Postings, newest_of
from recbole_vq.kernels.profiles import basket_shares, products_with, sum_of_vectors
from recbole_vq.kernels.rows import Matrix, sum_of_rows
from recbole_vq.kernels.tallies import Tally, damped, leaders, mark, unmark, values_of

FADINGS = np.array([[0], [0.6], [0.95]]) ** np.arange(50)
"""[fading, age]: the latest item alone, the latest few, and the latest many."""
SOURCES, _REACH = 20, 20
"""Pairs are counted from this many of a history's latest items, and this far each way."""
LAG_WEIGHTS = np.array([0, *np.arange(1, 11) ** -0.75, *np.zeros(_REACH - 10)], dtype=np.float32)
_MIXES = np.array([*FADINGS[:, :SOURCES], 4 * 0.85 ** np.arange(SOURCES)], dtype=np.float32)
_NEIGHBOURS, _NEIGHBOUR_EVENTS, _NEIGHBOUR_STEPS = 100, 200, 12_000
_EASE_SOURCES, _RECENT_SOURCES, _HOP_SOURCES = 500, 50, 10
_RECENT_SHARES = (0.8 ** np.arange(_RECENT_SOURCES)).astype(np.float32)
_TINY = np.float32(1e-12)


@kernel(error_model="numpy")
def read_history(
    events: np.ndarray, baskets: np.ndarray, decays: tuple[int, float, float], slots: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, Tally]:
    """The latest items, newest first; each event's age in baskets and share of the user's profile; and that profile.

    Without `baskets`, each event is one. Every item of the history is in the profile, however faded.
    """
    count = len(events)
    latest, ages = np.empty(min(count, FADINGS.shape[1]), np.int64), np.zeros(count, np.int64)
    for age in range(len(latest)):
        latest[age] = events[count - 1 - age]
    for at in range(count - 2, -1, -1):
        ages[at] = ages[at + 1] + (len(baskets) == 0 or baskets[at] != baskets[at + 1])
    shares = basket_shares(ages, *decays)
    items, totals, size = np.empty(count, np.int64), np.zeros(count, np.float32), 0
    for at in range(count):
        if not slots[events[at]]:
            items[size] = events[at]
            slots[events[at]] = size = size + 1
        totals[slots[events[at]] - 1] += shares[at]
    unmark(slots, items[:size])
    return latest, ages, shares, (items[:size], totals[:size])


@kernel(error_model="numpy")
def read_pairs(
    log: tuple[np.ndarray, ...],
    postings: Postings,
    limits: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray],
    sources: np.ndarray,
    strengths: np.ndarray,
    user: int,
) -> tuple[Steps, np.ndarray, Tally]:
    """The steps around the sources, their shares [mix, sources], and every item's `pair_strengths` by the second mix.

    The mixes are `FADINGS` and one that discounts best-sellers, times the sources' `strengths`. The user's own rows are
    passed over, since only some of a held-out history is in the log.
    """
    nodes, baskets, weights, user_counts, item_counts, heads = log
    mixes = np.empty((len(_MIXES), len(sources)), np.float32)
    for place in range(len(sources)):
        for mix in range(len(_MIXES)):
            mixes[mix, place] = _MIXES[mix, place] * strengths[place]
        mixes[-1, place] /= np.sqrt(1 + item_counts[sources[place]])
    newest = newest_of(sources, limits[0], nodes, heads, item_counts, postings)
    steps = walk_around((nodes, baskets, weights, user_counts, item_counts), newest, sources, limits, _REACH, user)
    return steps, mixes, pair_strengths(steps, mixes[1], LAG_WEIGHTS, *scratch)


@kernel(error_model="numpy")
def read_ease(
    weights: Matrix, slots: np.ndarray, sums: np.ndarray, events: np.ndarray, ages: np.ndarray, profile: Tally
) -> tuple[Tally, Tally]:
    """SparseEASE's scores from the whole history, and from its latest items."""
    items = profile[0]
    if len(items) > _EASE_SOURCES:
        items = leaders(profile, np.int64(_EASE_SOURCES), _anyone(), slots)
    first = max(len(events) - _RECENT_SOURCES, 0)
    shares = np.empty(len(events) - first, np.float32)
    for at in range(len(shares)):
        shares[at] = _RECENT_SHARES[ages[first + at]]
    return sum_of_rows(weights, items, _ones(len(items)), sums), sum_of_rows(weights, events[first:], shares, sums)


@register_jitable
def second_hop(
    weights: Matrix, item_counts: np.ndarray, slots: np.ndarray, sums: np.ndarray, strengths: Tally, seen: np.ndarray
) -> Tally:
    """SparseEASE's scores from the new items that the pairs most speak for."""
    mark(slots, seen)
    items = leaders(damped(strengths, item_counts), np.int64(_HOP_SOURCES), _anyone(), slots)
    unmark(slots, seen)
    return sum_of_rows(weights, items, _ones(len(items)), sums)


@kernel(error_model="numpy")
def read_neighbours(
    log: tuple[np.ndarray, ...],
    postings: Postings,
    weighed: tuple[np.ndarray, np.ndarray],
    slots: np.ndarray,
    sums: np.ndarray,
    profile: Tally,
    user: int,
) -> Tally:
    """TIFU-KNN's mean of the nearest users, here by cosine, in which rare items count for more."""
    (nodes, item_counts, heads, last_of_user), (shares, squares) = log, weighed
    items, values = damped(profile, item_counts)
    limit = min(max(_NEIGHBOUR_STEPS // len(items), 10), 500)
    newest = newest_of(items, limit, nodes, heads, item_counts, postings)
    users, cosines = products_with(newest, item_counts, shares, items, values, limit, sums)
    for at in range(len(users)):
        cosines[at] = cosines[at] / np.sqrt(squares[np.uint64(users[at])] + _TINY) if users[at] != user else 0
    nearest = leaders((users, cosines), np.int64(_NEIGHBOURS), _anyone(), slots)
    factors, total = values_of((users, cosines), nearest, slots), 0.0
    for at in range(len(nearest)):
        total += factors[at]
    for at in range(len(nearest)):
        factors[at] = factors[at] / np.sqrt(squares[nearest[at]] + _TINY) / np.float32(max(total, _TINY))  # type: ignore[arg-type]
    return sum_of_vectors(nodes, last_of_user, shares, nearest, factors, np.int64(_NEIGHBOUR_EVENTS), sums)


@kernel(error_model="numpy")
def leaders_of_all(
    given: np.ndarray,
    tallies: tuple[Tally, ...],
    counts: np.ndarray,
    profile: Tally,
    listable: np.ndarray,
    slots: np.ndarray,
) -> np.ndarray:
    """Distinct `listable` items: those `given`, each tally's `counts` of new leaders, and last the profile's."""
    room = len(given)
    for count in counts:
        room += count
    items, size = np.empty(room, np.int64), 0
    for item in given:
        items[size] = item
        size += listable[item]
    mark(slots, profile[0])
    for place in range(len(counts)):
        is_own = place == len(tallies)
        if is_own:
            unmark(slots, profile[0])
        for item in leaders(profile if is_own else tallies[place], counts[place], listable, slots):
            items[size], size = item, size + 1
    distinct = 0
    for place in range(size):
        item = items[distinct] = items[place]
        distinct += slots[item] == 0
        slots[item] = 1
    unmark(slots, items[:distinct])
    return items[:distinct]


@register_jitable
def _anyone() -> np.ndarray:
    return np.empty(0, np.bool_)


@register_jitable
def _ones(count: int) -> np.ndarray:
    ones = np.empty(count, np.float32)
    for at in range(count):
        ones[at] = 1
    return ones
