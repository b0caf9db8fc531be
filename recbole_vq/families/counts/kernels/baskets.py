"""The loop that counts what shares a basket with some events."""

import numpy as np

from recbole_vq.corpus.links import AFTER, BEFORE, ITEM, NONE
from recbole_vq.families.counts.kernels.sparse_counts import SparseCounts, add, drained
from recbole_vq.kernels.jit import kernel

REACH = 50
"""Of a large basket, this many events on each side are read."""


@kernel(error_model="numpy")
def basket_companions(
    log: tuple[np.ndarray, np.ndarray, np.ndarray],
    events: np.ndarray,
    votes: np.ndarray,
    nearby: int,
    slots: np.ndarray,
    sums: np.ndarray,
) -> SparseCounts:
    """For each item, the share of the baskets of `events` that hold it. `log` is the nodes, baskets and weights.

    A basket weighs its event's vote over the root of its size, since a large one says less about any two of its items.
    An item counts once in it, and for less if its event is lighter, as a view is beside a purchase. The user's `nearby`
    events on each side count whatever their basket.
    """
    nodes, baskets, weights = log
    met = np.empty((2 * REACH + 1) * len(events) + 1, np.int64)
    size = 0
    total = 0.0
    found = np.empty(2 * REACH + 1, np.int64)
    for place, event in enumerate(events):
        slots[nodes[event, ITEM]] = 1
        found[0] = event
        count = 1
        for link in (BEFORE, AFTER):
            other = nodes[event, link]
            for step in range(REACH):
                if other == NONE or (step >= nearby and (len(baskets) == 0 or baskets[other] != baskets[event])):
                    break
                if weights[other] > 0 and not slots[nodes[other, ITEM]]:
                    slots[nodes[other, ITEM]] = 1
                    found[count] = other
                    count += 1
                other = nodes[other, link]
        vote = votes[place] / np.sqrt(count)
        total += vote
        for other in found[:count]:
            slots[nodes[other, ITEM]] = 0
            size = add(sums, met, size, nodes[other, ITEM], np.float32(vote * min(1, weights[other] / weights[event])))
    items, shares = drained(sums, met, size)
    for place in range(len(shares)):
        shares[place] /= total
    return items, shares
