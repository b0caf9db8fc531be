"""How often other items came near a history's items, counted by walking the log."""

import numba
import numpy as np

from recbole_vq.kernels.links import AFTER, BEFORE, ITEM, NONE, OLDER, USER

CHANNELS = ("follows", "precedes", "beside", "shared", "next", "transition")
"""After and before a source, by lag; in its basket; in one history with it; straight after it; and
log(1 + gain · follows)."""
FOLLOWS, PRECEDES, BESIDE, SHARED, NEXT, TRANSITION = range(len(CHANNELS))
_WIDTH = 8  # Whole vector registers.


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
    """The items met [n], and their counts [n, mixes, channel], summed over `sources` by `shares` [sources, mixes].

    Of a source's events only the newest `limits` are walked, and its counts are scaled up for the rest. A walk goes
    `len(lag_weights)` places each way. `slots` [items] must be zeros.
    """
    nodes, baskets, weights, newest, item_counts, user_counts = log
    reach, mixes = len(lag_weights), shares.shape[1]
    capacity = min(len(slots), 2 * reach * limits.sum())
    items, totals = np.empty(capacity, np.int64), np.empty((capacity, mixes, _WIDTH), np.float32)
    own, met = np.empty((capacity, _WIDTH), np.float32), np.empty(capacity, np.int64)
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
                            _clear(own, totals, size)
                            items[size] = item
                            size += 1
                            slots[item] = size
                        row = slots[item] - 1
                        if own[row, SHARED] == 0:
                            met[count] = row
                            count += 1
                        own[row, SHARED] += closeness
                        own[row, channel] += lag_weights[lag]
                        own[row, NEXT] += lag == 0 and channel == FOLLOWS
                        if len(baskets) and baskets[other] == baskets[event]:
                            own[row, BESIDE] += closeness
                        lag += 1
                    other = nodes[other, link]
            event, walked = nodes[event, OLDER], walked + 1
        scale = np.float32(item_counts[source] / max(walked, 1))
        _mix_in(own, met[:count], scale, np.float32(gain), shares[place], totals)
    return items[:size], totals[:size]


@numba.njit(cache=True, nogil=True, inline="always")
def _clear(own: np.ndarray, totals: np.ndarray, row: int) -> None:
    for channel in range(_WIDTH):
        own[row, channel] = 0
    for mix in range(totals.shape[1]):
        for channel in range(_WIDTH):
            totals[row, mix, channel] = 0


@numba.njit(cache=True, nogil=True, fastmath=True)
def _mix_in(
    own: np.ndarray, rows: np.ndarray, scale: np.float32, gain: np.float32, shares: np.ndarray, totals: np.ndarray
) -> None:
    """Add one source's counts to the totals, and clear them."""
    for row in rows:
        if own[row, FOLLOWS]:
            own[row, TRANSITION] = np.log(np.float32(1) + gain * scale * own[row, FOLLOWS]) / scale
        for mix in range(len(shares)):
            share = shares[mix] * scale
            for channel in range(_WIDTH):
                totals[row, mix, channel] += share * own[row, channel]
        for channel in range(_WIDTH):
            own[row, channel] = 0
