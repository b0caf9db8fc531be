"""How many different users had each item, which tells how often it is bought again."""

import numpy as np

from recbole_vq.corpus.links import ITEM, USER, count_buyers
from recbole_vq.store.log import EventLog, padded


class Buyers:
    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._counted = 0
        self._counts = np.zeros(0, dtype=np.int32)

    def counts(self) -> np.ndarray:
        """[items]. Only the users with new events are read again."""
        log = self._log
        self._counts = padded(self._counts, len(log.item_counts), 0)
        if self._counted == 0:
            self._counts = count_buyers(log.nodes, log.weights, log.last_of_user, len(log.item_counts))
        elif self._counted < len(log):
            events = self._events_of_changed_users()
            events = events[log.weights[events] >= 0]
            pairs = log.nodes[events, USER].astype(np.int64) << 32 | log.nodes[events, ITEM]
            firsts = events[np.unique(pairs, return_index=True)[1]]
            np.add.at(self._counts, log.nodes[firsts[firsts >= self._counted], ITEM], np.int32(1))
        self._counted = len(log)
        return self._counts

    def _events_of_changed_users(self) -> np.ndarray:
        users = np.unique(self._log.nodes[self._counted :, USER])
        return np.sort(np.concatenate([self._log.numbers_of(user) for user in users]))
