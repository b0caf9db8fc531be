"""Cosines between bags of words."""

import numba
import numpy as np


@numba.njit(cache=True, nogil=True)
def word_cosines(
    words: np.ndarray, weights: np.ndarray, sources: np.ndarray, shares: np.ndarray, items: np.ndarray
) -> np.ndarray:
    """[items, mixes]: each item's cosines with `sources`, summed by `shares` [sources, mixes].

    `words` and `weights` [all items, width] are unit vectors, each ended by the word 0.
    """
    size = 2
    while size < 2 * len(sources) * words.shape[1]:
        size *= 2
    keys, sums = np.zeros(size, dtype=np.int32), np.zeros((size, shares.shape[1]), dtype=np.float32)
    for place, source in enumerate(sources):
        for at, word in enumerate(words[source]):
            if word == 0:
                break
            slot = _slot(keys, word)
            keys[slot] = word
            for mix in range(shares.shape[1]):
                sums[slot, mix] += shares[place, mix] * weights[source, at]
    cosines = np.zeros((len(items), shares.shape[1]), dtype=np.float32)
    for row, item in enumerate(items):
        for at, word in enumerate(words[item]):
            if word == 0:
                break
            slot = _slot(keys, word)
            if keys[slot]:
                for mix in range(shares.shape[1]):
                    cosines[row, mix] += weights[item, at] * sums[slot, mix]
    return cosines


@numba.njit(cache=True, nogil=True, inline="always")
def _slot(keys: np.ndarray, word: int) -> int:
    slot = word & (len(keys) - 1)
    while keys[slot] != 0 and keys[slot] != word:
        slot = (slot + 1) & (len(keys) - 1)
    return slot
