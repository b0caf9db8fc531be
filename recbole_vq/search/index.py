"""Exact top k over a catalogue of codes: what the indexes of bits and of item codes share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from recbole_vq.kernels.threads import over_rows
from recbole_vq.search.heap import ITEM_BITS, empty_heaps
from recbole_vq.search.ranks import top_k

FEW_SCORES = 2**15
"""Up to this many scores are simply all computed, which spares a first small query the scan's compilation."""
_CACHE_LINE = 64
_TILE_BYTES = 2**18
_BYTES_PER_THREAD = 2**23  # Starting a thread takes about as long as scanning this much.


class Shifts(NamedTuple):
    """What is added to single scores, as a CSR matrix [queries, items] with sorted rows. -inf hides an item."""

    starts: np.ndarray
    items: np.ndarray
    values: np.ndarray

    @classmethod
    def summed(cls, queries: int, rows: np.ndarray, items: np.ndarray, values: np.ndarray) -> "Shifts":
        """From entries in any order. Those for one score add up."""
        keys, places = np.unique(rows.astype(np.int64) << ITEM_BITS | items, return_inverse=True)
        starts = keys.searchsorted(np.arange(queries + 1) << ITEM_BITS)
        return cls(starts, keys % 2**ITEM_BITS, np.bincount(places, values).astype(np.float32))

    def add_to(self, scores: np.ndarray) -> np.ndarray:
        scores[np.repeat(np.arange(len(scores)), np.diff(self.starts)), self.items] += self.values
        return scores


class Found(NamedTuple):
    """[queries, k], best first. A list with fewer than k candidates ends in scores of -inf."""

    items: np.ndarray
    scores: np.ndarray


class Index(ABC):
    """`blocks` [blocks, parts of a code, items in a block] holds the codes in the order that a scan reads them."""

    def __init__(self, blocks: np.ndarray, priority: np.ndarray) -> None:
        self.blocks, self.priority = blocks, priority.astype(np.int32)

    def __len__(self) -> int:
        return len(self.priority)

    @property
    def nbytes(self) -> int:
        return sum(value.nbytes for value in vars(self).values() if isinstance(value, np.ndarray))

    @abstractmethod
    def codes(self, items: np.ndarray) -> np.ndarray:
        """The codes of `items`, as uint8 [items, bytes]."""

    @abstractmethod
    def scores(self, queries: Any) -> np.ndarray:
        """Every item's score, as float32 [queries, items]."""

    def search(self, queries: Any, k: int, *, allowed: np.ndarray, shifts: Shifts) -> Found:
        """Each query's k best among the `allowed` [items] of bool; among equals, the lowest priority first."""
        count = len(shifts.starts) - 1
        if count * len(self) <= FEW_SCORES:
            scores = np.where(allowed, shifts.add_to(self.scores(queries)), np.float32(-np.inf))
            items = np.stack([top_k(row, k, self.priority) for row in scores])
            return Found(items, np.take_along_axis(scores, items, axis=1))
        # One query waits for memory, which a second thread does not cure. Many take turns on a tile while it is cached.
        edges = np.append(np.arange(0, len(self.blocks), _TILE_BYTES // self.blocks[0].nbytes + 1), len(self.blocks))
        scores, tags = empty_heaps(count, min(k, len(self)))
        kernel, own = self._scan(queries)
        arguments = (edges, self.blocks, self.priority, allowed, *shifts, scores, tags, *own)
        over_rows(kernel, count, *arguments, grain=max(1, _BYTES_PER_THREAD // self.blocks.nbytes))
        best = np.arange(count)[:, None], np.lexsort((tags, -scores))
        return Found(tags[best] % 2**ITEM_BITS, scores[best])

    @abstractmethod
    def _scan(self, queries: Any) -> tuple[Callable[..., None], tuple[Any, ...]]:
        """The kernel that fills a heap per query, and the arguments that are its own."""


def in_blocks(rows: np.ndarray, size: int) -> np.ndarray:
    """Copy [items, parts] to [blocks, parts, size], with zeros after the last item."""
    blocks = np.pad(rows, ((0, -len(rows) % size), (0, 0))).reshape(-1, size, rows.shape[1]).transpose(0, 2, 1)
    # NumPy does not start an array on a cache line, so each of a scan's wide loads would straddle two.
    memory = np.empty(blocks.nbytes + _CACHE_LINE, dtype=np.uint8)
    aligned = np.ndarray(blocks.shape, blocks.dtype, memory, -memory.ctypes.data % _CACHE_LINE)
    aligned[...] = blocks
    return aligned
