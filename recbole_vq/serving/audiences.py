"""The users who are most likely to want an item. It reads the events of a few items, and makes no user's list."""

from collections.abc import Iterator

import numpy as np

from recbole_vq.corpus.links import ITEM, USER
from recbole_vq.families.counts.kernels.postings import EVENT
from recbole_vq.families.counts.people import limited_weights, people_in
from recbole_vq.families.counts.reading import Reader
from recbole_vq.families.counts.selling import DAY, selling_now
from recbole_vq.families.counts.together import companions, fading
from recbole_vq.families.search.ranks import top_k
from recbole_vq.serving.batches import Columns, objects
from recbole_vq.serving.ids import Finder, Ids
from recbole_vq.serving.options.values import checked_number, checked_switch
from recbole_vq.serving.served import Served
from recbole_vq.store.log import EventLog

USUAL_SIZE = 100
_HALF_LIFE = 180 * DAY
_ACTIVE_HALF_LIFE = 90 * DAY
_NEIGHBOURS = 40
_FEW_BUYERS = 5
"""With this many buyers, an item's neighbours come half from its baskets and half from its text."""
_MANY_EVENTS = 200
"""With this many, its text is not read."""
_OWN_EVENTS = 200_000
_EVENTS_PER_NEIGHBOUR = 5_000
_NEIGHBOURS_SHARE = 0.5
_ACTIVITY_SHARE = 0.2
_FEW_EVENTS = 10
"""Added to a user's events and to their items, so that a short history shows no habit of buying again."""


def audience_tables(served: Served, items: Ids, k: int, exclude_seen: bool | None, finder: Finder) -> Iterator[Columns]:
    """A table for each known item, and at least one. The arguments are checked before the first is asked for."""
    k = checked_number(k, "k", least=1)
    if exclude_seen is None:
        exclude_seen = not served.state.info["recommend_seen"]
    exclude_seen = checked_switch(exclude_seen, "exclude_seen")
    with served.lock:
        numbers = finder.find(served.state.items, items, "item").tolist()
    if not numbers:
        return iter([_table("", [], np.zeros(0))])
    return (_audience(served, item, k, exclude_seen) for item in numbers)


def _audience(served: Served, item: int, k: int, exclude_seen: bool) -> Columns:
    state = served.state
    if state.log.item_counts[item] < _MANY_EVENTS:
        served.index_words()
    with served.lock:
        log = state.log
        owners = log.owners()
        scores = log.by_owner(_scores(served, item))
        scores[log.by_owner(log.user_counts) == 0] = -np.inf
        scores[owners[log.view(_Dislikes).users_of(item)]] = -np.inf
        if exclude_seen:
            everyone = _newest_events(log, np.array([item]), len(log))
            scores[owners[log.nodes[everyone, USER]]] = -np.inf
        users = np.flatnonzero(scores > -np.inf)
        users = users[top_k(scores[users], min(k, len(users)), users)]
        return _table(state.items.ids[item], [state.users.ids[user] for user in users.tolist()], scores[users])


def _table(item_id: str, user_ids: list[str], scores: np.ndarray) -> Columns:
    return {
        "item_id": objects([item_id] * len(user_ids)),
        "rank": np.arange(1, len(user_ids) + 1),
        "user_id": objects(user_ids),
        "score": scores.astype(np.float32),
    }


def _scores(served: Served, item: int) -> np.ndarray:
    """[users]: their events with the item, with its neighbours and with anything, times their habit of buying again."""
    log = served.state.log
    scores = _faded_counts(log, np.array([item]), np.ones(1), _OWN_EVENTS, power=1)
    neighbours, shares = _neighbours(served, item)
    scores += _NEIGHBOURS_SHARE * _faded_counts(log, neighbours, shares, _EVENTS_PER_NEIGHBOUR, power=0.5)
    sales = selling_now(log)
    chance = max(sales[item] / (sales.sum() or 1), 0.1 / len(sales))
    if len(log):
        activity = log.user_counts * fading(log, log.times[log.last_of_user], _ACTIVE_HALF_LIFE)
        scores += _ACTIVITY_SHARE * chance * activity
    repeats = (log.user_counts + _FEW_EVENTS) / (people_in(log).items_of_user + _FEW_EVENTS)
    return (scores * np.sqrt(repeats)).astype(np.float32)


def _neighbours(served: Served, item: int) -> tuple[np.ndarray, np.ndarray]:
    """Items whose buyers may want this one, and their shares. For a new item, those that read most like it."""
    log = served.state.log
    buyers = people_in(log).of_item
    items, shares = _leading(*companions(log, item), served.state.tie_order)
    if log.item_counts[item] >= _MANY_EVENTS:
        return items, shares
    others = buyers > 0
    others[item] = False
    by_text = _alike_by_text(served, item, others)
    if not by_text:
        return items, shares
    trust = buyers[item] / (buyers[item] + _FEW_BUYERS)
    parts = [(items, trust * shares), *((own, (1 - trust) / len(by_text) * values) for own, values in by_text)]
    items, places = np.unique(np.concatenate([own for own, _ in parts]), return_inverse=True)
    return items, np.bincount(places, np.concatenate([values for _, values in parts]), len(items))


def _alike_by_text(served: Served, item: int, others: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """The `_leading` of the `others` [items] of bool: by words and by meaning, as far as the model has either."""
    tie_order = served.state.tie_order
    likeness = served.words().likeness(item)
    items = np.flatnonzero(others & (likeness > 0))
    found = [_leading(items, likeness[items] ** 2, tie_order)]
    meaning = served.meaning()
    if meaning is not None and (vector := meaning.vector_of(item)) is not None:
        near = meaning.nearness(vector)
        items = near.nearest(_NEIGHBOURS, others)
        found.append(_leading(items, near.of(items).clip(0) ** 2, tie_order))
    return [pair for pair in found if len(pair[0])]


def _leading(items: np.ndarray, values: np.ndarray, tie_order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The items with the highest values, and shares that go by their squares and add up to 1."""
    best = top_k(values, _NEIGHBOURS, tie_order[items])
    squares = values[best].astype(np.float64) ** 2
    return items[best], squares / (squares.sum() or 1)


def _faded_counts(log: EventLog, items: np.ndarray, shares: np.ndarray, depth: int, *, power: float) -> np.ndarray:
    """[users]: Σ over `items` of its share · (the user's faded count of it) ^ `power`, from its newest events."""
    events = _newest_events(log, items, depth)
    places = np.arange(len(items)).repeat(np.minimum(log.item_counts[items], depth))
    gains = limited_weights(log, events) * fading(log, log.times[events], _HALF_LIFE)
    pairs, pair_of_event = np.unique(places << 32 | log.nodes[events, USER], return_inverse=True)
    counts = np.bincount(pair_of_event, gains, len(pairs))
    sums = np.bincount(pairs & 0xFFFFFFFF, shares[pairs >> 32] * counts**power, len(log.user_counts))
    return sums.astype(np.float64)


def _newest_events(log: EventLog, items: np.ndarray, depth: int) -> np.ndarray:
    """Up to `depth` liked events of each of the distinct `items` in turn."""
    entries, starts = log.view(Reader).newest(items, depth, by_people=False)
    stops = starts + np.minimum(log.item_counts[items], depth)
    own = [entries[start:stop, EVENT] for start, stop in zip(starts.tolist(), stops.tolist(), strict=True)]
    return np.concatenate([np.zeros(0, dtype=np.int64), *own])


class _Dislikes:
    """A view of a log: its dislikes, which no item's chain holds."""

    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._read = 0
        self._nodes = log.nodes[:0]

    def users_of(self, item: int) -> np.ndarray:
        log = self._log
        if self._read < len(log):
            new = slice(self._read, None)
            self._nodes = np.concatenate([self._nodes, log.nodes[new][log.weights[new] < 0]])
            self._read = len(log)
        return self._nodes[self._nodes[:, ITEM] == item, USER]
