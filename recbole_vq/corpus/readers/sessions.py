"""Joining rows that each hold one prefix of a session, and nothing that says of which."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

Items = tuple[str, ...]


def join_prefixes(rows: Mapping[str, Sequence[str]], window: int) -> dict[str, list[str]] | None:
    """Sessions whose prefixes are the `rows`, each a history of at most `window` items and then a target.

    A session has the key of its first row. The result is None unless most rows with a past continue another.
    """
    waiting: dict[Items, list[str]] = defaultdict(list)
    for key, items in reversed(list(rows.items())):
        waiting[tuple(items[:-1])].append(key)
    ends = {tuple(items[-window:]) for items in rows.values()}
    continuing = [history in ends for history, keys in waiting.items() if len(history) > 1 for _ in keys]
    if 2 * sum(continuing) <= len(continuing):
        return None

    def begin(history: Items) -> dict[str, list[str]]:
        return {key: list(rows[key]) for key in reversed(waiting.pop(history))}

    def step(items: list[str]) -> bool:
        if keys := waiting.get(tuple(items[-window:])):
            items.append(rows[keys.pop()][-1])
            return True
        return False

    def grow(sessions: dict[str, list[str]]) -> dict[str, list[str]]:
        # A step at a time, so that a row goes to a whole history sooner than to the end of a longer one.
        growing = list(sessions.values())
        while growing:
            growing = [items for items in growing if step(items)]
        return sessions

    firsts = [history for history in waiting if history not in ends]
    sessions = grow({key: items for history in firsts for key, items in begin(history).items()})
    # Repeated items can bring a history round again. Such a loop goes where a session passes its start.
    for items in list(sessions.values()) if any(waiting.values()) else ():
        place = window
        while place <= len(items):
            start = items[place - window : place]
            if keys := waiting.get(tuple(start)):
                key, trail = keys[-1], list(start)
                grow({key: trail})
                if trail[-window:] == start:
                    items[place:place] = trail[window:]
                else:
                    sessions[key] = trail
            else:
                place += 1
    for history in list(waiting):
        sessions |= grow(begin(history))
    return sessions
