"""What every ranker reads: an item's popularity, and the size and habits of the history."""

import numpy as np

from recbole_vq.corpus.links import BEFORE, ITEM, NONE
from recbole_vq.families.counts.kernels.people import PASSED_OVER, RETURNED
from recbole_vq.families.counts.kernels.sparse_counts import mark, unmark
from recbole_vq.families.counts.people import people_in
from recbole_vq.kernels.jit import kernel
from recbole_vq.ranker.evidence import Evidence
from recbole_vq.ranker.fast_math import fill_row, log1p
from recbole_vq.ranker.group import FeatureGroup, Names, named

POPULARITY = "context.popularity"
"""It counts other users alone."""


class Context(FeatureGroup):
    name = "context"
    features = named(name, "popularity bought_again last_popularity length baskets last_basket repeats")
    is_optional = False
    reads_history = False

    def refresh(self) -> None:
        log = self.log
        people = people_in(log)
        self._arrays = log.nodes, people.marks, people.of_item, people.returned, log.last_of_user

    def fill(self, evidence: Evidence, items: np.ndarray, out: np.ndarray) -> Names:
        distinct = len(evidence.profile[0])
        _fill(self._arrays, evidence.user, evidence.events, evidence.ages, distinct, items, evidence.slots, out)
        return self.features


@kernel(error_model="numpy")
def _fill(
    log: tuple[np.ndarray, ...],
    user: int,
    events: np.ndarray,
    ages: np.ndarray,
    distinct: int,
    items: np.ndarray,
    slots: np.ndarray,
    out: np.ndarray,
) -> None:
    """The log may hold more or fewer of this user's events than the history does, so it is read without them."""
    nodes, marks, people, returned, last_of_user = log
    own = np.zeros(len(items) + 1, np.int32)  # The marks. Entry 0 takes the items that are no candidates.
    event = last_of_user[user] if 0 <= user < len(last_of_user) else NONE
    mark(slots, items)
    while event != NONE:
        own[slots[nodes[event, ITEM]]] += marks[event]
        event = nodes[event, BEFORE]
    unmark(slots, items)
    for column in range(len(items)):
        others = people[items[column]] - (own[column + 1] != PASSED_OVER)
        came_back = returned[items[column]] - (own[column + 1] == RETURNED)
        out[0, column] = log1p(others)
        # A buyer's expected number of purchases, if each is followed by another as often as a first one was.
        out[1, column] = np.log(np.float32((others + 2) / (others - came_back + 2)))
    if not len(events):
        return
    in_last = 0
    for age in ages:
        in_last += age == 0
    fill_row(out, 2, log1p(people[events[-1]]))
    fill_row(out, 3, log1p(len(ages)))
    fill_row(out, 4, log1p(ages[0]))
    fill_row(out, 5, log1p(in_last))
    fill_row(out, 6, np.float32(1 - distinct / len(ages)))
