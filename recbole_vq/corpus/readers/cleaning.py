"""What real exports do to their rows: cells named once for an order, one id for all guests, dates that cannot be."""

import re
import time

import numpy as np
import pandas as pd

from recbole_vq.corpus.readers.times import DAY, typical

_YEAR = 365.25 * DAY
_GUEST_NAME = re.compile(r"(?i)\(?(guest|anonymous|anon|unknown|walk[ _-]?in)([ _-]?(user|customer))?\)?")
_GUEST_NUMBER = re.compile(r"(-[19]|0[0-]*|-?9{3,})(\.0)?")
_FEWEST_USERS = 10


def is_named_once(baskets: np.ndarray, filled: np.ndarray, *, in_all_orders: bool) -> bool:
    """Whether a `filled` cell is mostly followed by an empty one in its order. `baskets` are numbers, -1 for none.

    `in_all_orders` rules out a column that only a few lines have, such as their rating.
    """
    if filled.all():
        return False
    rows = np.flatnonzero(baskets >= 0)
    rows = rows[np.argsort(baskets[rows], kind="stable")]
    goes_on = np.diff(baskets[rows]) == 0
    if in_all_orders and np.count_nonzero(filled[rows]) < 0.9 * np.count_nonzero(~goes_on):
        return False
    next_is_filled = filled[rows[1:]][goes_on & filled[rows[:-1]]]
    return int((~next_is_filled).sum()) > max(int(next_is_filled.sum()), 1)


def order_lines(baskets: np.ndarray, filled: np.ndarray) -> np.ndarray:
    """For each row, the nearest row of its order that is `filled`, or else itself."""
    own = pd.Series(np.arange(len(baskets)))
    nearest = own.where(filled | (baskets < 0)).groupby(baskets).ffill().groupby(baskets).bfill()
    return nearest.fillna(own).to_numpy(np.int64)


def guest_ids(users: pd.Categorical, rows: np.ndarray) -> tuple[str, ...]:
    """The ids that stand for many people, among the `rows` of bool.

    Such an id says so, or looks like a placeholder and has far more rows than any customer, or has a fifth of the log.
    """
    counts = pd.Series(np.bincount(users.codes[rows], minlength=len(users.categories)))
    busiest = counts[counts > 0].nlargest(_FEWEST_USERS)
    busiest.index = users.categories[busiest.index]
    guests = [user for user in busiest.index if _GUEST_NAME.fullmatch(user)]
    if len(busiest) < _FEWEST_USERS:
        return tuple(guests)
    numbers = [user for user in busiest.index if _GUEST_NUMBER.fullmatch(user)]
    others = busiest.drop(guests + numbers)
    if others.iloc[0] >= max(counts.sum() / 5, 10 * others.iloc[1]):
        guests.append(others.index[0])
        others = others.iloc[1:]
    return (*guests, *(user for user in numbers if busiest[user] > 3 * others.iloc[0]))


def possible_times(seconds: np.ndarray, rows: np.ndarray) -> tuple[float, float]:
    """The first and the last time that an event of this log can have. `rows` of bool mark the events.

    Exports write 1970 or 1900 for "never". A day ahead is allowed, for a time zone. A log that lies mostly in the
    future has a calendar of its own, and no last time.
    """
    middle = typical(seconds, rows)
    tomorrow = time.time() + DAY
    return min(middle, 40 * _YEAR) - 20 * _YEAR, tomorrow if middle <= tomorrow else np.inf


def withdrawn(events: pd.DataFrame) -> np.ndarray:
    """For each event, whether it is a liking that its user followed with a dislike of the item."""
    disliked = events["event_weight"].to_numpy() < 0
    marked = np.zeros(len(events), dtype=bool)
    if not disliked.any():
        return marked
    items = events["item_id"].array
    pairs = events["user_id"].array.codes.astype(np.int64) * len(items.categories) + items.codes
    rows = np.flatnonzero(pd.Series(pairs).isin(pairs[disliked]))
    if "timestamp" in events:
        rows = rows[np.argsort(events["timestamp"].to_numpy()[rows], kind="stable")]
    rows = rows[::-1]
    marked[rows] = pd.Series(disliked[rows]).groupby(pairs[rows]).cummax()
    return marked & ~disliked
