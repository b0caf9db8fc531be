"""TIFU-KNN's user vectors, held as one share per event, and the products and sums of them."""

import numba
import numpy as np

from recbole_vq.kernels.links import BEFORE, ITEM, NONE, USER, events_up_to


@numba.njit(cache=True, nogil=True)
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


@numba.njit(cache=True, nogil=True)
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


@numba.njit(cache=True, nogil=True)
def add_products(
    nodes: np.ndarray,
    shares: np.ndarray,
    events: np.ndarray,
    starts: np.ndarray,
    values: np.ndarray,
    products: np.ndarray,
) -> None:
    """Add to `products` [users] those with a vector, given its items' `values` and their `newest_events`."""
    for place, value in enumerate(values):
        for event in events[starts[place] : starts[place + 1]]:
            products[nodes[event, USER]] += value * shares[event]


@numba.njit(cache=True, nogil=True)
def add_vectors(
    nodes: np.ndarray,
    last: np.ndarray,
    shares: np.ndarray,
    users: np.ndarray,
    factors: np.ndarray,
    limit: int,
    sums: np.ndarray,
) -> None:
    """Add to `sums` [items] the vectors of `users` times `factors`, over each user's newest `limit` events."""
    for place, user in enumerate(users):
        event, walked = last[user], 0
        while event != NONE and walked < limit:
            sums[nodes[event, ITEM]] += factors[place] * shares[event]
            event, walked = nodes[event, BEFORE], walked + 1
