"""The loops behind `ranker/features.py`, which names what they write.

Each fills the first rows of `out`, float32 zeros [features, candidates], for the distinct candidates `items`. `slots`
is the scratch of `kernels/tallies.py`.
"""

import numpy as np
from numba.extending import register_jitable

from recbole_vq.kernels.evidence import second_hop
from recbole_vq.kernels.jit import kernel
from recbole_vq.kernels.links import BEFORE, ITEM, NONE
from recbole_vq.kernels.rows import Matrix
from recbole_vq.kernels.tallies import Tally, mark, unmark, values_of

Clock = tuple[np.ndarray, float, float]
"""The history's times, that of the request, and the unit in which they are measured."""
_FURTHEST = np.float32(3)


@kernel(error_model="numpy")
def fill_context(
    log: tuple[np.ndarray, ...],
    user: int,
    events: np.ndarray,
    ages: np.ndarray,
    distinct: int,
    items: np.ndarray,
    slots: np.ndarray,
    out: np.ndarray,
) -> None:
    """The log may hold more or fewer of this user's events than the history does, so it is read without them."""
    nodes, weights, item_counts, buyers, last_of_user = log
    own, event = np.zeros(len(items) + 1, np.int32), last_of_user[user] if 0 <= user < len(last_of_user) else NONE
    mark(slots, items)
    while event != NONE:
        own[slots[nodes[event, ITEM]]] += weights[event] >= 0
        event = nodes[event, BEFORE]
    unmark(slots, items)
    for column in range(len(items)):
        count = item_counts[items[column]] - own[column + 1]
        out[0, column] = _log1p(count)
        out[1, column] = np.log(np.float32((count + 2) / (buyers[items[column]] - (own[column + 1] > 0) + 2)))
    in_last = 0
    for age in ages:
        in_last += age == 0
    for row, count in enumerate((np.int64(item_counts[events[-1]]), len(ages), ages[0], in_last)):
        _fill_row(out, 2 + row, _log1p(count))  # type: ignore[arg-type]
    _fill_row(out, 6, np.float32(1 - distinct / len(ages)))


@kernel(error_model="numpy")
def fill_model(scores: np.ndarray, best: np.ndarray, last: float, unit: float, out: np.ndarray) -> None:
    """`best` descends to `last`."""
    for column in range(len(scores)):
        score, above, span = scores[column], 0, len(best)
        while span > 1:
            half = span // 2
            above += half * (best[np.uint64(above + half - 1)] > score)
            span -= half
        above += span and best[above] > score
        standing = min(max((score - np.float32(last)) / np.float32(unit), -_FURTHEST), _FURTHEST)
        out[0, column], out[1, column], out[2, column], out[3, column] = standing, standing * unit, _log1p(above), unit


@kernel(error_model="numpy")
def fill_ease(
    weights: Matrix,
    item_counts: np.ndarray,
    tallies: tuple[Tally, Tally, Tally],
    seen: np.ndarray,
    items: np.ndarray,
    slots: np.ndarray,
    sums: np.ndarray,
    out: np.ndarray,
) -> None:
    """`tallies` are the two of `read_ease`, and the pairs' strengths."""
    hop = second_hop(weights, item_counts, slots, sums, tallies[2], seen)
    for row, tally in enumerate((tallies[0], tallies[1], hop)):
        values = values_of(tally, items, slots)
        for column in range(len(items)):
            out[row, column] = _arcsinh(10 * values[column])


@kernel(error_model="numpy")
def fill_neighbours(means: Tally, items: np.ndarray, slots: np.ndarray, out: np.ndarray) -> None:
    values = values_of(means, items, slots)
    for column in range(len(items)):
        out[0, column] = _log1p(100 * values[column])


@kernel(error_model="numpy")
def fill_clock(
    sales: tuple[np.ndarray, np.ndarray, np.ndarray],
    all_sales: float,
    clock: Clock,
    ages: np.ndarray,
    items: np.ndarray,
    out: np.ndarray,
) -> None:
    """Each of `sales` is [all items]."""
    for row, sold in enumerate(sales):
        for column in range(len(items)):
            out[row, column] = _log1p(sold[items[column]])
    (times, now, unit), earlier = clock, len(ages) - 1
    while earlier >= 0 and ages[earlier] == 0:
        earlier -= 1
    _fill_row(out, 3, _log1p(all_sales))
    _fill_row(out, 4, _log1p((now - times[-1]) / unit))
    _fill_row(out, 5, _log1p(abs(times[-1] - times[earlier]) / unit) if earlier >= 0 else np.float32(-1))
    _fill_row(out, 6, _log1p(abs(times[-1] - times[0]) / unit / max(ages[0], 1)))


@kernel(error_model="numpy")
def columns_of(events: np.ndarray, items: np.ndarray, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places in `events` of those that are among `items`, and the column of each."""
    places, columns, size = np.empty(len(events), np.int64), np.empty(len(events), np.int64), 0
    mark(slots, items)
    for place in range(len(events)):
        places[size], columns[size] = place, slots[events[place]] - 1
        size += slots[events[place]] != 0
    unmark(slots, items)
    return places[:size], columns[:size]


@kernel(error_model="numpy")
def fill_own(places: np.ndarray, columns: np.ndarray, ages: np.ndarray, shares: np.ndarray, out: np.ndarray) -> None:
    """From `columns_of`, and each event's age in baskets and share of the user's profile."""
    age, quickly, slowly, aged = -1, 0.0, 0.0, 0.0
    for at in range(len(places)):
        place, column = places[at], columns[at]
        if ages[place] != age:
            age = ages[place]
            quickly, slowly, aged = 0.6 ** float(age), 0.9 ** float(age), 1 + _log1p(age)  # type: ignore[assignment]
        out[1, column] += 1
        out[3, column] += age == 0
        out[4, column] += quickly
        out[5, column] += slowly
        out[6, column] += shares[place]
        out[7, column], out[8, column] = aged, 1 / (len(ages) - place)
    for column in range(out.shape[1]):
        count = out[1, column]
        if count:
            out[0, column] = 1
            out[1, column] = _log1p(count)
            out[2, column] = count / (ages[0] + 1)
            out[5, column] = _log1p(out[5, column])
            out[6, column] = np.sqrt(out[6, column])


@kernel(error_model="numpy")
def fill_own_times(places: np.ndarray, columns: np.ndarray, clock: Clock, out: np.ndarray) -> None:
    """From `columns_of`."""
    times, now, unit = clock
    time, of_late, of_old, aged = np.nan, 0.0, 0.0, 0.0
    for at in range(len(places)):
        if times[places[at]] != time:
            time = times[places[at]]
            since = max(now - time, 0.0) / unit
            of_late, of_old, aged = np.exp2(-since / 16), np.exp2(-since / 64), 1 + _log1p(since)  # type: ignore[assignment]
        column = columns[at]
        if not out[0, column]:
            out[1, column] = aged
        out[0, column] = aged
        out[2, column] += of_late
        out[3, column] += of_old
    for column in range(out.shape[1]):
        if out[0, column]:
            out[2, column], out[3, column] = _log1p(out[2, column]), _log1p(out[3, column])


@kernel(error_model="numpy")
def fill_above(values: np.ndarray, sources: np.ndarray, items: np.ndarray, out: np.ndarray) -> bool:
    """Each item's arcsinh less the mean of the sources', if any has one. `values` [all items] has NaN for none."""
    total, count = 0.0, 0
    for source in sources:
        if not np.isnan(values[source]):
            total, count = total + _arcsinh(values[source]), count + 1  # type: ignore[assignment]
    for column in range(len(items) if count else 0):
        above = _arcsinh(values[items[column]]) - total / count
        out[0, column] = 0 if np.isnan(above) else above
    return count > 0


@register_jitable
def _log1p(value: float) -> np.float32:
    """Far quicker than the library's, and as good for a feature."""
    return np.log(np.float32(1 + value))


@register_jitable
def _arcsinh(value: float) -> np.float32:
    if abs(value) > 1e30:  # The sum below would leave float32.
        return np.float32(np.arcsinh(value))
    size = abs(value)
    return np.copysign(np.log(np.float32(size + np.sqrt(size * size + 1))), np.float32(value))


@register_jitable
def _fill_row(out: np.ndarray, row: int, value: np.float32) -> None:
    for column in range(out.shape[1]):
        out[row, column] = value
