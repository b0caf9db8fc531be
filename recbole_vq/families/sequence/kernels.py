"""The parts of the sequence network that are no work for BLAS, for scoring without torch.

Histories lie end to end: history h has the rows `starts[h] : starts[h + 1]`, and at least one. All is float32.
"""

import math

import numpy as np

from recbole_vq.kernels.jit import kernel

# Sums may be taken in any order, so that they compile to vector instructions. NaN and infinity keep their meaning.
_kernel = kernel(fastmath={"reassoc", "contract"})
_NEGLIGIBLE = -30.0
"""Attention logits this far below the largest get no weight, as in training."""


@_kernel
def dot(left: np.ndarray, right: np.ndarray) -> np.float32:
    total = np.float32(0)
    for at in range(len(left)):
        total += left[at] * right[at]
    return total


@_kernel
def _add_multiple(total: np.ndarray, factor: np.float32, row: np.ndarray) -> None:
    for at in range(len(total)):
        total[at] += factor * row[at]


@_kernel
def mean_rows(tables: np.ndarray, codes: np.ndarray, out: np.ndarray) -> None:
    """Add to `out` [items, hidden] the mean of the rows of `tables` [D, 256, hidden] that `codes` [items, D] name."""
    share = np.float32(1 / len(tables))
    for item in range(len(codes)):
        for position in range(len(tables)):
            _add_multiple(out[item], share, tables[position, codes[item, position]])


@_kernel
def row_products(queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`queries @ rows.T`, for a few queries and a multiple of four rows.

    The time goes on fetching the rows. Memory serves four distant stretches at once far sooner than one after another.
    """
    out = np.empty((len(queries), len(rows)), dtype=np.float32)
    quarter = len(rows) // 4
    for row in range(quarter):
        for query in range(len(queries)):
            first = second = third = fourth = np.float32(0)
            for at in range(rows.shape[1]):
                value = queries[query, at]
                first += value * rows[row, at]
                second += value * rows[row + quarter, at]
                third += value * rows[row + 2 * quarter, at]
                fourth += value * rows[row + 3 * quarter, at]
            out[query, row] = first
            out[query, row + quarter] = second
            out[query, row + 2 * quarter] = third
            out[query, row + 3 * quarter] = fourth
    return out


@_kernel
def layer_norm(states: np.ndarray, scale: np.ndarray, shift: np.ndarray, epsilon: float) -> None:
    """In place, on each row."""
    width = states.shape[1]
    for number in range(len(states)):
        row = states[number]
        total = np.float32(0)
        for at in range(width):
            total += row[at]
        mean = np.float32(total / width)
        for at in range(width):
            row[at] -= mean
        inverse = np.float32(1 / math.sqrt(dot(row, row) / width + epsilon))
        for at in range(width):
            row[at] = row[at] * inverse * scale[at] + shift[at]


@_kernel
def placed(vectors: np.ndarray, starts: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Each vector plus that of its place in its history."""
    states = np.empty(vectors.shape, dtype=np.float32)
    for history in range(len(starts) - 1):
        for event in range(starts[history], starts[history + 1]):
            state = states[event]
            vector = vectors[event]
            position = positions[event - starts[history]]
            for at in range(len(state)):
                state[at] = vector[at] + position[at]
    return states


@_kernel
def add_and_norm(
    outputs: np.ndarray, bias: np.ndarray, states: np.ndarray, scale: np.ndarray, shift: np.ndarray, epsilon: float
) -> None:
    """In place: the layer norm of `outputs` + `bias` + `states`."""
    for row in range(len(outputs)):
        for at in range(len(bias)):
            outputs[row, at] += bias[at] + states[row, at]
    layer_norm(outputs, scale, shift, epsilon)


@_kernel
def gelu(values: np.ndarray, bias: np.ndarray) -> None:
    """In place, of each row plus `bias`."""
    half = np.float32(0.5)
    root_half = np.float32(math.sqrt(0.5))
    for row in range(len(values)):
        for at in range(values.shape[1]):
            value = values[row, at] + bias[at]
            values[row, at] = value * (half + half * math.erf(value * root_half))


@_kernel
def as_queries(
    states: np.ndarray, length: float, vectors: np.ndarray, starts: np.ndarray, fading: float, similarity: float
) -> np.ndarray:
    """Each history's state at that `length`, plus the fading sum of its `vectors` at the length `similarity`."""
    queries = np.zeros(states.shape, dtype=np.float32)
    for history in range(len(states)):
        total = np.zeros(states.shape[1], dtype=np.float32)
        weight = 1.0
        for event in range(starts[history + 1] - 1, starts[history] - 1, -1):
            if weight < 1e-12 or not similarity:  # Denormal numbers would be slow, and change nothing.
                break
            _add_multiple(total, np.float32(weight), vectors[event])
            weight *= fading
        for part, wanted in ((states[history], length), (total, similarity)):
            _add_multiple(queries[history], np.float32(wanted / max(math.sqrt(dot(part, part)), 1e-12)), part)
    return queries


@_kernel
def lag_sums(items: np.ndarray, starts: np.ndarray, by_lag: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A CSR matrix [histories, items] with sorted rows: the sum of `by_lag` over each item's events."""
    edges = np.zeros(len(starts), dtype=np.int64)
    columns = np.empty(len(items), dtype=np.int64)
    sums = np.empty(len(items), dtype=np.float32)
    size = 0
    for history in range(len(starts) - 1):
        for event in range(starts[history], starts[history + 1]):
            item = items[event]
            place = size
            while place > edges[history] and columns[place - 1] >= item:
                place -= 1
            if place == size or columns[place] != item:
                for at in range(size, place, -1):
                    columns[at], sums[at] = columns[at - 1], sums[at - 1]
                columns[place] = item
                sums[place] = 0
                size = size + 1
            sums[place] += by_lag[starts[history + 1] - 1 - event]
        edges[history + 1] = size
    return edges, columns[:size], sums[:size]


@_kernel
def _attend(probe: np.ndarray, keys: np.ndarray, values: np.ndarray, logits: np.ndarray, out: np.ndarray) -> None:
    largest = np.float32(-np.inf)
    total = np.float32(0)
    for event in range(len(keys)):
        logits[event] = dot(probe, keys[event])
        largest = max(largest, logits[event])
    for event in range(len(keys)):
        gap = logits[event] - largest
        logits[event] = 0 if gap < _NEGLIGIBLE else math.exp(gap)
        total += logits[event]
    for event in range(len(keys)):
        _add_multiple(out, logits[event] / total, values[event])


@_kernel
def attend_from_each(
    probes: np.ndarray, keys: np.ndarray, values: np.ndarray, starts: np.ndarray, out: np.ndarray
) -> None:
    """Add to `out` what each event reads from itself and those before it. All are [heads, events, width]."""
    logits = np.empty(keys.shape[1], dtype=np.float32)
    for head in range(len(probes)):
        for history in range(len(starts) - 1):
            first = starts[history]
            for event in range(first, starts[history + 1]):
                seen = slice(first, event + 1)
                _attend(probes[head, event], keys[head][seen], values[head][seen], logits, out[head, event])


@_kernel
def attend_from_last(probes: np.ndarray, states: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Each history's `states`, weighted by attention. This and `probes` are [heads, histories, hidden]."""
    logits = np.empty(len(states), dtype=np.float32)
    out = np.zeros(probes.shape, dtype=np.float32)
    for history in range(len(starts) - 1):
        own = states[starts[history] : starts[history + 1]]
        for head in range(len(probes)):
            _attend(probes[head, history], own, own, logits, out[head, history])
    return out
