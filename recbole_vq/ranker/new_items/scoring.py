"""Scoring items with no event on the scale of the ranker, which has never met one and would bury it."""

from collections.abc import Mapping
from typing import Self

import numpy as np

from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.ranker.counters import Counters
from recbole_vq.ranker.evidence import Evidence
from recbole_vq.ranker.network import RankerNetwork
from recbole_vq.ranker.new_items.features import Describer

PREFIX = "new_items."
"""Of its arrays among the ranker's."""
_WAITING = np.log([0.02, 0.1, 1e6])
_BOOSTS = np.log([1.4, 0.9, 9e-8])
"""What the odds of an item with no event are multiplied by, at each ratio of such items to the others.

A few are launches, which sell better than their look-alikes and must be shown to earn their first events. Past a tenth,
most are unsold stock, and their odds together grow no more.
"""


def stored(network: RankerNetwork, level: float, donors: np.ndarray) -> dict[str, np.ndarray]:
    arrays = {**network._asdict(), "level": np.array([level], dtype=np.float32), "donors": donors.astype(np.int32)}
    return {PREFIX + name: array for name, array in arrays.items()}


class NewItems:
    """Its network gives the log of an item's odds against all of a list's reference items together.

    Those are the candidates that the history lacks and that have events, with no filter on.
    """

    def __init__(self, inputs: ScorerInputs, counters: Counters, arrays: Mapping[str, np.ndarray]) -> None:
        self.describer = Describer(inputs, counters, arrays[PREFIX + "donors"])
        self._network = RankerNetwork(*(arrays[PREFIX + name] for name in RankerNetwork._fields))
        self._level = float(arrays[PREFIX + "level"][0])
        self._log = inputs.log
        self._counted = -1

    @classmethod
    def of(cls, inputs: ScorerInputs, counters: Counters) -> Self | None:
        arrays = inputs.arrays["ranker"]
        return cls(inputs, counters, arrays) if PREFIX + "donors" in arrays else None

    def waiting(self) -> np.ndarray | None:
        """[items] of bool: those with a text and no event. None if there is none."""
        if self._counted != len(self._log):
            has_text = self.describer.has_text
            waiting = has_text & (self._log.item_counts[: len(has_text)] == 0)
            count = int(np.count_nonzero(waiting))
            self._waiting = waiting if count else None
            self._boost = np.interp(np.log(max(count, 1) / max(len(waiting) - count, 1)), _WAITING, _BOOSTS)
            self._counted = len(self._log)
        return self._waiting

    def scores(self, evidence: Evidence, items: np.ndarray, reference: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Of `items` that are `waiting`, from the `reference` items and the ranker's `scores` of those."""
        features = self.describer.describe(evidence, items, reference).with_chances(scores)
        together = np.logaddexp.reduce(scores) if len(scores) else 0
        return self._network(features) + np.float32(together + self._level + self._boost)
