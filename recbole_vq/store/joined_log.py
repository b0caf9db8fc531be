"""A log in which a customer's history holds the events of their visitors too."""

from dataclasses import replace

import numpy as np

from recbole_vq.corpus.events import Events
from recbole_vq.store.log import EventLog


class JoinedLog(EventLog):
    """Joining moves no event, so that it is quick and all that was counted from the log stays valid.

    Until the log is stored and read again, other users' lists count the visitor and the customer as two people.
    """

    def __init__(self, events: Events, users: int, items: int) -> None:
        super().__init__(events, users, items)
        self._visitors: dict[int, list[int]] = {}

    def join(self, visitor: int, customer: int) -> None:
        brought = self._visitors.pop(visitor, [])
        self._visitors.setdefault(customer, []).extend([visitor, *brought])

    def numbers_of(self, user: int) -> np.ndarray:
        if user not in self._visitors:
            return super().numbers_of(user)
        numbers = np.concatenate([*map(super().numbers_of, [user, *self._visitors[user]])])
        return numbers[np.lexsort((numbers, self.times[numbers]))]

    def history(self, user: int) -> Events:
        events = super().history(user)
        if user not in self._visitors:
            return events
        return replace(events, users=np.full_like(events.users, user))

    def joined_events(self, numbers: np.ndarray | slice = slice(None)) -> Events:
        """As `events`, with each visitor's under the customer."""
        events = self.events(numbers)
        if not self._visitors:
            return events
        return replace(events, users=self.owners()[events.users])

    def owners(self) -> np.ndarray:
        """int32 [users]: for a visitor the customer, and for anyone else themselves."""
        owners = np.arange(len(self.last_of_user), dtype=np.int32)
        for customer, visitors in self._visitors.items():
            owners[visitors] = customer
        return owners

    def by_owner(self, values: np.ndarray) -> np.ndarray:
        """A copy of `values` [users] in which each visitor's is added to the customer's, and is 0 itself."""
        sums = values.copy()
        for customer, visitors in self._visitors.items():
            sums[customer] += values[visitors].sum()
            sums[visitors] = 0
        return sums
