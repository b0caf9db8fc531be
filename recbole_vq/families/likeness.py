"""Why a trained model scored an item highly: the parts of its score that lie above an ordinary item's."""

from collections.abc import Callable

import numpy as np

from recbole_vq.families.scorer import Reason

Lifts = list[list[tuple[float, Reason]]]
"""For each item, candidate reasons with how far each raised the score."""


def likeness_lifts(
    lifts: np.ndarray,
    items: np.ndarray,
    history: np.ndarray,
    sample: np.ndarray,
    vectors_of: Callable[[np.ndarray], np.ndarray],
) -> Lifts:
    """Name the part of a score that came from the `history`, which is `lifts` [items] above the `sample`'s mean.

    An item of the history is its own reason. Any other is "similar to" the history's nearest item, but only if it is
    a standard deviation nearer to it than the sample is. `vectors_of` gives vectors of one length.
    """
    history = np.unique(history)
    own = vectors_of(history)
    likeness = vectors_of(items) @ own.T
    nearest = likeness.argmax(1)
    ordinary = vectors_of(sample) @ own[nearest].T
    alike = likeness.max(1) > ordinary.mean(0) + ordinary.std(0)
    found: Lifts = []
    for at, repeated in enumerate(np.isin(items, history)):
        reason = Reason("chosen before") if repeated else Reason("similar to {}", int(history[nearest[at]]))
        found.append([(float(lifts[at]), reason)] if repeated or alike[at] else [])
    return found


def strongest_first(lifts: Lifts) -> list[list[Reason]]:
    """The reasons that raised a score."""
    ordered = (sorted(pairs, key=lambda pair: -pair[0]) for pairs in lifts)
    return [[reason for lift, reason in pairs if lift > 0] for pairs in ordered]
