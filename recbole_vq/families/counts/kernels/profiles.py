"""TIFU-KNN's user vectors, held as one share per event, and the products and sums of them."""

import numpy as np

from recbole_vq.corpus.links import BEFORE, FIELDS, ITEM, NONE
from recbole_vq.families.counts.kernels.postings import BY, EVENT
from recbole_vq.families.counts.kernels.sparse_counts import SparseCounts, add, drained
from recbole_vq.kernels.ahead import ask_for_range
from recbole_vq.kernels.jit import kernel

_EXPECTED = 16
"""This many of a user's newest events are prefetched. The processor's own prefetcher then takes over."""


@kernel(error_model="numpy")
def basket_shares(ages: np.ndarray, groups: int, basket_decay: float, group_decay: float) -> np.ndarray:
    """Each event's share of its user's vector, from how many baskets followed it. The newest groups are the larger."""
    baskets = ages[0] + 1 if len(ages) else 1
    groups = min(groups, baskets)
    small, larger = divmod(baskets, groups)
    shares = np.empty(len(ages), dtype=np.float32)
    for event in range(len(ages)):
        age = ages[event]
        if event and age == ages[event - 1]:
            shares[event] = shares[event - 1]
            continue
        size = small + (age < larger * (small + 1))
        group, within = divmod(age if size > small else age - larger, size)
        shares[event] = basket_decay**within * group_decay**group / (size * groups)
    return shares


@kernel(error_model="numpy")
def weigh_users(
    log: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    users: np.ndarray,
    decays: tuple[int, float, float],
    by_people: bool,
    shares: np.ndarray,
    squares: np.ndarray,
    slots: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Set `shares` [events] and the vectors' squared lengths `squares` [users]. `slots` and `sums` are scratch.

    `by_people`, an item counts once in a basket, and a user's latest event with it holds the shares of them all.
    """
    nodes, baskets, weights, last = log
    events = np.empty(1024, np.int64)
    ages = np.empty(1024, np.int64)
    for user in users:
        count = 0
        event = last[user]
        while event != NONE:
            count = count + 1
            event = nodes[event, BEFORE]
        if count > len(events):
            events = np.empty(count, np.int64)
            ages = np.empty(count, np.int64)
        # From the newest back, with the dislikes left out.
        first = count
        age = 0
        event = last[user]
        while event != NONE:
            if weights[event] >= 0:
                age += first < count and (len(baskets) == 0 or baskets[event] != baskets[events[first]])
                first -= 1
                events[first] = event
                ages[first] = age
            event = nodes[event, BEFORE]
        own = basket_shares(ages[first:count], *decays)
        squares[user] = 0
        for at in range(first, count):
            item = nodes[events[at], ITEM]
            shares[events[at]] = own[at - first]
            if not by_people or slots[item] != ages[at] + 1:
                sums[item] += own[at - first]
            slots[item] = ages[at] + 1
        for at in range(count - 1, first - 1, -1):
            item = nodes[events[at], ITEM]
            if by_people:
                shares[events[at]] = sums[item]
            squares[user] += sums[item] ** 2
            sums[item] = 0
            slots[item] = 0


@kernel(error_model="numpy")
def products_with(
    newest: tuple[np.ndarray, np.ndarray],
    item_counts: np.ndarray,
    shares: np.ndarray,
    items: np.ndarray,
    values: np.ndarray,
    limit: int,
    sums: np.ndarray,
) -> SparseCounts:
    """By user: the product with the vector (`items`, `values`), over each item's `limit` `newest` events."""
    entries, firsts = newest
    met = np.empty(min(len(items) * limit, len(sums)) + 1, np.int64)
    size = 0
    own = np.empty(min(limit, len(entries)), np.float32)
    for place in range(len(items)):
        soon = min(place + 1, len(items) - 1)
        ask_for_range(entries, 2 * firsts[soon], 2 * (firsts[soon] + min(item_counts[items[soon]], limit)))
        first = np.uint64(firsts[place])
        count = np.uint64(min(item_counts[items[place]], limit))
        # These reads are scattered. In a loop of their own, their cache misses overlap.
        for at in range(count):
            own[at] = shares[np.uint32(entries[first + at, EVENT])]
        for at in range(count):
            size = add(sums, met, size, entries[first + at, BY], values[place] * own[at])
    return drained(sums, met, size)


@kernel(error_model="numpy")
def sum_of_vectors(
    nodes: np.ndarray,
    last: np.ndarray,
    shares: np.ndarray,
    users: np.ndarray,
    factors: np.ndarray,
    limit: int,
    sums: np.ndarray,
) -> SparseCounts:
    """By item: the vectors of `users` times `factors`, over each user's newest `limit` events."""
    met = np.empty(min(len(users) * limit, len(sums)) + 1, np.int64)
    size = 0
    for place in range(len(users)):
        # One user's events mostly lie together in memory, so a range before the last holds the others.
        end = np.int64(last[users[min(place + 2, len(users) - 1)]]) + 1
        ask_for_range(nodes, FIELDS * (end - _EXPECTED), FIELDS * end)
        ask_for_range(shares, end - _EXPECTED, end)
        event = last[users[place]]
        factor = factors[place]
        walked = 0
        while event != NONE and walked < limit:
            at = np.uint32(event)
            size = add(sums, met, size, nodes[at, ITEM], factor * shares[at])
            event = nodes[at, BEFORE]
            walked = walked + 1
    return drained(sums, met, size)
