"""Items' chains of events, copied to where they can be read in one piece."""

import numpy as np

from recbole_vq.kernels.links import OLDER, USER
from recbole_vq.kernels.tallies import kernel

EVENT, BY = range(2)
"""The fields of an entry: the event, and its user."""
_START, _LENGTH, _COUNTED = range(3)
"""The fields of an item's span: where its entries are, and how many events it had when they were copied."""
_FEWEST = 512


@kernel
def copy_chains(
    log: tuple[np.ndarray, np.ndarray, np.ndarray],
    items: np.ndarray,
    depth: int,
    spans: np.ndarray,
    entries: np.ndarray,
    used: int,
) -> tuple[np.ndarray, int]:
    """Where the newest `depth` events of each item begin in `entries`, and how many of those are now `used`.

    A chain that is missing, outdated or too short is copied after the others. If one does not fit, -1 are used.
    """
    nodes, newest, counts = log
    starts = np.empty(len(items), np.int64)
    for place in range(len(items)):
        item = items[place]
        if spans[item, _COUNTED] != counts[item] or spans[item, _LENGTH] < min(counts[item], depth):
            length, event = min(counts[item], max(depth, _FEWEST)), newest[item]
            if used + length > len(entries):
                return starts, -1
            spans[item, _START], spans[item, _LENGTH], spans[item, _COUNTED] = used, length, counts[item]
            for at in range(used, used + length):
                entries[at, EVENT], entries[at, BY] = event, nodes[event, USER]
                event = nodes[event, OLDER]
            used += length
        starts[place] = spans[item, _START]
    return starts, used
