"""Top k by look-up tables: score_i = scale_i · Σ_k table[k, code_ik] + bias_i, with no item vector.

A scan first sums the table rounded up to one byte an entry, or half a byte, which bounds each score from above. Only an
item whose bound reaches the k-th best score so far is scored in floats, so the result is exact. faiss's indexes of
codes have no factor per item, and its fast scan takes 16 centroids a position.

The scan meets the largest biases first, in blocks of like biases and scales. So the k-th best score rises early, one
bound serves a whole block, and most blocks are out of reach before their last positions are read.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from recbole_vq.families.search.heap import offer
from recbole_vq.families.search.index import ScannedIndex, in_blocks, place_among
from recbole_vq.families.sequence.search.byte_sums import LANES, byte_sums, lanes_from, largest, round_up
from recbole_vq.families.sequence.search.float_sums import GROUP, float_sums
from recbole_vq.kernels.jit import kernel
from recbole_vq.kernels.threads import over_rows

_EASING = 16
"""A scan reads one position more after a block that it could not dismiss early, and one fewer after this many."""

_Limits = tuple[np.float32, np.float32, np.float32]
"""A block's least and largest scale, and its largest bias."""


class Lookups(NamedTuple):
    """tables: float32 [queries, D, 256]. `biased` says whether the items' biases count."""

    tables: np.ndarray
    biased: bool = True


class CodeIndex(ScannedIndex):
    """codes: uint8 [items, D], which it keeps and does not copy; `scales`, none negative, and `biases`: [items]."""

    def __init__(self, codes: np.ndarray, scales: np.ndarray, biases: np.ndarray, priority: np.ndarray) -> None:
        self._codes = np.ascontiguousarray(codes)
        self._terms = np.stack([scales, biases], axis=1, dtype=np.float32)
        self._order = np.argsort(_grades(-biases) << 8 | _grades(scales), kind="stable").astype(np.int32)
        super().__init__(in_blocks(self._codes, LANES, self._order), priority)
        scales, biases = self._terms.take(self._order, axis=0).T
        firsts = np.arange(0, len(codes), LANES)
        limits = (np.minimum, scales), (np.maximum, scales), (np.maximum, biases)
        self._limits = np.column_stack([extreme.reduceat(values, firsts) for extreme, values in limits])

    def codes(self, items: np.ndarray) -> np.ndarray:
        return self._codes[items]

    def scores(self, queries: Lookups) -> np.ndarray:
        count, positions, _ = queries.tables.shape
        if count < GROUP // 4:
            items = np.arange(len(self))
            return np.stack([self.scores_of(queries, row, items) for row in range(count)])
        groups = in_blocks(queries.tables.reshape(count, -1), GROUP).reshape(-1, positions, 256, GROUP)
        out = np.empty((count, len(self)), dtype=np.float32)
        over_rows(_all_scores, len(groups), groups, self._codes, self._terms, np.float32(queries.biased), out, grain=4)
        return out

    def scores_of(self, queries: Lookups, row: int, items: np.ndarray) -> np.ndarray:
        out = np.empty(len(items), dtype=np.float32)
        _scores_of(queries.tables[row], self._codes, self._terms, np.float32(queries.biased), items, out)
        return out

    def _scan(self, queries: Lookups) -> tuple[Callable[..., None], tuple[Any, ...]]:
        tables = queries.tables
        count, positions, _ = tables.shape
        rounded = np.empty(tables.shape, dtype=np.uint8)
        orders = np.empty((count, positions), dtype=np.intp)
        bases = np.empty((count, positions + 1), dtype=np.float32)
        steps = np.array([*map(round_up, tables, rounded, orders, bases)], dtype=np.float32)
        items = self._codes, self._terms, self._order, self._limits
        return _scan_codes, (*items, np.float32(queries.biased), tables, rounded, orders, bases, steps)


def _grades(values: np.ndarray) -> np.ndarray:
    """uint16 from 0 to 255, rising with `values`. A few outliers do not crowd the others together."""
    sample = np.sort(values[:: len(values) // 4096 + 1])
    low = sample[len(sample) // 1000]
    high = sample[-1 - len(sample) // 1000]
    return ((values.clip(low, high) - low) / ((high - low) or 1) * 255).astype(np.uint16)


@kernel(inline="always")
def _score(table: np.ndarray, codes: np.ndarray, terms: np.ndarray, weight: np.float32, item: int) -> np.float32:
    total = np.float32(0)
    for k in range(len(table)):
        total += table[k, codes[item, k]]
    return total * terms[item, 0] + weight * terms[item, 1]


@kernel
def _scores_of(
    table: np.ndarray, codes: np.ndarray, terms: np.ndarray, weight: np.float32, items: np.ndarray, out: np.ndarray
) -> None:
    for at, item in enumerate(items):
        out[at] = _score(table, codes, terms, weight, item)


@kernel
def _all_scores(
    start: int, stop: int, groups: np.ndarray, codes: np.ndarray, terms: np.ndarray, weight: np.float32, out: np.ndarray
) -> None:
    """The same float32 operations in the same order as `_score`, so the two agree to the last bit."""
    totals = np.empty((LANES, GROUP), dtype=np.float32)
    scales = np.empty(LANES, dtype=np.float32)
    biases = np.empty(LANES, dtype=np.float32)
    for group in range(start, stop):
        tables = groups[group]
        rows = out[group * GROUP : (group + 1) * GROUP]
        for first in range(0, len(codes), LANES):
            block = codes[first : first + LANES]
            for lane in range(len(block)):
                float_sums(tables, block, lane, totals)  # type: ignore[call-arg]
                scales[lane], biases[lane] = terms[first + lane, 0], terms[first + lane, 1]
            for member in range(len(rows)):
                row = rows[member][first : first + LANES]
                for lane in range(len(row)):
                    row[lane] = totals[lane, member] * scales[lane] + weight * biases[lane]


@kernel
def _bound(total: np.float32, limits: _Limits) -> np.float32:
    """The most that an item can score, from at least its sum, and its block's limits."""
    return max(total * limits[0], total * limits[1]) + limits[2]


@kernel
def _least_promising(top: np.uint16, base: np.float32, step: np.float32, limits: _Limits, bar: np.float32) -> np.uint16:
    """The least sum of bytes whose bound reaches `bar`, as that of `top` does. A division could round the wrong way."""
    least = np.intp(top)
    stride = 1 << (63 - leading_zeros(least | 1))  # type: ignore[call-arg]
    while stride:
        lower = max(least - stride, 0)
        reaches = _bound(base + step * np.float32(lower), limits) >= bar
        least -= reaches * (least - lower)
        stride >>= 1
    return np.uint16(least)


@kernel
def _scan_codes(
    start: int,
    stop: int,
    tiles: np.ndarray,
    blocks: np.ndarray,
    priority: np.ndarray,
    allowed: np.ndarray,
    starts: np.ndarray,
    shifted: np.ndarray,
    shifts: np.ndarray,
    heap_scores: np.ndarray,
    heap_tags: np.ndarray,
    codes: np.ndarray,
    terms: np.ndarray,
    items: np.ndarray,
    block_limits: np.ndarray,
    weight: np.float32,
    tables: np.ndarray,
    rounded: np.ndarray,
    orders: np.ndarray,
    bases: np.ndarray,
    steps: np.ndarray,
) -> None:
    positions = blocks.shape[1]
    sums = np.empty(LANES, dtype=np.uint16)
    efforts = np.empty(stop, dtype=np.intp)
    for tile in range(len(tiles)):
        for q in range(start, stop):
            table = tables[q]
            small = rounded[q]
            order = orders[q]
            step = steps[q]
            scores = heap_scores[q]
            tags = heap_tags[q]
            effort = efforts[q] if tile else _EASING * positions
            for at in range(starts[q], starts[q] if tiles[tile, 0] else starts[q + 1]):
                item = shifted[at]
                if allowed[item]:
                    offer(scores, tags, _score(table, codes, terms, weight, item) + shifts[at], item, priority[item])
            for block in range(tiles[tile, 0], tiles[tile, 1]):
                limits = block_limits[block, 0], block_limits[block, 1], weight * block_limits[block, 2]
                for lane in range(LANES):
                    sums[lane] = 0
                read = 0
                goal = effort // _EASING
                effort = max(effort - 1, _EASING)
                while True:
                    byte_sums(small, blocks, block, order, read, goal, sums)  # type: ignore[call-arg]
                    top: np.uint16 = largest(sums)  # type: ignore[call-arg]
                    promising = _bound(bases[q, goal] + step * np.float32(top), limits) >= scores[0]
                    if not promising or goal == positions:
                        break
                    read, goal, effort = goal, positions, _EASING * (goal + 2) - 1
                if not promising:
                    continue
                least = _least_promising(top, bases[q, positions], step, limits, scores[0])
                lanes: np.uint64 = lanes_from(sums, least)  # type: ignore[call-arg]
                while lanes:
                    lane = trailing_zeros(lanes)
                    lanes &= lanes - np.uint64(1)
                    # The block is in the cache. The item's number, and all that is stored under it, are not.
                    total = np.float32(0)
                    for k in range(positions):
                        total += table[k, blocks[block, k, lane]]
                    place = block * LANES + np.intp(lane)
                    if _bound(total, limits) < scores[0] or place >= len(items):
                        continue
                    item = np.intp(items[place])
                    if allowed[item] and place_among(shifted, starts[q], starts[q + 1], item) < 0:
                        offer(scores, tags, total * terms[item, 0] + weight * terms[item, 1], item, priority[item])
            efforts[q] = effort
