"""Events that were removed for good. The rule that chose them is kept, so that no export or copy brings them back."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from recbole_vq.corpus.corpus import Corpus, Removal
from recbole_vq.corpus.erasure import user_number
from recbole_vq.corpus.events import Events

logger = logging.getLogger(__name__)

Removals = Mapping[str, Removal]
"""By a random name, which tells one that a corpus has had already."""

_ODD_MULTIPLIER = np.int64(0x2545F4914F6CDD1D)


def id_hashes(ids: Sequence[str]) -> np.ndarray:
    """int64. An item's id is hashed as a user's is, since an export may respell either."""
    return np.fromiter(map(user_number, ids), np.int64, len(ids))


def pair_hashes(users: np.ndarray, items: np.ndarray) -> np.ndarray:
    """One int64 for each user with an item, from their `id_hashes`."""
    return (users * _ODD_MULTIPLIER) ^ items


def removed_rows(corpus: Corpus, removals: Removals) -> np.ndarray:
    """[events] of bool: those that any of `removals` takes."""
    events = replace(corpus.events, times=corpus.known_times())
    return removed_events(events, corpus.user_ids, corpus.items.ids, removals)


def removed_events(events: Events, user_ids: Sequence[str], item_ids: Sequence[str], removals: Removals) -> np.ndarray:
    """As `removed_rows`, for events whose times are NaN where unknown."""
    times = events.times
    assert times is not None
    is_removed = np.zeros(len(events), dtype=bool)
    for removal in removals.values():
        in_period = (removal.after <= times) & (times < removal.before)
        if removal.takes_untimed:
            in_period |= np.isnan(times)
        rows = np.flatnonzero(in_period)
        if len(rows):
            users = _hashes_of(user_ids, events.users[rows])
            items = _hashes_of(item_ids, events.items[rows])
            is_removed[rows[_is_named(removal, users, items)]] = True
    return is_removed


def is_removed_event(user: int, item: str, time: float, removals: Removals) -> bool:
    """For one event, whose user is known only by the `user_number`."""
    in_period = (removal for removal in removals.values() if removal.after <= time < removal.before)
    return any(_is_named(removal, np.array([user]), id_hashes([item]))[0] for removal in in_period)


def without_removed(corpus: Corpus, removals: Removals) -> Corpus:
    """Without the events that `removals` take. Those that the corpus has had already change nothing."""
    pending = {name: removal for name, removal in removals.items() if name not in corpus.removals}
    if not pending:
        return corpus
    is_removed = removed_rows(corpus, pending)
    if is_removed.any():
        logger.info(f"Dropped {np.count_nonzero(is_removed):,} rows: removed for good by remove-events")
        corpus = corpus.take(~is_removed)
    return replace(corpus, removals={**corpus.removals, **pending})


def first_free_moment(removals: Removals, now: float) -> Callable[[str, str], float]:
    """For a user and an item, the time for an event that happens `now`, such that no removal takes it.

    It is later than `now` only where the events that were removed were ahead of the clock.
    """
    ahead = [removal for removal in removals.values() if removal.before > now]

    def moment(user: str, item: str) -> float:
        ends = (removal.before for removal in ahead if _is_named(removal, id_hashes([user]), id_hashes([item])).any())
        return max(now, max(ends, default=-math.inf))

    return moment


def _is_named(removal: Removal, users: np.ndarray, items: np.ndarray) -> np.ndarray:
    is_named = np.ones(len(users), dtype=bool)
    if removal.users is not None:
        is_named &= np.isin(users, removal.users)
    if removal.items is not None:
        is_named &= np.isin(items, removal.items)
    if removal.pairs is not None:
        is_named &= np.isin(pair_hashes(users, items), removal.pairs)
    return is_named


def _hashes_of(ids: Sequence[str], numbers: np.ndarray) -> np.ndarray:
    """Each id is hashed once."""
    used, places = np.unique(numbers, return_inverse=True)
    return id_hashes([ids[number] for number in used.tolist()])[places]
