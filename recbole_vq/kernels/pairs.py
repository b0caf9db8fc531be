"""How often other items came near a history's items, counted by walking the log."""

import numba
import numpy as np

from recbole_vq.kernels.links import AFTER, BEFORE, ITEM, NONE, OLDER, USER

FOLLOWS, PRECEDES, BESIDE, SHARED, TRANSITION = range(5)
"""By lag after and before a source; in its basket; in one history with it; log(1 + gain · FOLLOWS)."""
CHANNELS = 5


@numba.njit(cache=True, nogil=True, fastmath=True)
def pair_counts(
    log: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    sources: np.ndarray,
    limits: np.ndarray,
    shares: np.ndarray,
    lag_weights: np.ndarray,
    gain: float,
    skipped_user: int,
    slots: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The items met [n], and their counts [n, mixes, CHANNELS], summed over `sources` by `shares` [sources, mixes].

    Of a source's events only the newest `limits` are walked, and its counts are scaled up for the rest. A walk goes
    `len(lag_weights)` places each way. `slots` [items] must be zeros, and is left so.
    """
    nodes, baskets, weights, newest, item_counts, user_counts = log
    reach, mixes = len(lag_weights), shares.shape[1]
    capacity = min(len(slots), 2 * reach * limits.sum())
    items, totals = np.empty(capacity, np.int64), np.empty((capacity, mixes, CHANNELS), np.float32)
    own, met = np.empty((capacity, TRANSITION), np.float32), np.empty(capacity, np.int64)
    size = 0
    for place, source in enumerate(sources):
        count = walked = 0
        event = newest[source]
        while event != NONE and walked < limits[place]:
            user = nodes[event, USER]
            closeness = np.float32(1 / np.sqrt(user_counts[user]))
            for link, channel in ((AFTER, FOLLOWS), (BEFORE, PRECEDES)):
                other, lag = nodes[event, link] if user != skipped_user else NONE, 0
                while other != NONE and lag < reach:
                    if weights[other] >= 0:
                        item = nodes[other, ITEM]
                        if slots[item] == 0:
                            items[size], own[size], totals[size] = item, 0, 0
                            size += 1
                            slots[item] = size
                        row = slots[item] - 1
                        if own[row, SHARED] == 0:
                            met[count] = row
                            count += 1
                        own[row, SHARED] += closeness
                        own[row, channel] += lag_weights[lag]
                        if len(baskets) and baskets[other] == baskets[event]:
                            own[row, BESIDE] += closeness
                        lag += 1
                    other = nodes[other, link]
            event, walked = nodes[event, OLDER], walked + 1

        scale = np.float32(item_counts[source] / max(walked, 1))
        for row in met[:count]:
            follows = own[row, FOLLOWS]
            transition = np.log1p(np.float32(gain) * scale * follows) if follows else np.float32(0)
            for mix in range(mixes):
                share = shares[place, mix]
                for channel in range(TRANSITION):
                    totals[row, mix, channel] += share * scale * own[row, channel]
                totals[row, mix, TRANSITION] += share * transition
            for channel in range(TRANSITION):
                own[row, channel] = 0
    for item in items[:size]:
        slots[item] = 0
    return items[:size], totals[:size]
