"""The users' own ratings: which column holds them, and where on their scale a liking begins."""

import re

import numpy as np
import pandas as pd

from recbole_vq.corpus.readers.table import plain_name

_NAME = re.compile(r".*(ratings?|stars?|score|overall)(value|given|outof\d+|\d*)")
_NAME_OF_AVERAGE = re.compile(r".*(avg|average|mean|median|aggregate|total|count|number|^num).*")
_RATING = r"^(-?\d+(?:[.,]\d+)?)(?: ?/ ?\d+| \D.*)?$"  # 4, 4,5, 4/5 or "4.0 out of 5 stars"
_SCALE_TOPS = (1, 5, 7, 10, 20, 100)
_LIKED_SHARE_OF_TOP = 0.6
_ROWS_LOOKED_AT = 1_000_000


def rating_columns(columns: list[str]) -> list[str]:
    """Those that are named like ratings, the likeliest first."""
    found = [name for name in columns if _NAME.fullmatch(plain_name(name))]
    found = [name for name in found if not _NAME_OF_AVERAGE.fullmatch(plain_name(name))]
    return sorted(found, key=lambda name: plain_name(name).endswith("score"))


def read_ratings(cells: pd.Series) -> np.ndarray:
    """From a column of categories. NaN where a cell holds no rating."""
    numbers = pd.Series(cells.cat.categories, dtype=object).str.extract(_RATING)[0].str.replace(",", ".")
    return numbers.to_numpy(np.float32)[cells.cat.codes]


def are_own_ratings(name: str, ratings: np.ndarray, users: np.ndarray, items: np.ndarray) -> bool:
    """Users disagree about an item, whereas its average is the same in all its rows, or drifts slowly."""
    rated = np.flatnonzero(~np.isnan(ratings))[:_ROWS_LOOKED_AT]
    values = pd.Series(ratings[rated])
    in_half_stars = bool((values % 0.5 == 0).all())
    if values.nunique() < 2 or values.abs().max() > _SCALE_TOPS[-1]:
        return False
    if plain_name(name).endswith("score") and not (in_half_stars and values.max() <= 10):
        return False
    by_item = values.groupby(items[rated]).var().dropna()
    by_user = values.groupby(users[rated]).var().dropna()
    if len(by_user) and not by_user.any():  # Such as a customer's credit rating.
        return False
    if in_half_stars:
        return by_item.empty or (by_item > 0).mean() > 0.1
    return by_item.mean() > 0.3 * values.var()


def lowest_liking(ratings: np.ndarray) -> float:
    """3 of 5, 6 of 10, and 0 on a scale that reaches as far below."""
    highest = np.nanmax(ratings)
    if np.nanmin(ratings) <= -highest:
        return 0.0
    top = next((top for top in _SCALE_TOPS if top >= highest), highest)
    return round(_LIKED_SHARE_OF_TOP * float(top), 1)


def unrated_mark(ratings: np.ndarray, liked_from: float) -> float | None:
    """Many sites write 0 or -1 for "not rated". It then outnumbers all low ratings together."""
    lowest = float(np.nanmin(ratings))
    low = np.count_nonzero((ratings > lowest) & (ratings < liked_from))
    if lowest in (0, -1) and liked_from > 1 and np.count_nonzero(ratings == lowest) > low:
        return lowest
    return None
