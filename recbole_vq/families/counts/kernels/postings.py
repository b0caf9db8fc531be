"""Posting lists: each item's newest events, copied from the log's linked lists into one contiguous array."""

from typing import NamedTuple

import numpy as np

from recbole_vq.corpus.links import OLDER, USER
from recbole_vq.families.counts.kernels.people import PASSED_OVER
from recbole_vq.kernels.jit import kernel

EVENT, BY = range(2)
"""The fields of an entry: the event, and its user."""
_START, _LENGTH, _COUNTED = range(3)
"""The fields of an item's span: where its entries are, and how many events it had when they were copied."""
_FEWEST = 512

Postings = tuple[np.ndarray, np.ndarray]
"""int32: spans [items + 1, 3], zeros at first, and entries [at least the log's events, 2]. The last span starts where
the entries are free."""


class Chains(NamedTuple):
    """Each item's linked list in the log, and which of its events count.

    `heads` and `lengths` [items] are the lists' own. `counts` [items] is how many of the events count: those that have
    one of the `marks` of `kernels/people.py`, or all if there are no marks.
    """

    nodes: np.ndarray
    heads: np.ndarray
    lengths: np.ndarray
    counts: np.ndarray
    marks: np.ndarray


@kernel(error_model="numpy")
def newest_of(items: np.ndarray, depth: int, chains: Chains, postings: Postings) -> tuple[np.ndarray, np.ndarray]:
    """The entries, and where each item's newest `depth` that count begin, until the next call.

    Each step along a linked list is a cache miss. So an item's is copied when first read, and again once it has grown.
    When the copies fill the entries, all are dropped.
    """
    nodes, heads, lengths, counts, marks = chains
    spans, entries = postings
    starts = np.empty(len(items), np.int64)
    place = 0
    while place < len(items):
        item = items[place]
        if spans[item, _COUNTED] != lengths[item] or spans[item, _LENGTH] < min(counts[item], depth):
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
            spans[item, _COUNTED] = lengths[item]
            spans[-1, _START] = used + length
            for at in range(used, used + length):
                while len(marks) and marks[event] == PASSED_OVER:
                    event = nodes[event, OLDER]
                entries[at, EVENT] = event
                entries[at, BY] = nodes[event, USER]
                event = nodes[event, OLDER]
        starts[place] = spans[item, _START]
        place += 1
    return entries, starts
