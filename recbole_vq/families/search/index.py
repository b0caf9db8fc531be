"""Exact scores and top k over a catalogue: what the indexes of bits, of item codes and of vectors share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from recbole_vq.families.search.heap import ITEM_BITS, best_first, empty_heaps
from recbole_vq.families.search.ranks import hide, pairs_of, top_rows
from recbole_vq.kernels.jit import kernel
from recbole_vq.kernels.threads import over_rows, thread_count

FEW_SCORES = 2**15
"""Up to this many scores are simply all computed, which spares a first small query the scan's compilation."""
_CACHE_LINE = 64
_BLOCKS_AT_ONCE = 128
_TILE_BYTES = 2**18
_BYTES_PER_THREAD = 2**23  # Starting a thread takes about as long as scanning this much.


class Shifts(NamedTuple):
    """What is added to single scores, as a CSR matrix [queries, items] with sorted rows. -inf hides an item."""

    starts: np.ndarray
    items: np.ndarray
    values: np.ndarray

    @classmethod
    def none(cls, queries: int) -> "Shifts":
        return cls(np.zeros(queries + 1, dtype=np.int64), np.zeros(0, dtype=np.int64), np.zeros(0, dtype=np.float32))

    @classmethod
    def summed(cls, queries: int, rows: np.ndarray, items: np.ndarray, values: np.ndarray) -> "Shifts":
        """From entries in any order. Those for one score add up."""
        keys, places = np.unique(rows.astype(np.int64) << ITEM_BITS | items, return_inverse=True)
        starts = keys.searchsorted(np.arange(queries + 1) << ITEM_BITS)
        return cls(starts, keys % 2**ITEM_BITS, np.bincount(places, values).astype(np.float32))

    @classmethod
    def stacked(cls, batches: Sequence["Shifts"]) -> "Shifts":
        starts, items, values = zip(*batches, strict=True)
        return cls(np.concatenate([[0], *map(np.diff, starts)]).cumsum(), np.concatenate(items), np.concatenate(values))

    def hiding(self, hidden: Sequence[np.ndarray]) -> "Shifts":
        """These, and -inf for the items `hidden` from each query."""
        return self.hiding_pairs(*pairs_of(hidden))

    def hiding_pairs(self, rows: np.ndarray, items: np.ndarray) -> "Shifts":
        if not len(rows):
            return self
        entries = zip((self._rows(), self.items, self.values), (rows, items, np.full(len(rows), -np.inf)), strict=True)
        return self.summed(len(self.starts) - 1, *map(np.concatenate, entries))

    def add_to(self, scores: np.ndarray) -> np.ndarray:
        scores[self._rows(), self.items] += self.values
        return scores

    def of(self, row: int, items: np.ndarray) -> np.ndarray:
        """What is added to one query's scores of `items`."""
        own = slice(self.starts[row], self.starts[row + 1])
        if own.start == own.stop:
            return np.zeros(len(items), dtype=np.float32)
        places = self.items[own][:-1].searchsorted(items)
        return np.where(self.items[own][places] == items, self.values[own][places], np.float32(0))

    def _rows(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.starts) - 1), self.starts[1:] - self.starts[:-1])


class Found(NamedTuple):
    """[queries, k], best first. A list with fewer than k candidates ends in scores of -inf."""

    items: np.ndarray
    scores: np.ndarray


class Index(ABC):
    """`priority` [items] settles equal scores, the lowest first. Each index has its own form of `queries`."""

    def __init__(self, priority: np.ndarray) -> None:
        self.priority = priority.astype(np.int32)

    def __len__(self) -> int:
        return len(self.priority)

    @property
    def nbytes(self) -> int:
        return sum(value.nbytes for value in vars(self).values() if isinstance(value, np.ndarray))

    @abstractmethod
    def scores(self, queries: Any) -> np.ndarray:
        """Every item's score, as a new float32 [queries, items]."""

    @abstractmethod
    def scores_of(self, queries: Any, row: int, items: np.ndarray) -> np.ndarray:
        """One query's scores of int64 `items`."""

    def search(
        self, queries: Any, k: int, *, allowed: np.ndarray, shifts: Shifts, hidden: Sequence[np.ndarray] = ()
    ) -> Found:
        """Each query's k best among the `allowed` [items] of bool, less any `hidden` from that query."""
        scores = shifts.add_to(self.scores(queries))
        hide(scores, allowed, pairs_of(hidden))
        return Found(*top_rows(scores, k, self.priority))


class ScannedIndex(Index):
    """`blocks` [blocks, parts of a code, items in a block] holds the codes in the order that a scan reads them."""

    def __init__(self, blocks: np.ndarray, priority: np.ndarray) -> None:
        super().__init__(priority)
        self.blocks = blocks
        size = _TILE_BYTES // blocks[0].nbytes + 1
        # Many queries take turns on a tile, which is a first block and the one after its last, while it is cached.
        self._tiles = np.minimum(np.arange(0, len(blocks), size)[:, None] + [0, size], len(blocks))

    @abstractmethod
    def codes(self, items: np.ndarray) -> np.ndarray:
        """The codes of `items`, as uint8 [items, bytes]."""

    def search(
        self, queries: Any, k: int, *, allowed: np.ndarray, shifts: Shifts, hidden: Sequence[np.ndarray] = ()
    ) -> Found:
        count = len(shifts.starts) - 1
        if count * len(self) <= FEW_SCORES:
            return super().search(queries, k, allowed=allowed, shifts=shifts, hidden=hidden)
        kernel, own = self._scan(queries)
        k = min(k, len(self))
        shared = (self.blocks, self.priority, allowed, *shifts.hiding(hidden))
        # Threads take a share of the queries each or, where there are too few of those, of the tiles.
        shares = max(1, self.blocks.nbytes // _BYTES_PER_THREAD)
        if shares > 1:
            shares = max(1, min(shares, thread_count() // count))
        heaps = [empty_heaps(count, k) for _ in range(shares)]
        grain = count if shares > 1 else max(1, _BYTES_PER_THREAD // self.blocks.nbytes)

        def scan_shares(start: int, stop: int) -> None:
            for share in range(start, stop):
                tiles = np.ascontiguousarray(self._tiles[share::shares])
                over_rows(kernel, count, tiles, *shared, *heaps[share], *own, grain=grain)

        over_rows(scan_shares, shares, grain=1)
        items, scores = best_first(*(np.concatenate(parts, axis=1) for parts in zip(*heaps, strict=True)))
        return Found(items[:, :k], scores[:, :k])

    @abstractmethod
    def _scan(self, queries: Any) -> tuple[Callable[..., None], tuple[Any, ...]]:
        """The kernel that fills a heap per query, and the arguments that are its own."""


@kernel
def place_among(items: np.ndarray, start: int, stop: int, item: int) -> int:
    """Where `item` is among the sorted `items[start:stop]`, or -1."""
    while start < stop:
        middle = (start + stop) // 2
        if items[middle] == item:
            return middle
        start, stop = (middle + 1, stop) if items[middle] < item else (start, middle)
    return -1


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """NumPy does not start an array on a cache line, so each of a kernel's wide loads would straddle two."""
    memory = np.zeros(int(np.prod(shape)) * np.dtype(dtype).itemsize + _CACHE_LINE, dtype=np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _CACHE_LINE)


def in_blocks(rows: np.ndarray, size: int, order: np.ndarray | None = None) -> np.ndarray:
    """Copy [items, parts], in `order`, to [blocks, parts, size], with zeros after the last item."""
    blocks = aligned_zeros((-(-len(rows) // size), rows.shape[1], size), rows.dtype)
    for first in range(0, len(blocks), _BLOCKS_AT_ONCE):
        chosen = slice(first * size, (first + _BLOCKS_AT_ONCE) * size)
        some = rows[chosen] if order is None else rows.take(order[chosen], axis=0)
        whole, rest = divmod(len(some), size)
        blocks[first : first + whole] = some[: whole * size].reshape(whole, size, rows.shape[1]).transpose(0, 2, 1)
        blocks[first + whole :, :, :rest] = some[whole * size :].T
    return blocks
