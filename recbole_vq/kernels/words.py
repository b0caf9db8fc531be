"""Cosines between bags of words."""

import numpy as np

from recbole_vq.kernels.ahead import ask_for_range
from recbole_vq.kernels.jit import kernel

UNMADE = -1


@kernel(error_model="numpy")
def word_cosines(
    bags: tuple[np.ndarray, np.ndarray, np.ndarray],
    sources: np.ndarray,
    shares: np.ndarray,
    items: np.ndarray,
    slots: np.ndarray,
) -> np.ndarray:
    """[mixes, items]: each item's cosines with `sources`, summed by `shares` [mixes, sources].

    `bags` holds unit vectors: their lengths [all items], and their words and weights [all items, width]. If one that is
    needed has the length `UNMADE`, the result has no rows. `slots` [words] is scratch.
    """
    lengths, words, weights = bags
    for some in (sources, items):
        for item in some:
            if lengths[item] == UNMADE:
                return np.zeros((0, len(items)), np.float32)
            first = item * words.shape[1]
            ask_for_range(words, first, first + lengths[item])
            ask_for_range(weights, first, first + lengths[item])
    sums, size = np.zeros((1 + len(sources) * words.shape[1], len(shares)), np.float32), 0
    for place in range(len(sources)):
        source = sources[place]
        for at in range(lengths[source]):
            word = words[source, at]
            if not slots[word]:
                slots[word] = size = size + 1
            for mix in range(len(shares)):
                sums[slots[word], mix] += shares[mix, place] * weights[source, at]
    # Which words are shared cannot be predicted, so they are listed first, without a branch.
    shared, count = np.empty((len(items) * words.shape[1], 2), np.uint32), 0
    for column in range(len(items)):
        row = np.uint64(items[column])
        for at in range(lengths[row]):
            shared[np.uint64(count), 0], shared[np.uint64(count), 1] = column, at
            count += slots[words[row, at]] != 0
    cosines = np.zeros((len(shares), len(items)), np.float32)
    for place in range(count):
        where, word_at = shared[place, 0], shared[place, 1]
        row = np.uint64(items[where])
        slot, weight = slots[words[row, word_at]], weights[row, word_at]
        for mix in range(len(shares)):
            cosines[mix, where] += weight * sums[slot, mix]
    for source in sources:
        for at in range(lengths[source]):
            slots[words[source, at]] = 0
    return cosines
