"""Where chosen items stand among the scores query · vector + bias, if that is within the first few places.

Most held-out items are not, and that is known as soon as a few items have beaten them. So the catalogue is read tile by
tile, the largest biases first, and a query leaves once all its items are out. A matrix product finds what may reach an
item's score, and only `_score` decides, so equal vectors tie wherever they lie.
"""

import numpy as np

from recbole_vq.families.search.index import Shifts, place_among
from recbole_vq.families.search.ranks import UNRANKED, Pairs, require_numbers
from recbole_vq.kernels.jit import kernel

_ITEMS_PER_TILE = 512
_QUERIES_PER_TILE = 1024
_BLOCK = 128


class Standings:
    """vectors: float32 [all, hidden], biases: float32 [all]. Only `items` compete."""

    def __init__(self, vectors: np.ndarray, biases: np.ndarray, items: np.ndarray) -> None:
        self._vectors = np.ascontiguousarray(vectors)
        self._biases = np.ascontiguousarray(biases)
        self._order = items[np.argsort(-biases[items], kind="stable")]
        self._longest = np.sqrt(np.einsum("ij,ij->i", vectors, vectors).max())

    def tie_counts(
        self, queries: np.ndarray, shifts: Shifts, wanted: Pairs, depth: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """`ranks.tie_counts`, but an item that `depth` others beat is `UNRANKED` and tied with none.

        The rows of `wanted` rise.
        """
        sizes = np.linalg.norm(queries, axis=1) * self._longest + np.abs(self._biases).max()
        require_numbers(np.isfinite(sizes).all() and not np.isnan(shifts.values).any())
        # More than float32 can lose in two orders of the same sum.
        slack = sizes * np.float32((queries.shape[1] + 8) * 2.0**-23)
        rows, items = wanted
        starts = rows.searchsorted(np.arange(len(queries) + 1))
        own = np.empty(len(items), dtype=np.float32)
        counts = np.zeros((2, len(items)), dtype=np.int64)
        floors = np.empty(len(queries), dtype=np.float32)
        model = np.ascontiguousarray(queries), self._vectors, self._biases, *shifts
        _begin(*model, starts, items, own, counts, floors, depth)
        room = np.empty(_QUERIES_PER_TILE * _ITEMS_PER_TILE, dtype=np.float32)
        for first in range(0, len(self._order), _ITEMS_PER_TILE):
            tile = self._order[first : first + _ITEMS_PER_TILE]
            left = np.flatnonzero(floors < np.inf)
            if not len(left):
                break
            vectors = self._vectors[tile].T
            biases = self._biases[tile]
            for some in np.array_split(left, -(-len(left) // _QUERIES_PER_TILE)):
                products = np.matmul(queries[some], vectors, out=room[: len(some) * len(tile)].reshape(len(some), -1))
                _meet(*model, starts, own, counts, floors, depth, slack, some, tile, products, biases)
        above, tied = counts
        return np.where(above < depth, above, UNRANKED), np.where(above < depth, tied, 1)


@kernel
def _begin(
    queries: np.ndarray,
    vectors: np.ndarray,
    biases: np.ndarray,
    shift_starts: np.ndarray,
    shifted: np.ndarray,
    shifts: np.ndarray,
    starts: np.ndarray,
    items: np.ndarray,
    own: np.ndarray,
    counts: np.ndarray,
    floors: np.ndarray,
    depth: int,
) -> None:
    """Score the wanted items, and let the shifted ones meet them."""
    for row in range(len(queries)):
        query = queries[row]
        for pair in range(starts[row], starts[row + 1]):
            own[pair] = _score(query, vectors, biases, items[pair])
            place = place_among(shifted, shift_starts[row], shift_starts[row + 1], items[pair])
            if place >= 0:
                own[pair] += shifts[place]
            counts[0, pair] = depth if own[pair] == -np.inf else 0
        floors[row] = _count(np.float32(-np.inf), starts[row], starts[row + 1], own, counts, depth)
        for at in range(shift_starts[row], shift_starts[row + 1]):
            if shifts[at] > -np.inf:
                score = _score(query, vectors, biases, shifted[at]) + shifts[at]
                floors[row] = _count(score, starts[row], starts[row + 1], own, counts, depth)


@kernel
def _meet(
    queries: np.ndarray,
    vectors: np.ndarray,
    biases: np.ndarray,
    shift_starts: np.ndarray,
    shifted: np.ndarray,
    shifts: np.ndarray,
    starts: np.ndarray,
    own: np.ndarray,
    counts: np.ndarray,
    floors: np.ndarray,
    depth: int,
    slack: np.ndarray,
    rows: np.ndarray,
    tile: np.ndarray,
    products: np.ndarray,
    tile_biases: np.ndarray,
) -> None:
    """Let the items of `tile` that are not shifted meet the wanted items of `rows`."""
    for number, row in enumerate(rows):
        floor = floors[row] - slack[row]
        for first in range(0, len(tile), _BLOCK):
            block = products[number, first : first + _BLOCK]
            added = tile_biases[first:]
            promising = False
            for lane in range(len(block)):
                promising |= block[lane] + added[lane] >= floor
            for lane in range(len(block) if promising else 0):
                item = tile[first + lane]
                if (
                    block[lane] + added[lane] >= floor
                    and place_among(shifted, shift_starts[row], shift_starts[row + 1], item) < 0
                ):
                    score = _score(queries[row], vectors, biases, item)
                    floors[row] = _count(score, starts[row], starts[row + 1], own, counts, depth)
                    floor = floors[row] - slack[row]


@kernel
def _score(query: np.ndarray, vectors: np.ndarray, biases: np.ndarray, item: int) -> np.float32:
    """In a fixed order. A sum that the compiler may reorder comes out differently at each place that calls it."""
    total = np.float64(biases[item])
    for axis in range(len(query)):
        total += np.float64(query[axis]) * vectors[item, axis]
    return np.float32(total)


@kernel
def _count(score: np.float32, start: int, stop: int, own: np.ndarray, counts: np.ndarray, depth: int) -> np.float32:
    """Count a rival's score. Returns the lowest score of a wanted item that is not yet out, or infinity."""
    floor = np.float32(np.inf)
    for pair in range(start, stop):
        counts[0, pair] += score > own[pair]
        counts[1, pair] += score == own[pair]
        if counts[0, pair] < depth:
            floor = min(floor, own[pair])
    return floor
