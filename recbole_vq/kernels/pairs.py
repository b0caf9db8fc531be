"""How often other items came near a history's items, counted by walking the log."""

import numba
import numpy as np

from recbole_vq.kernels.links import AFTER, BEFORE, ITEM, NONE, USER

CHANNELS = ("follows", "precedes", "beside", "shared", "next", "transition")
"""After and before a source, by lag; in its basket; in one history with it; straight after it; and
log(1 + gain · follows)."""
FOLLOWS, PRECEDES, BESIDE, SHARED, NEXT, TRANSITION = range(len(CHANNELS))
_WIDTH = 8  # Whole vector registers.


@numba.njit(cache=True, nogil=True, fastmath=True)
def pair_counts(
    log: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    events: np.ndarray,
    starts: np.ndarray,
    source_counts: np.ndarray,
    shares: np.ndarray,
    lag_weights: np.ndarray,
    gain: float,
    skipped_user: int,
    slots: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The items met [n], and their counts [n, mixes, channel], summed over the sources by `shares` [sources, mixes].

    Only the sources' `newest_events` are walked, and their counts are scaled up to `source_counts`. A walk goes
    `len(lag_weights)` places each way. `slots` [items] must be zeros.
    """
    nodes, baskets, weights, user_counts = log
    reach, mixes = len(lag_weights), shares.shape[1]
    capacity = min(len(slots), 2 * reach * len(events))
    items, totals = np.empty(capacity, np.int64), np.empty((capacity, mixes, _WIDTH), np.float32)
    own, met = np.empty((capacity, _WIDTH), np.float32), np.empty(capacity, np.int64)
    size = 0
    for place, source_count in enumerate(source_counts):
        count, walked = 0, events[starts[place] : starts[place + 1]]
        for event in walked:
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
        scale = np.float32(source_count / max(len(walked), 1))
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
