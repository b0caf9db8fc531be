"""The few largest of many counts, most of which are zero."""

import numba
import numpy as np

from recbole_vq.search.heap import ITEM_BITS, offer

EVERY_ITEM = np.zeros(0, dtype=np.int64)
_BLOCK = 64
_SMALLEST = np.finfo(np.float32).tiny


@numba.njit(cache=True, nogil=True)
def leaders(items: np.ndarray, values: np.ndarray, count: int, eligible: np.ndarray) -> np.ndarray:
    """Up to `count` `eligible` items with the largest positive `values`, in no order.

    With `EVERY_ITEM` as `items`, `values` has one for every item.
    """
    scores, tags = np.zeros(count, dtype=np.float32), np.full(count, -1, dtype=np.int64)
    for start in range(0, len(values) if count else 0, _BLOCK):
        block, floor, promising = values[start : start + _BLOCK], max(scores[0], _SMALLEST), 0
        # This loop has no branch, so it compiles to vector instructions, and most blocks end with it.
        for lane in range(len(block)):
            promising += block[lane] >= floor
        for lane in range(len(block) if promising else 0):
            if block[lane] >= floor and block[lane] >= scores[0]:
                item = items[start + lane] if len(items) else start + lane
                if item < len(eligible) and eligible[item]:
                    offer(scores, tags, block[lane], item, 0)
    return tags[tags >= 0] % 2**ITEM_BITS
