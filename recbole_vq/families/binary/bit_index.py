"""Top k by the share of equal bits.

faiss's binary index cannot break ties by a given order or hide items per query, and its scan is slower.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from recbole_vq.codes.bits import as_words
from recbole_vq.families.binary import hamming
from recbole_vq.families.binary.kernels.bits import distance_to, scan
from recbole_vq.families.search.heap import offer
from recbole_vq.families.search.index import ScannedIndex, in_blocks
from recbole_vq.kernels.jit import kernel

_BLOCK = 512


class BitIndex(ScannedIndex):
    """Codes and queries are packed bits, uint8 [n, f/8]."""

    def __init__(self, codes: np.ndarray, priority: np.ndarray) -> None:
        super().__init__(in_blocks(as_words(codes), _BLOCK), priority)
        self.width = codes.shape[1]

    def codes(self, items: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(self.blocks[items // _BLOCK, :, items % _BLOCK]).view(np.uint8)[:, : self.width]

    def scores(self, queries: np.ndarray) -> np.ndarray:
        planes = np.ascontiguousarray(self.blocks.transpose(1, 0, 2)).reshape(self.blocks.shape[1], -1)
        distances = hamming.distances_to_planes(as_words(queries), planes)
        return hamming.equal_shares(distances[:, : len(self)], 8 * self.width)

    def scores_of(self, queries: np.ndarray, row: int, items: np.ndarray) -> np.ndarray:
        return hamming.scores(queries[row : row + 1], self.codes(items))[0]

    def _scan(self, queries: np.ndarray) -> tuple[Callable[..., None], tuple[Any, ...]]:
        bits = 8 * self.width
        return _scan_bits, (as_words(queries), hamming.equal_shares(np.arange(bits + 1, dtype=np.int16), bits))


@kernel
def _scan_bits(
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
    queries: np.ndarray,
    score_at: np.ndarray,
) -> None:
    distances = np.empty(_BLOCK, dtype=np.int16)
    for tile, row in np.ndindex(len(tiles), stop - start):
        q = start + row
        query = queries[q]
        scores = heap_scores[q]
        tags = heap_tags[q]
        for at in range(starts[q], starts[q + 1]):
            item = shifted[at]
            if allowed[item] and tiles[tile, 0] <= item // _BLOCK < tiles[tile, 1]:
                score = score_at[distance_to(query, blocks[item // _BLOCK], item % _BLOCK)]
                offer(scores, tags, score + shifts[at], item, priority[item])
        at = starts[q]
        reach = np.int16(len(score_at) - 1)
        for block in range(tiles[tile, 0], tiles[tile, 1]):
            while reach > 0 and score_at[reach] < scores[0]:
                reach = np.int16(reach - 1)
            scan(query, blocks[block], distances)
            nearest = distances[0]
            for lane in range(_BLOCK):
                nearest = min(nearest, distances[lane])
            if nearest > reach:
                continue
            for lane in range(min(_BLOCK, len(allowed) - block * _BLOCK)):
                item = block * _BLOCK + lane
                if distances[lane] <= reach and allowed[item]:
                    while at < starts[q + 1] and shifted[at] < item:
                        at += 1
                    if at == starts[q + 1] or shifted[at] != item:
                        offer(scores, tags, score_at[distances[lane]], item, priority[item])
