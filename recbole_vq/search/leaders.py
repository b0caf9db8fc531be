"""The few largest of many counts, most of which are zero."""

import numba
import numpy as np

from recbole_vq.search.heap import ITEM_BITS, offer

EVERY_ITEM = np.zeros(0, dtype=np.int64)


@numba.njit(cache=True, nogil=True)
def leaders(items: np.ndarray, values: np.ndarray, count: int, eligible: np.ndarray) -> np.ndarray:
    """Up to `count` `eligible` items with the largest positive `values`, in no order.

    With `EVERY_ITEM` as `items`, `values` has one for every item.
    """
    scores, tags = np.zeros(count, dtype=np.float32), np.full(count, -1, dtype=np.int64)
    for place in range(len(values) if count else 0):
        if values[place] >= scores[0] and values[place] > 0:
            item = items[place] if len(items) else place
            if item < len(eligible) and eligible[item]:
                offer(scores, tags, values[place], item, 0)
    return tags[tags >= 0] % 2**ITEM_BITS
