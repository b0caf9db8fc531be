"""TIFU-KNN's user vectors, held as one share per event, and the products and sums of them."""

import numpy as np

from recbole_vq.kernels.links import BEFORE, ITEM, NONE, events_up_to
from recbole_vq.kernels.postings import BY, EVENT
from recbole_vq.kernels.tallies import Tally, add, drained, kernel

_TINY = np.float32(1e-12)


@kernel
def basket_shares(ages: np.ndarray, groups: int, basket_decay: float, group_decay: float) -> np.ndarray:
    """Each event's share of its user's vector, from how many baskets followed it. The newest groups are the larger."""
    baskets = ages[0] + 1 if len(ages) else 1
    groups = min(groups, baskets)
    small, larger = divmod(baskets, groups)
    shares = np.empty(len(ages), dtype=np.float32)
    for event, age in enumerate(ages):
        if event and age == ages[event - 1]:
            shares[event] = shares[event - 1]
            continue
        size = small + (age < larger * (small + 1))
        group, within = divmod(age if size > small else age - larger, size)
        shares[event] = basket_decay**within * group_decay**group / (size * groups)
    return shares


@kernel
def weigh_users(
    log: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    users: np.ndarray,
    decays: tuple[int, float, float],
    shares: np.ndarray,
    squares: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Set `shares` [events] and the vectors' squared lengths `squares` [users]. `sums` [items] is and stays zeros."""
    nodes, baskets, weights, last = log
    for user in users:
        events = events_up_to(nodes, last[user])
        events = events[weights[events] >= 0]
        ages = np.zeros(len(events), dtype=np.int64)
        for at in range(len(events) - 2, -1, -1):
            ages[at] = ages[at + 1] + (len(baskets) == 0 or baskets[events[at]] != baskets[events[at + 1]])
        for event, share in zip(events, basket_shares(ages, *decays)):  # noqa: B905
            shares[event] = share
            sums[nodes[event, ITEM]] += share
        squares[user] = 0
        for event in events:
            squares[user] += sums[nodes[event, ITEM]] ** 2
            sums[nodes[event, ITEM]] = 0


@kernel
def products_with(
    newest: tuple[np.ndarray, np.ndarray],
    item_counts: np.ndarray,
    shares: np.ndarray,
    items: np.ndarray,
    values: np.ndarray,
    limit: int,
    sums: np.ndarray,
) -> Tally:
    """By user: the product with the vector (`items`, `values`), over each item's `limit` `newest` events."""
    entries, firsts = newest
    met, size = np.empty(min(len(items) * limit, len(sums)) + 1, np.int64), 0
    for place in range(len(items)):
        first, value = firsts[place], values[place]
        for entry in range(np.uint64(first), np.uint64(first + min(item_counts[items[place]], limit))):
            size = add(sums, met, size, entries[entry, BY], value * shares[np.uint32(entries[entry, EVENT])])
    return drained(sums, met, size)


@kernel
def cosines_from(users: np.ndarray, products: np.ndarray, squares: np.ndarray, skipped_user: int) -> np.ndarray:
    """Each of `products` over its user's length, and 0 for `skipped_user`."""
    cosines = np.empty(len(users), np.float32)
    for place in range(len(users)):
        length = np.sqrt(squares[np.uint64(users[place])] + _TINY)
        cosines[place] = products[place] / length if users[place] != skipped_user else 0
    return cosines


@kernel
def unit_factors(users: np.ndarray, cosines: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """The factors that give the mean of the users' unit vectors, weighted by their `cosines`."""
    factors, total = np.empty(len(users), np.float32), 0.0
    for cosine in cosines:
        total += cosine
    for place in range(len(users)):
        factors[place] = cosines[place] / np.sqrt(squares[users[place]] + _TINY) / np.float32(max(total, _TINY))
    return factors


@kernel
def sum_of_vectors(
    nodes: np.ndarray,
    last: np.ndarray,
    shares: np.ndarray,
    users: np.ndarray,
    factors: np.ndarray,
    limit: int,
    sums: np.ndarray,
) -> Tally:
    """By item: the vectors of `users` times `factors`, over each user's newest `limit` events."""
    met, size = np.empty(min(len(users) * limit, len(sums)) + 1, np.int64), 0
    for place in range(len(users)):
        event, factor, walked = last[users[place]], factors[place], 0
        while event != NONE and walked < limit:
            at = np.uint32(event)
            size = add(sums, met, size, nodes[at, ITEM], factor * shares[at])
            event, walked = nodes[at, BEFORE], walked + 1
    return drained(sums, met, size)
