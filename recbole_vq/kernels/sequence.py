"""The parts of the sequence network that are no matrix product, for scoring without torch.

Histories lie end to end: history h has the rows `starts[h] : starts[h + 1]`, and at least one. All is float32.
"""

import math

import numba
import numpy as np

# Sums may be taken in any order, so that they compile to vector instructions. NaN and infinity keep their meaning.
_kernel = numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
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
def layer_norm(states: np.ndarray, scale: np.ndarray, shift: np.ndarray, epsilon: float) -> None:
    """In place, on each row."""
    width = states.shape[1]
    for number in range(len(states)):
        row, total = states[number], np.float32(0)
        for at in range(width):
            total += row[at]
        mean = np.float32(total / width)
        for at in range(width):
            row[at] -= mean
        inverse = np.float32(1 / math.sqrt(dot(row, row) / width + epsilon))
        for at in range(width):
            row[at] = row[at] * inverse * scale[at] + shift[at]


@_kernel
def gelu(values: np.ndarray) -> None:
    """In place, on a matrix."""
    half, root_half = np.float32(0.5), np.float32(math.sqrt(0.5))
    for row in range(len(values)):
        for at in range(values.shape[1]):
            value = values[row, at]
            values[row, at] = value * (half + half * math.erf(value * root_half))


@_kernel
def fading_sums(vectors: np.ndarray, starts: np.ndarray, fading: float, out: np.ndarray) -> None:
    """Add to `out` [histories, hidden] each history's vectors, each `fading` times as strong as the next."""
    for history in range(len(out)):
        weight = 1.0
        for event in range(starts[history + 1] - 1, starts[history] - 1, -1):
            _add_multiple(out[history], np.float32(weight), vectors[event])
            weight *= fading
            if weight < 1e-12:  # Denormal numbers would be slow, and change nothing.
                break


@_kernel
def _attend(probe: np.ndarray, keys: np.ndarray, values: np.ndarray, logits: np.ndarray, out: np.ndarray) -> None:
    largest, total = np.float32(-np.inf), np.float32(0)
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
def attend_from_last(probes: np.ndarray, states: np.ndarray, starts: np.ndarray, out: np.ndarray) -> None:
    """Add to `out` each history's `states`, weighted by attention. It and `probes` are [heads, histories, hidden]."""
    logits = np.empty(len(states), dtype=np.float32)
    for history in range(len(starts) - 1):
        own = states[starts[history] : starts[history + 1]]
        for head in range(len(probes)):
            _attend(probes[head, history], own, own, logits, out[head, history])
