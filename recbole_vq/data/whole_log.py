"""A log that is too large for RecBole's tables, as arrays, with a sample of its users at either end."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from recbole_vq.data.split import fingerprint
from recbole_vq.kernels.links import in_chain_order
from recbole_vq.schema.events import Events
from recbole_vq.tables.ids import basket_numbers

MOST_JUDGED_USERS, MOST_TRAINED_ITEMS = 10_000, 50_000


@dataclass(frozen=True)
class WholeLog:
    """`events` are by user and then oldest first, and the users are numbered at random.

    The model trains on the first `trained_users`, whose commonest items come first. Those from `first_judged` on have
    events held out.
    """

    events: Events
    user_ids: list[str]
    item_ids: list[str]
    trained_users: int
    first_judged: int

    @classmethod
    def of(cls, rows: pd.DataFrame, *, sample: int, seed: int) -> "WholeLog":
        """From the events of a `Log`. Either sample of users has about `sample` events at most."""
        users, items = rows["user_id"].array, rows["item_id"].array
        lengths = np.bincount(users.codes)
        user_order = np.random.default_rng(seed).permutation(np.flatnonzero(lengths))
        trained, judged = (_within(lengths[order], sample) for order in (user_order, user_order[::-1]))
        first_judged = len(user_order) - min(judged, MOST_JUDGED_USERS, (len(user_order) + 1) // 2)
        user_numbers = _places(user_order, len(lengths))[users.codes]

        # No held-out event has a say in which items the model gets.
        votes = np.bincount(items.codes[user_numbers < min(trained, first_judged)], minlength=len(items.categories))
        present = np.flatnonzero(np.bincount(items.codes))
        item_order = present[np.argsort(-votes[present], kind="stable")]
        events = _events(rows, user_numbers, _places(item_order, len(votes))[items.codes])
        times = np.zeros(len(events)) if events.times is None else events.times
        events = events.take(in_chain_order(events.users, times, np.arange(len(events), dtype=np.int32)))
        user_ids, item_ids = users.categories[user_order].tolist(), items.categories[item_order].tolist()
        return cls(events, user_ids, item_ids, trained, first_judged)

    @property
    def trained_items(self) -> int:
        return min(len(self.item_ids), MOST_TRAINED_ITEMS)

    def start_of(self, user: int) -> int:
        return int(self.events.users.searchsorted(np.int32(user)))

    def describe(self) -> dict[str, str | int]:
        events = self.events
        names = [np.frombuffer("\n".join(ids).encode(), dtype=np.uint8) for ids in (self.user_ids, self.item_ids)]
        return {
            "users": len(self.user_ids),
            "items": len(self.item_ids),
            "interactions": len(events) - len(events.disliked_items()),
            "fingerprint": fingerprint(*events.columns().values(), *names),
        }


def _within(lengths: np.ndarray, events: int) -> int:
    """How many of the first users have no more than `events` together, but at least one."""
    return max(1, int(lengths.cumsum().searchsorted(events, side="right")))


def _places(order: np.ndarray, count: int) -> np.ndarray:
    places = np.zeros(count, dtype=np.int32)
    places[order] = np.arange(len(order))
    return places


def _events(rows: pd.DataFrame, users: np.ndarray, items: np.ndarray) -> Events:
    events = Events(users, items, rows["timestamp"].to_numpy() if "timestamp" in rows else None)
    if "basket_id" in rows:
        baskets, unnamed = rows["basket_id"].array, np.flatnonzero(rows["basket_id"] == "")
        numbers = basket_numbers(baskets.categories)[baskets.codes]
        numbers[unnamed] = basket_numbers([""] * len(unnamed), None if events.times is None else events.times[unnamed])
        events = replace(events, baskets=numbers)
    if "event_kind" in rows:
        kinds = rows["event_kind"].array.remove_unused_categories()
        events = replace(events, kinds=kinds.codes.astype(np.int16), kind_names=tuple(kinds.categories))
    if "event_weight" in rows:
        events = replace(events, weights=rows["event_weight"].to_numpy(np.float32))
    return events
