"""Cosines between bags of words."""

import numpy as np

from recbole_vq.kernels.tallies import kernel


@kernel
def word_cosines(
    bags: tuple[np.ndarray, np.ndarray, np.ndarray],
    sources: np.ndarray,
    shares: np.ndarray,
    items: np.ndarray,
    slots: np.ndarray,
) -> np.ndarray:
    """[mixes, items]: each item's cosines with `sources`, summed by `shares` [mixes, sources].

    `bags` holds unit vectors: their lengths [all items], and their words and weights [all items, width]. `slots`
    [words] is scratch.
    """
    lengths, words, weights = bags
    # Row 0 stands for every word that no source has.
    sums, size = np.zeros((1 + len(sources) * words.shape[1], len(shares)), np.float32), 0
    for place in range(len(sources)):
        source = sources[place]
        for at in range(lengths[source]):
            word = words[source, at]
            if not slots[word]:
                slots[word] = size = size + 1
            for mix in range(len(shares)):
                sums[slots[word], mix] += shares[mix, place] * weights[source, at]
    cosines = np.empty((len(shares), len(items)), np.float32)
    for column in range(len(items)):
        item = np.uint64(items[column])
        for mix in range(len(shares)):
            total = np.float32(0)
            for at in range(lengths[item]):
                total += weights[item, at] * sums[slots[words[item, at]], mix]
            cosines[mix, column] = total
    for source in sources:
        for at in range(lengths[source]):
            slots[words[source, at]] = 0
    return cosines
