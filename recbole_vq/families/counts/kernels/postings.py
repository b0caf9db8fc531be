"""Posting lists: each item's newest events, copied from the log's linked lists into one contiguous array."""

import numpy as np

from recbole_vq.corpus.links import OLDER, USER
from recbole_vq.kernels.jit import kernel

EVENT, BY = range(2)
"""The fields of an entry: the event, and its user."""
_START, _LENGTH, _COUNTED = range(3)
"""The fields of an item's span: where its entries are, and how many events it had when they were copied."""
_FEWEST = 512

Postings = tuple[np.ndarray, np.ndarray]
"""int32: spans [items + 1, 3], zeros at first, and entries [at least the log's events, 2]. The last span starts where
the entries are free."""


@kernel(error_model="numpy")
def newest_of(
    items: np.ndarray, depth: int, nodes: np.ndarray, heads: np.ndarray, counts: np.ndarray, postings: Postings
) -> tuple[np.ndarray, np.ndarray]:
    """The entries, and where the newest `depth` of each item's begin, until the next call.

    Each step along a linked list is a cache miss. So an item's is copied when first read, and again once it has grown.
    When the copies fill the entries, all are dropped.
    """
    spans, entries = postings
    starts = np.empty(len(items), np.int64)
    place = 0
    while place < len(items):
        item = items[place]
        if spans[item, _COUNTED] != counts[item] or spans[item, _LENGTH] < min(counts[item], depth):
            used = spans[-1, _START]
            length = min(counts[item], max(depth, _FEWEST))
            event = heads[item]
            if used + length > len(entries):
                for row in range(len(spans)):
                    spans[row, _START] = spans[row, _LENGTH] = 0
                place = 0
                continue
            spans[item, _START] = used
            spans[item, _LENGTH] = length
            spans[item, _COUNTED] = counts[item]
            spans[-1, _START] = used + length
            for at in range(used, used + length):
                entries[at, EVENT] = event
                entries[at, BY] = nodes[event, USER]
                event = nodes[event, OLDER]
        starts[place] = spans[item, _START]
        place += 1
    return entries, starts
