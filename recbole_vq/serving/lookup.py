"""Finding users and items by text, and a user's history, for a person who explores a model."""

import math
from itertools import islice
from typing import Any

import numpy as np

from recbole_vq.errors import SettingsError
from recbole_vq.serving.options.values import checked_number
from recbole_vq.serving.search.spelling import words_of
from recbole_vq.serving.search.words import MOST_WORDS
from recbole_vq.serving.served import Served

_PART_OF_AN_ID = 0.5
"""How close such a match is, beside those of `search/spelling.py`."""


def history_of(served: Served, user: str, limit: int, offset: int) -> list[dict[str, Any]]:
    state = served.state
    page = _page(limit, offset)
    with served.lock:
        if (number := int(state.users.find([user])[0])) < 0:
            return []
        numbers = state.log.numbers_of(number)[::-1][page]
        events = state.log.events(numbers)
        times = state.times_of(numbers)
        weights = state.log.weights[numbers]
    return [
        {
            "item_id": state.items.ids[item],
            "text": state.texts[item],
            "time": None if math.isnan(times[row]) else float(times[row]),
            "kind": None if events.kinds is None else events.kind_names[events.kinds[row]],
            "disliked": bool(weights[row] < 0),
        }
        for row, item in enumerate(events.items.tolist())
    ]


def find_users(served: Served, text: str, limit: int, offset: int) -> list[dict[str, Any]]:
    """The id itself, and then by their events those that hold every part. Ids are only added, so no lock is held."""
    names = served.state.users
    page = _page(limit, offset)
    parts = _parts(text)
    with served.lock:
        counts = served.state.log.by_owner(served.state.log.user_counts)
        users = served.state.user_numbers()
        [exact] = names.find([text.strip()])
    order = users[np.lexsort((-counts[users], users != exact))].tolist()
    found = (user for user in order if user == exact or all(part in names.ids[user].casefold() for part in parts))
    chosen = islice(found, min(page.start, len(order)), min(page.stop, len(order)))
    return [{"user_id": names.ids[user], "events": int(counts[user])} for user in chosen]


def find_items(served: Served, text: str, limit: int, offset: int) -> list[dict[str, Any]]:
    """The id itself, and then the items that match every part: the closest first, and among those the most sold."""
    state = served.state
    page = _page(limit, offset)
    parts = _parts(text)
    if parts:
        served.index_words()
    with served.lock:
        counts = state.log.item_counts.copy()
        offered = state.offered
        [exact] = state.items.find([text.strip()])
        by_words = [_by_words(served, part, is_last=part == parts[-1]) for part in parts]
    closeness = np.ones(len(counts))
    for part, own in zip(parts, by_words, strict=True):
        closeness *= np.maximum(own, _PART_OF_AN_ID * _in_ids(state.items.ids[: len(counts)], part))
    if exact >= 0:
        closeness[exact] = 2
    items = np.flatnonzero(closeness)
    found = items[np.lexsort((-counts[items], -closeness[items]))][page].tolist()
    return [{"item_id": state.items.ids[at], "text": state.texts[at], "retired": not offered[at]} for at in found]


def _by_words(served: Served, part: str, *, is_last: bool) -> np.ndarray:
    """[items]: the closeness to all the words of a part, such as "t-light"."""
    index = served.words()
    words = words_of(part)[:MOST_WORDS]
    closeness = np.full(len(index.lengths), float(bool(words)))
    for word in words:
        closeness *= index.match(word, unfinished=is_last and word == words[-1]).closeness
    return closeness


def _in_ids(ids: list[str], part: str) -> np.ndarray:
    """[items] of bool. Letters alone must begin the id, which may be made of words too."""
    if part.isalpha():
        return np.array([each.casefold().startswith(part) for each in ids], dtype=bool)
    return np.array([part in each.casefold() for each in ids], dtype=bool)


def _parts(text: str) -> list[str]:
    parts = text.casefold().split()
    if len(parts) > MOST_WORDS:
        raise SettingsError(f"A search holds at most {MOST_WORDS} words. Use fewer.")
    return parts


def _page(limit: int, offset: int) -> slice:
    start = checked_number(offset, "offset", least=0)
    return slice(start, start + checked_number(limit, "limit", least=1))
