"""Selecting and sorting int64 keys in place, for use inside kernels. numba's own take seconds each to compile."""

import numpy as np
from numba.extending import register_jitable


@register_jitable
def largest_first(keys: np.ndarray, size: int, count: int) -> None:
    """Quickselect: move the `count` largest of the first `size` to the front, with the least of them last."""
    low = 0
    high = size
    while high - low > 1:
        middle = (low + high) // 2
        pivot = keys[middle]
        keys[middle] = keys[high - 1]
        edge = low
        for place in range(low, high - 1):
            value = keys[np.uint64(place)]
            keys[np.uint64(place)] = keys[np.uint64(edge)]
            keys[np.uint64(edge)] = value
            edge += value > pivot
        keys[high - 1] = keys[edge]
        keys[edge] = pivot
        if edge == count - 1:
            break
        if edge < count:
            low = edge + 1
        else:
            high = edge


@register_jitable
def sort_descending(keys: np.ndarray, size: int) -> None:
    """Shell's sort of the first `size`, which suits the few hundred that a selection leaves."""
    gap = size
    while gap > 1:
        gap = max(5 * gap // 11, 1)
        for place in range(gap, size):
            key = keys[place]
            hole = place
            while hole >= gap and keys[hole - gap] < key:
                keys[hole] = keys[hole - gap]
                hole = hole - gap
            keys[hole] = key
