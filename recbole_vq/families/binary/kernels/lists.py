"""Training lists for a listwise loss: some of a user's items, then items the user has not seen."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from recbole_vq.kernels.jit import kernel
from recbole_vq.kernels.threads import over_rows


class RankingLists(NamedTuple):
    """L lists of any lengths, end to end. A list's first `positives` items are relevant and the rest are not."""

    rows: np.ndarray  # [L], the position of each list's user among the users it was drawn for
    offsets: np.ndarray  # [L + 1]
    items: np.ndarray  # [P]
    positives: np.ndarray  # [L]


def draw_lists(
    histories: sp.csr_matrix,
    *,
    max_positives: int | None,
    negatives_per_list: int,
    negatives_per_positive: int,
    first_item: int,
    rng: np.random.Generator,
) -> RankingLists:
    """Deal each row of `histories` [Q, I], whose indices are sorted, at random into lists of even size.

    Negatives are drawn with replacement from the ids from `first_item` on that the row lacks.
    """
    seen = np.diff(histories.indptr)
    per_user = -(-seen // (max_positives or max(seen.max(), 1)))
    rows = np.repeat(np.arange(len(seen)), per_user)
    nth = np.arange(len(rows)) - (np.cumsum(per_user) - per_user)[rows]
    positives = seen[rows] // per_user[rows] + (nth < seen[rows] % per_user[rows])
    unseen = histories.shape[1] - first_item - seen[rows]
    negatives = np.where(unseen > 0, negatives_per_list + negatives_per_positive * positives, 0)
    offsets = np.concatenate([[0], np.cumsum(positives + negatives)])

    shuffled = histories.indices[np.argsort(np.repeat(np.arange(len(seen)), seen) + rng.random(histories.nnz) / 2)]
    lists = RankingLists(
        rows, offsets, rng.integers(2**32, size=offsets[-1], dtype=np.uint32).view(np.int32), positives
    )
    sources = np.cumsum(positives) - positives
    over_rows(_fill, len(rows), *lists, shuffled, sources, histories.indptr, histories.indices, unseen, first_item)
    return lists


@kernel
def _fill(
    start: int,
    stop: int,
    rows: np.ndarray,
    offsets: np.ndarray,
    items: np.ndarray,
    positives: np.ndarray,
    shuffled: np.ndarray,
    sources: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    unseen: np.ndarray,
    first_item: int,
) -> None:
    """Turn the random bits in `items` into item ids."""
    for q in range(start, stop):
        split = offsets[q] + positives[q]
        items[offsets[q] : split] = shuffled[sources[q] : sources[q] + positives[q]]
        history = indices[indptr[rows[q]] : indptr[rows[q] + 1]]
        for at in range(split, offsets[q + 1]):
            # The n-th unseen id is n plus the number of seen ids before it. Rejection would stall on a full history.
            nth = first_item + ((items[at] & 0xFFFFFFFF) * unseen[q] >> 32)
            low = 0
            span = len(history)
            while span > 1:
                half = span // 2
                low += half * (history[np.uint64(low + half)] - (low + half) <= nth)
                span -= half
            items[at] = nth + low + (history[low] - low <= nth)
