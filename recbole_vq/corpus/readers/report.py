"""The account of every row that `prepare` reads."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

_PAIR = ("user_id", "item_id")


@dataclass
class Report:
    """What became of the rows. A dropped row counts under the first reason that applies to it.

    A figure is None where the log has no column for it.
    """

    read: int
    dropped: dict[str, int] = field(default_factory=dict)
    kept: int = 0
    users: int = 0
    items: int = 0
    baskets: int | None = None
    dislikes: int | None = None
    items_without_text: int | None = None
    repeat_share: float = 0.0
    tied_share: float | None = None
    notes: list[str] = field(default_factory=list)
    """A line for each column, on what it was taken for."""

    def drop(self, kept: np.ndarray, unwanted: pd.Series | np.ndarray, reason: str) -> None:
        """Take the `unwanted` rows out of `kept`. Both have a bool for every row that was read."""
        unwanted = kept & np.asarray(unwanted)
        if count := int(np.count_nonzero(unwanted)):
            self.dropped[reason] = self.dropped.get(reason, 0) + count
            kept[unwanted] = False

    def count(self, events: pd.DataFrame) -> None:
        """Describe the rows that are kept, whose ids are categories."""
        self.kept = len(events)
        self.users, self.items = (int(np.count_nonzero(np.bincount(events[name].cat.codes))) for name in _PAIR)
        if events.empty:
            return
        users = events["user_id"].cat.codes
        self.repeat_share = float(_repeats(users, events["item_id"].cat.codes).mean())
        if "timestamp" in events:
            again = _repeats(users, events["timestamp"])
            self.tied_share = float((again | np.roll(again, -1)).mean())
        if "basket_id" in events:
            named = events["basket_id"] != ""
            self.baskets = int((~_repeats(users[named], events["basket_id"].cat.codes[named])).sum())
        if "event_weight" in events:
            self.dislikes = int((events["event_weight"] < 0).sum())

    def text(self) -> str:
        """The table that `recbole-vq prepare` prints."""
        counts = {
            "rows read": self.read,
            **{f"dropped, {reason}": count for reason, count in self.dropped.items()},
            "rows kept": self.kept,
            "users": self.users,
            "items": self.items,
            "baskets": self.baskets,
            "dislikes": self.dislikes,
            "items without text": self.items_without_text,
        }
        shares = {"repeats of a user's item": self.repeat_share, "rows tied in time": self.tied_share}
        lines = {label: f"{count:,}" for label, count in counts.items() if count is not None}
        lines |= {label: f"{share:.1%}" for label, share in shares.items() if share is not None}
        width = max(map(len, lines))
        table = "\n".join(f"{label:<{width}}  {value:>11}" for label, value in lines.items())
        return "\n".join([table, "", *self.notes]) if self.notes else table


def _repeats(users: pd.Series, values: pd.Series) -> np.ndarray:
    """With equal pairs side by side, whether each is like the one before. Sorting hashes beats a table of them."""
    keys = pd.util.hash_array(values.to_numpy(np.float64)) + users.to_numpy(np.uint64)
    keys.sort()
    return np.append(False, keys[1:] == keys[:-1])[: len(keys)]
