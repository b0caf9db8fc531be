"""Which items a user has been shown again and again at one placement, with no response."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from recbole_vq.corpus.erasure import user_number
from recbole_vq.serving.impact.records import Response, ShownList
from recbole_vq.store.shown import NO_PLACEMENT, Record
from recbole_vq.store.state import State

SHOWINGS = 5
"""An item that was ignored this often is tired,"""
LATEST_RECORDS = 50
"""among this many of the user's latest lists and responses,"""
SECONDS = 7 * 86_400
"""as far as those are no older than this."""


def user_numbers(state: State, user: str) -> list[int]:
    """Those under which the user's records may be: a customer's, and those of their visitors."""
    [place] = state.users.find([user]).tolist()
    return [*map(user_number, state.ids_of(place) if place >= 0 else [user])]


def tired_items(state: State, user: str, records: Sequence[Record], *, is_later_page: bool) -> list[str]:
    """From the user's latest `records`, newest first. Only showings after their last event with an item count.

    A later page goes by what was tired when the first was made, or the pages would not join up.
    """
    records = [record for record in records if not record.is_erased(state.erasures)]
    if is_later_page:
        first_page = next((place for place, record in enumerate(records) if _is_first_page(record)), -1)
        records = records[first_page + 1 :][:LATEST_RECORDS]
    showings = defaultdict(list)
    for record in records:
        for item in ShownList.of(record).items if record.placement != NO_PLACEMENT else ():
            showings[item].append(record.time)
    tiring_since = {item: times[SHOWINGS - 1] for item, times in showings.items() if len(times) >= SHOWINGS}
    if not tiring_since:
        return []
    responded = _last_responses(state, user, records, min(tiring_since.values()))
    return [item for item, since in tiring_since.items() if responded.get(item, -math.inf) < since]


def _is_first_page(record: Record) -> bool:
    return record.placement != NO_PLACEMENT and not ShownList.of(record).offset


def _last_responses(state: State, user: str, records: Sequence[Record], since: float) -> dict[str, float]:
    """By item, the time of the user's last event with it."""
    responses = [(record.time, Response.of(record).item) for record in records if record.placement == NO_PLACEMENT]
    [place] = state.users.find([user]).tolist()
    if place >= 0:
        numbers = state.log.numbers_of(place)
        times = state.times_of(numbers)
        recent = np.flatnonzero(times >= since)
        items = [state.items.ids[item] for item in state.log.events(numbers[recent]).items.tolist()]
        responses += zip(times[recent].tolist(), items, strict=True)
    return {item: moment for moment, item in sorted(responses)}
