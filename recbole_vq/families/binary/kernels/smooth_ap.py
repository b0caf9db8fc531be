"""Smooth AP@K of ragged lists, and its gradient. `nn.smooth_ap` has the formulas."""

import numpy as np

from recbole_vq.kernels.jit import kernel

EPSILON = 1e-8
"""Added to AP's denominator, the soft count of hits, which is zero when no positive is near the top."""


@kernel
def fill_ap(
    start: int,
    stop: int,
    scores: np.ndarray,
    offsets: np.ndarray,
    positives: np.ndarray,
    k: int,
    tau: float,
    values: np.ndarray,
    slopes: np.ndarray,
) -> None:
    """Write each list's AP to `values` and, unless `slopes` is empty, its gradient in the scores. For `over_rows`."""
    for q in range(start, stop):
        own = scores[offsets[q] : offsets[q + 1]]
        order = _descending(own)
        ranked = own[order].astype(np.float64)
        labels = (order < positives[q]).astype(np.float64)
        sort = _soft_sort(ranked, min(k, len(own)), tau)
        relevance = np.array([_dot(row, labels) for row in sort])
        values[q], by_relevance = _average_precision(relevance)
        if len(slopes):
            slopes[offsets[q] + order] = _score_gradient(ranked, labels, sort, relevance, by_relevance / tau)


@kernel
def _descending(scores: np.ndarray) -> np.ndarray:
    """argsort(-scores), by way of buckets: on a few hundred scores, quicksort is slowed by mispredicted branches."""
    length = len(scores)
    top = scores.max()
    span = np.float64(top) - scores.min()
    if length > 4096 or not 1e-30 < span < np.inf:
        return np.argsort(-scores, kind="mergesort")
    bucket = ((np.float64(top) - scores) * (2 * length / span)).astype(np.int64)
    ends = np.zeros(2 * length + 2, np.int64)
    for i in range(length):
        ends[bucket[i] + 1] += 1
    ends = np.cumsum(ends)
    if np.diff(ends).max() > 32:  # crowded buckets would make the insertion sort quadratic
        return np.argsort(-scores, kind="mergesort")
    order = np.empty(length, np.int64)
    for i in range(length):
        order[ends[bucket[i]]] = i
        ends[bucket[i]] += 1
    for i in range(1, length):
        moving = order[i]
        j = i
        while j and scores[order[j - 1]] < scores[moving]:
            order[j] = order[j - 1]
            j -= 1
        order[j] = moving
    return order


@kernel(fastmath=True)
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total


@kernel(fastmath=True)
def _soft_sort(ranked: np.ndarray, k: int, tau: float) -> np.ndarray:
    """The first k rows of the soft sort of descending scores [l], as [k, l]."""
    length = len(ranked)
    spread = np.empty(length)  # A 1: in sorted order, a running sum gives each row sum of A
    higher = 0.0
    total = ranked.sum()
    for j in range(length):
        spread[j] = (length - 2 * j) * ranked[j] + 2 * higher - total
        higher += ranked[j]
    sort = np.empty((k, length))
    # Row n + 1 is row n times exp(-2 s / tau), which saves the exponentials unless tau is so small that they overflow.
    by_ratio = 2 * k * (ranked[0] - ranked[-1]) / tau < 200
    ratio = np.exp(2 * (ranked[0] - ranked) / tau) if by_ratio else ranked
    for n in range(k):
        row = sort[n]
        if n and by_ratio:
            for j in range(length):
                row[j] = sort[n - 1, j] * ratio[j]
        else:
            slope = length - 1 - 2 * n
            peak = slope * ranked[n] - spread[n]  # row n is largest at the n-th score
            for j in range(length):
                row[j] = np.exp(max((slope * ranked[j] - spread[j] - peak) / tau, -500.0))
        mass = 0.0
        for j in range(length):
            mass += row[j]
        for j in range(length):
            row[j] *= 1 / mass
    return sort


@kernel
def _average_precision(relevance: np.ndarray) -> tuple[float, np.ndarray]:
    """AP from the soft relevance r [k] of each rank, and its gradient in r."""
    ranks = np.arange(1, len(relevance) + 1)
    precision = np.cumsum(relevance) / ranks
    hits = relevance.sum() + EPSILON
    value = (relevance * precision).sum() / hits
    later = np.cumsum((relevance / ranks)[::-1])[::-1]
    return value, (precision + later - value) / hits


@kernel(fastmath=True)
def _score_gradient(
    ranked: np.ndarray, labels: np.ndarray, sort: np.ndarray, relevance: np.ndarray, by_relevance: np.ndarray
) -> np.ndarray:
    """The gradient in the descending scores [l], through the softmax and then through (l + 1 - 2n) s - A 1."""
    length = len(ranked)
    gradient = np.zeros(length)
    by_spread = np.zeros(length)
    for n in range(len(sort)):
        for j in range(length):
            by_logit = by_relevance[n] * sort[n, j] * (labels[j] - relevance[n])
            gradient[j] += (length - 1 - 2 * n) * by_logit
            by_spread[j] -= by_logit
    # Score j gets sum_i (g_j + g_i) sign(s_j - s_i). Binary codes tie often, and a tie's sign is 0, so go by groups.
    first = 0
    higher = 0.0
    total = by_spread.sum()
    while first < length:
        end = first + 1
        level = by_spread[first]
        while end < length and ranked[end] == ranked[first]:
            level += by_spread[end]
            end += 1
        for j in range(first, end):
            gradient[j] += by_spread[j] * (length - end - first) + total - level - 2 * higher
        first = end
        higher = higher + level
    return gradient
