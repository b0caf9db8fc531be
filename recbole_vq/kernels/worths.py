"""What an event counts for, where that depends on the rest of its user's history."""

import numpy as np

from recbole_vq.kernels.jit import kernel
from recbole_vq.kernels.links import ITEM, events_up_to

FIRST, AGAIN, SMALL = range(3)
"""1 for a user's first event with an item; 1 for any later one; and 1 over the root of the size of its basket."""


@kernel(error_model="numpy")
def worths_of(
    log: tuple[np.ndarray, np.ndarray, np.ndarray],
    lasts: np.ndarray,
    below: int,
    kind: int,
    slots: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The liked events numbered under `below` of the users whose last events are `lasts`, and the worth of each."""
    nodes, baskets, weights = log
    events, size = np.empty(1024, np.int32), 0
    worths = np.empty(1024, np.float32)
    for last in lasts:
        own = events_up_to(nodes, last)
        own = own[(own < below) & (weights[own] >= 0)]
        if size + len(own) > len(events):
            events, worths = np.resize(events, 2 * (size + len(own))), np.resize(worths, 2 * (size + len(own)))
        opened = 0
        for place, event in enumerate(own):
            events[size + place] = event
            if kind != SMALL:
                is_repeat = slots[nodes[event, ITEM]] > 0
                worths[size + place] = is_repeat == (kind == AGAIN)
                slots[nodes[event, ITEM]] = 1
            elif place + 1 == len(own) or baskets[own[place + 1]] != baskets[event]:
                worths[size + opened : size + place + 1] = (place + 1 - opened) ** -0.5
                opened = place + 1
        for event in own:
            slots[nodes[event, ITEM]] = 0
        size += len(own)
    return events[:size], worths[:size]
