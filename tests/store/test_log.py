import numpy as np
import pytest
from planted import random_events

from recbole_vq.corpus.events import Events
from recbole_vq.corpus.links import NONE, OLDER
from recbole_vq.store.log import EventLog


def chain_of(log, item):
    event = log.newest_of_item[item]
    while event != NONE:
        yield event
        event = log.nodes[event, OLDER]


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_events_that_come_in_pieces_and_out_of_order_are_linked_as_sorting_would(seed, timed):
    events = random_events(seed, timed=timed, weighted=True)
    log = EventLog(events.take(slice(50)), 12, 15)
    for rows in np.array_split(np.arange(50, len(events)), 30):
        log.append(events.take(rows))
    times = events.times if timed else np.zeros(len(events))
    for user in range(12):
        own = sorted(np.flatnonzero(events.users == user), key=lambda event: times[event])
        assert log.history(user).items.tolist() == events.items[own].tolist()
    for item in range(15):
        liked = np.flatnonzero((events.items == item) & (events.weights >= 0))
        assert [*chain_of(log, item)] == sorted(liked, key=lambda at: (times[at], events.users[at], at), reverse=True)
        assert log.item_counts[item] == len(liked)


def test_baskets_are_the_column_or_else_equal_times_or_else_single_events():
    users, items = np.zeros(4, dtype=int), np.arange(4)
    times, baskets = np.array([1.0, 1, 2, 2]), np.array([7, 8, 8, 8])
    assert Events(users, items).basket_ages().tolist() == [3, 2, 1, 0]
    assert Events(users, items, times).basket_ages().tolist() == [1, 1, 0, 0]
    assert Events(users, items, times, baskets).basket_ages().tolist() == [1, 0, 0, 0]
