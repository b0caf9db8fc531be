"""A sparse EASE: each item is regressed on its nearest neighbours only, so no items x items matrix is held or inverted.

EASE is from H. Steck, "Embarrassingly Shallow Autoencoders for Sparse Data", WWW 2019.

Bestsellers and heavy users would make the time quadratic: a bestseller is a neighbour of nearly every item, and a
user links every pair of items in a history. Three caps keep it linear, and touch only the longest rows and columns.
"""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from recbole_vq.kernels.jit import kernel
from recbole_vq.kernels.sorting import largest_first, sort_descending
from recbole_vq.kernels.threads import over_rows

_SWEEPS = 3
_LAST_PLACE = 2**32 - 1
_ITEMS_PER_USER = 2048
_USERS_PER_NEIGHBOUR = 512
_WEIGHTS_PER_SOURCE = 2048


def item_weights(
    interactions: sp.csr_matrix, *, neighbours: int, regularization: float, damping: float
) -> sp.csr_matrix:
    """W [I, I], with a zero diagonal, such that X W estimates the 0/1 matrix X = `interactions` [U, I].

    Rows and columns of X are divided by their sums to the power `damping`, which stops heavy users and bestsellers
    from making everything alike. Column j is then the ridge regression of item j on the `neighbours` items with the
    largest products with it. Half of the target's damping is undone in W: whole, it would bury popular items.
    """
    random = np.random.default_rng(0)
    by_user = _thinned(interactions, _ITEMS_PER_USER, lambda items, _: random.random(len(items)))
    by_item = by_user.T.tocsr()
    user_scale, item_scale = (np.maximum(np.diff(m.indptr), 1) ** -float(damping) for m in (by_user, by_item))
    # All items prefer the same users, so that the samples of two bestsellers overlap as the wholes do.
    priority = random.random(len(user_scale))
    samples = _thinned(by_item, _USERS_PER_NEIGHBOUR, lambda users, _: priority[users])
    sample_scale = item_scale * np.sqrt(np.maximum(by_item.getnnz(1), 1) / np.maximum(samples.getnnz(1), 1))
    n_items = len(item_scale)
    neighbours = min(neighbours, n_items)
    sources = np.zeros((n_items, neighbours), dtype=np.int32)
    weights = np.zeros((n_items, neighbours), dtype=np.float32)
    over_rows(
        _regress,
        n_items,
        _spread(n_items),
        *((matrix.indptr, matrix.indices) for matrix in (by_user, by_item, samples)),
        *(vector.astype(np.float32) for vector in (user_scale**2, item_scale, sample_scale)),
        regularization,
        sources,
        weights,
    )
    offsets = np.arange(n_items + 1) * neighbours
    matrix = sp.csc_matrix((weights.ravel(), sources.ravel(), offsets), shape=(n_items, n_items))
    del sources, weights
    matrix.eliminate_zeros()
    matrix = matrix.tocsr()
    return _thinned(matrix, _WEIGHTS_PER_SOURCE, lambda _, values: np.abs(values))


def top_unseen(interactions: sp.csr_matrix, weights: sp.csr_matrix, length: int) -> np.ndarray:
    """Each user's best unseen items by X W, best first, as int32 [U, length]. -1 pads past the last score > 0."""
    lists = np.full((interactions.shape[0], length), -1, dtype=np.int32)
    seen = interactions.indptr, interactions.indices
    over_rows(_recommend, len(lists), _spread(len(lists)), seen, weights.indptr, weights.indices, weights.data, lists)
    return lists


def _thinned(
    matrix: sp.csr_matrix, limit: int, priority: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> sp.csr_matrix:
    """`matrix` with at most `limit` entries in a row: those with the highest `priority(columns, values)`."""
    lengths = np.diff(matrix.indptr)
    kept = np.ones(matrix.nnz, dtype=bool)
    for row in np.flatnonzero(lengths > limit):
        span = slice(*matrix.indptr[row : row + 2])
        kept[span][np.argpartition(priority(matrix.indices[span], matrix.data[span]), -limit)[:-limit]] = False
    offsets = np.append(0, np.minimum(lengths, limit).cumsum())
    return sp.csr_matrix((matrix.data[kept], matrix.indices[kept], offsets), matrix.shape)


def _spread(rows: int) -> np.ndarray:
    # Ids follow first appearance, so the costly rows come first: dealt out in order, one thread would get them all.
    return np.argsort(np.arange(rows) % 64, kind="stable")


@kernel
def _take_largest(totals: np.ndarray, touched: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The ids among `touched` of the `count` largest positive `totals`, and those, largest first. Clears `totals`."""
    # Positive floats are ordered as their bits are, so one integer holds a value and its place.
    bits = totals.view(np.int32)
    keys = np.empty(len(touched), np.int64)
    size = 0
    for place in range(len(touched)):
        keys[size] = np.int64(bits[touched[place]]) << 32 | _LAST_PLACE - place
        size += totals[touched[place]] > 0
    count = min(count, size)
    largest_first(keys, size, count)
    sort_descending(keys, count)
    best = np.empty(count, np.int32)
    values = np.empty(count, np.float32)
    for rank in range(count):
        best[rank] = touched[_LAST_PLACE - (keys[rank] & _LAST_PLACE)]
        values[rank] = totals[best[rank]]
    for item in touched:
        totals[item] = 0
    return best, values


@kernel(fastmath=True)
def _regress(
    start: int,
    stop: int,
    order: np.ndarray,
    by_user: tuple[np.ndarray, np.ndarray],
    by_item: tuple[np.ndarray, np.ndarray],
    samples: tuple[np.ndarray, np.ndarray],
    user_weight: np.ndarray,
    item_scale: np.ndarray,
    sample_scale: np.ndarray,
    regularization: float,
    sources: np.ndarray,
    weights: np.ndarray,
) -> None:
    """The neighbours' products with the target are exact. Their products with each other come from `samples`."""
    starts, users = samples
    n_items = len(item_scale)
    totals = np.zeros(n_items, np.float32)
    touched = np.empty(n_items + 1, np.int32)
    fitted = np.zeros(len(user_weight), np.float32)
    curvature = np.empty(n_items)
    for item in range(n_items):
        total = np.float32(0)
        for at in range(starts[item], starts[item + 1]):
            total += user_weight[users[at]]
        curvature[item] = sample_scale[item] * sample_scale[item] * total

    for target in order[start:stop]:
        count = 0
        for user in by_item[1][by_item[0][target] : by_item[0][target + 1]]:
            for item in by_user[1][by_user[0][user] : by_user[0][user + 1]]:
                touched[count] = item
                count += totals[item] == 0
                totals[item] += user_weight[user] * item_scale[item]
        totals[target] = 0
        near, products = _take_largest(totals, touched[:count], sources.shape[1])

        # Coordinate descent on the sparse columns themselves: a Gram matrix cut to neighbours would be indefinite.
        solution = weights[target]
        for _ in range(_SWEEPS):
            for slot, item in enumerate(near):
                overlap = np.float32(0)
                for at in range(starts[item], starts[item + 1]):
                    overlap += fitted[np.uint64(users[np.uint64(at)])]
                slope = item_scale[target] * products[slot] - sample_scale[item] * overlap
                step = (slope - regularization * solution[slot]) / (curvature[item] + regularization)
                solution[slot] += step
                shift = np.float32(step * sample_scale[item])
                for at in range(starts[item], starts[item + 1]):
                    user = np.uint64(users[np.uint64(at)])
                    fitted[user] += shift * user_weight[user]

        for slot, item in enumerate(near):
            sources[target, slot] = item
            solution[slot] *= item_scale[item] / np.sqrt(item_scale[target])
            for at in range(starts[item], starts[item + 1]):
                fitted[np.uint64(users[np.uint64(at)])] = 0


@kernel
def _recommend(
    start: int,
    stop: int,
    order: np.ndarray,
    seen: tuple[np.ndarray, np.ndarray],
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    lists: np.ndarray,
) -> None:
    n_items = len(indptr) - 1
    totals = np.zeros(n_items, np.float32)
    touched = np.empty(n_items + 1, np.int32)
    last_user = np.full(n_items, -1, np.int32)
    for user in order[start:stop]:
        history = seen[1][seen[0][user] : seen[0][user + 1]]
        count = 0
        for source in history:
            for at in range(indptr[source], indptr[source + 1]):
                item = indices[at]
                touched[count] = item
                count += last_user[item] != user
                last_user[item] = user
                totals[item] += weights[at]
        for item in history:
            totals[item] = 0
        best, _ = _take_largest(totals, touched[:count], lists.shape[1])
        for rank in range(len(best)):
            lists[user, rank] = best[rank]
