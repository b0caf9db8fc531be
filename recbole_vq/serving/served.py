"""One opened folder, with what is derived from its items to answer requests."""

from typing import Any, NamedTuple

import numpy as np

from recbole_vq.families.query import Query
from recbole_vq.families.scorer import Scorer
from recbole_vq.serving.scoring import checked, current_inputs, full_scorer
from recbole_vq.store.opened import Opened


class Groups(NamedTuple):
    """The items by their value of an attribute. `numbers` [items] is -1 where there is none."""

    numbers: np.ndarray
    by_value: dict[Any, int]


class Served:
    """Hold `lock` while you use this or its `state`: scorers read the log, and bring their counts up to date."""

    def __init__(self, opened: Opened) -> None:
        self.opened, self.state, self.lock = opened, opened.state, opened.lock
        checked(current_inputs(self.state))
        self.has_scored = False
        self._edition = self.state.edition
        self._derived: dict[Any, Any] = {}

    def __reduce__(self) -> tuple[type, tuple[Opened]]:
        return Served, (self.opened,)

    @property
    def derived(self) -> dict[Any, Any]:
        """Emptied when the items change."""
        if self._edition != self.state.edition:
            self._edition, self._derived = self.state.edition, {}
        return self._derived

    def scorer(self) -> Scorer:
        if Scorer not in self.derived:
            self.derived[Scorer] = full_scorer(current_inputs(self.state))
            self.has_scored = True
        return self.derived[Scorer]

    def warm_up(self) -> None:
        """Do what the first request would otherwise wait for."""
        with self.lock:
            state, nothing = self.state, [np.zeros(0, dtype=np.int64)]
            if Scorer not in self.derived and len(state.users):
                scores = self.scorer().shortlist([Query(state.log.history(0), 0)], state.offered, nothing)
                scores.top(1, state.offered, nothing)

    def groups(self, attribute: str) -> Groups:
        """Text that differs only in case is one value."""
        if (Groups, attribute) not in self.derived:
            by_value: dict[Any, int] = {}
            values = (value.casefold() if type(value) is str else value for value in self.state.attributes[attribute])
            numbers = [
                -1 if each == "" or each != each else by_value.setdefault(each, len(by_value)) for each in values
            ]
            self.derived[Groups, attribute] = Groups(np.array(numbers, dtype=np.int32), by_value)
        return self.derived[Groups, attribute]
