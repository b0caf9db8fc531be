"""Finding users and items by text, and a user's history, for a person who explores a model."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from recbole_vq.errors import SettingsError
from recbole_vq.serving.served import Served

_MOST_WORDS = 20


def history_of(served: Served, user: str, limit: int) -> list[dict[str, Any]]:
    state = served.state
    with served.lock:
        if (number := int(state.users.find([user])[0])) < 0:
            return []
        numbers = state.log.numbers_of(number)[::-1][: _checked(limit)]
        events, times, weights = state.log.events(numbers), state.times_of(numbers), state.log.weights[numbers]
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


def find_users(served: Served, text: str, limit: int) -> list[dict[str, Any]]:
    ids = served.state.users
    with served.lock:
        counts, exact = served.state.log.user_counts.copy(), ids.find([text.strip()])
    found = _matches([ids.ids], counts, exact, text, limit)
    return [{"user_id": ids.ids[user], "events": int(counts[user])} for user in found]


def find_items(served: Served, text: str, limit: int) -> list[dict[str, Any]]:
    state = served.state
    with served.lock:
        counts, offered, exact = state.log.item_counts.copy(), state.offered, state.items.find([text.strip()])
    found = _matches([state.items.ids, state.texts], counts, exact, text, limit)
    return [{"item_id": state.items.ids[at], "text": state.texts[at], "retired": not offered[at]} for at in found]


def _matches(fields: Sequence[list[str]], counts: np.ndarray, exact: np.ndarray, text: str, limit: int) -> list[int]:
    """The id itself, and then by their counts those that hold every word. The lists only grow, so no lock is held."""
    words, limit = text.casefold().split(), _checked(limit)
    if len(words) > _MOST_WORDS:
        raise SettingsError(f"A search holds at most {_MOST_WORDS} words. Use fewer.")
    found = exact[exact >= 0].tolist()
    for number in np.argsort(-counts, kind="stable").tolist():
        if len(found) >= limit:
            break
        searched = " ".join([field[number] for field in fields]).casefold()
        if all(word in searched for word in words) and number != exact[0]:
            found.append(number)
    return found


def _checked(limit: int) -> int:
    if type(limit) is not int or limit < 1:
        raise SettingsError(f"limit cannot be {limit!r}. Use a whole number from 1 up.")
    return limit
