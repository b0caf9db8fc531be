"""Whether a log's users come back for what they already had, and so whether lists should hold it."""

import numpy as np
import pandas as pd

from recbole_vq.corpus.events import Events

REPEATING = 0.02
"""The share of repeats from which a list holds a user's earlier items."""


def in_baskets(events: Events) -> pd.DataFrame:
    """The columns user, item and basket. Equal times stand in for baskets, and else each event is one."""
    together = events.times if events.baskets is None else events.baskets
    baskets = np.arange(len(events)) if together is None else together
    return pd.DataFrame({"user": events.users, "item": events.items, "basket": baskets})


def repeat_share(table: pd.DataFrame) -> float:
    """Of `in_baskets`. An item twice in one basket is no repeat: no list is asked for in between."""
    distinct = table.drop_duplicates()
    return usual_share(distinct.duplicated(["user", "item"]), distinct["user"])


def usual_share(marked: pd.Series, users: pd.Series) -> float:
    """The mean over users of their share of `marked` events. The highest is left out, so no one robot decides."""
    shares = np.sort(marked.groupby(users).mean().to_numpy())
    return float(shares[: max(1, len(shares) - 1)].mean())
