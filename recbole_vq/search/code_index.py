"""Top k by look-up tables: score_i = scale_i · Σ_k table[k, code_ik] + bias_i, with no item vector.

A scan first sums the table rounded up to one byte an entry, or half a byte, which bounds each score from above. Only an
item whose bound reaches the k-th best score so far is scored in floats, so the result is exact. faiss's indexes of
codes have no factor per item, and its fast scan takes 16 centroids a position.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np

from recbole_vq.kernels.threads import over_rows
from recbole_vq.search.byte_sums import LANES, byte_sums, round_up
from recbole_vq.search.float_sums import GROUP, float_sums
from recbole_vq.search.heap import offer
from recbole_vq.search.index import ScannedIndex, in_blocks
from recbole_vq.search.prefetch import prefetch


class Lookups(NamedTuple):
    """tables: float32 [queries, D, 256]. `biased` says whether the items' biases count."""

    tables: np.ndarray
    biased: bool = True


class CodeIndex(ScannedIndex):
    """codes: uint8 [items, D]; `scales`, none negative, and `biases`: [items]."""

    def __init__(self, codes: np.ndarray, scales: np.ndarray, biases: np.ndarray, priority: np.ndarray) -> None:
        super().__init__(in_blocks(codes, LANES), priority)
        self.terms = in_blocks(np.stack([scales, biases], axis=1, dtype=np.float32), LANES)

    def codes(self, items: np.ndarray) -> np.ndarray:
        return self.blocks[items // LANES, :, items % LANES]

    def biases(self, items: np.ndarray) -> np.ndarray:
        return self.terms[items // LANES, 1, items % LANES]

    def scores(self, queries: Lookups) -> np.ndarray:
        count, positions, _ = queries.tables.shape
        if count < GROUP // 4:
            items = np.arange(len(self))
            return np.stack([self.scores_of(queries, row, items) for row in range(count)])
        groups = in_blocks(queries.tables.reshape(count, -1), GROUP).reshape(-1, positions, 256, GROUP)
        out = np.empty((count, len(self)), dtype=np.float32)
        over_rows(_all_scores, len(groups), groups, self.blocks, self.terms, np.float32(queries.biased), out, grain=4)
        return out

    def scores_of(self, queries: Lookups, row: int, items: np.ndarray) -> np.ndarray:
        out = np.empty(len(items), dtype=np.float32)
        _scores_of(queries.tables[row], self.blocks, self.terms, np.float32(queries.biased), items, out)
        return out

    def _scan(self, queries: Lookups) -> tuple[Callable[..., None], tuple[Any, ...]]:
        count = len(queries.tables)
        rounded, (bases, steps) = np.empty(queries.tables.shape, dtype=np.uint8), np.empty((2, count), dtype=np.float32)
        for row in range(count):
            bases[row], steps[row] = round_up(queries.tables[row], rounded[row])
        return _scan_codes, (self.terms, np.float32(queries.biased), queries.tables, rounded, bases, steps)


@numba.njit(cache=True, nogil=True)
def _score(table: np.ndarray, blocks: np.ndarray, terms: np.ndarray, weight: np.float32, item: int) -> np.float32:
    block, lane = divmod(item, LANES)
    total = np.float32(0)
    for k in range(len(table)):
        total += table[k, blocks[block, k, lane]]
    return total * terms[block, 0, lane] + weight * terms[block, 1, lane]


@numba.njit(cache=True, nogil=True)
def _scores_of(
    table: np.ndarray, blocks: np.ndarray, terms: np.ndarray, weight: np.float32, items: np.ndarray, out: np.ndarray
) -> None:
    for at, item in enumerate(items):
        out[at] = _score(table, blocks, terms, weight, item)


@numba.njit(cache=True, nogil=True)
def _all_scores(
    start: int,
    stop: int,
    groups: np.ndarray,
    blocks: np.ndarray,
    terms: np.ndarray,
    weight: np.float32,
    out: np.ndarray,
) -> None:
    """The same float32 operations in the same order as `_score`, so the two agree to the last bit."""
    totals = np.empty((LANES, GROUP), dtype=np.float32)
    for group in range(start, stop):
        tables, rows = groups[group], out[group * GROUP : (group + 1) * GROUP]
        for block in range(len(blocks)):
            codes, first = blocks[block], block * LANES
            for lane in range(LANES):
                float_sums(tables, codes, lane, totals)  # type: ignore[call-arg]
            scales, biases = terms[block, 0], terms[block, 1]
            for member in range(len(rows)):
                row = rows[member][first : first + LANES]
                for lane in range(len(row)):
                    row[lane] = totals[lane, member] * scales[lane] + weight * biases[lane]


@numba.njit(cache=True, nogil=True)
def _scan_codes(
    start: int,
    stop: int,
    edges: np.ndarray,
    blocks: np.ndarray,
    priority: np.ndarray,
    allowed: np.ndarray,
    starts: np.ndarray,
    shifted: np.ndarray,
    shifts: np.ndarray,
    heap_scores: np.ndarray,
    heap_tags: np.ndarray,
    terms: np.ndarray,
    weight: np.float32,
    tables: np.ndarray,
    rounded: np.ndarray,
    bases: np.ndarray,
    steps: np.ndarray,
) -> None:
    sums, bounds = np.empty(LANES, dtype=np.uint16), np.empty(LANES, dtype=np.float32)
    for tile, row in np.ndindex(len(edges) - 1, stop - start):
        q = start + row
        table, small, base, step = tables[q], rounded[q], bases[q], steps[q]
        scores, tags = heap_scores[q], heap_tags[q]
        for at in range(starts[q], starts[q + 1]):
            item = shifted[at]
            if allowed[item] and edges[tile] <= item // LANES < edges[tile + 1]:
                offer(scores, tags, _score(table, blocks, terms, weight, item) + shifts[at], item, priority[item])
        at = starts[q]
        for block in range(edges[tile], edges[tile + 1]):
            for place in range(2 * LANES * block, 2 * LANES * (block + 1), 16):
                prefetch(terms, place)  # type: ignore[call-arg]
            byte_sums(small, blocks, block, sums)  # type: ignore[call-arg]
            worst, promising = scores[0], False
            for lane in range(LANES):
                bound = (base + step * np.float32(sums[lane])) * terms[block, 0, lane] + weight * terms[block, 1, lane]
                bounds[lane] = bound
                promising |= bound >= worst
            if not promising:
                continue
            for lane in range(min(LANES, len(allowed) - block * LANES)):
                item = block * LANES + lane
                if bounds[lane] >= scores[0] and allowed[item]:
                    while at < starts[q + 1] and shifted[at] < item:
                        at += 1
                    if at == starts[q + 1] or shifted[at] != item:
                        offer(scores, tags, _score(table, blocks, terms, weight, item), item, priority[item])
