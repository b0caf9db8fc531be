"""Splits for real logs, in which leaving out one interaction would leak the rest of its basket."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from recbole_vq.checks import refuse
from recbole_vq.data.split import Stage


def basket_stages(users: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Hold out each user's last two baskets, a basket being the interactions at one time. The first always trains."""
    by_user = pd.Series(times).groupby(users)
    from_end = by_user.rank(method="dense", ascending=False).to_numpy()
    first = times == by_user.transform("min").to_numpy()
    return np.select([first, from_end == 1, from_end == 2], [Stage.TRAIN, Stage.TEST, Stage.VALID], Stage.TRAIN)


def cutoff_stages(times: np.ndarray, cutoffs: Sequence[Any]) -> np.ndarray:
    """Validation begins at the first cut-off and test at the second, for all users alike."""
    wanted = "two rising shares, Unix times or ISO dates, such as [0.8, 0.9] or [2011-10-01, 2011-11-01]"
    try:
        valid, test = (_moment(cutoff, times) for cutoff in cutoffs)
    except (ValueError, TypeError) as error:
        raise refuse("time_cutoffs", cutoffs, wanted) from error
    if valid > test:
        raise refuse("time_cutoffs", cutoffs, wanted)
    return np.select([times >= test, times >= valid], [Stage.TEST, Stage.VALID], Stage.TRAIN)


def _moment(cutoff: Any, times: np.ndarray) -> float:
    if not isinstance(cutoff, int | float):
        return pd.to_datetime(str(cutoff), format="ISO8601", utc=True).timestamp()
    return float(np.quantile(times, cutoff, method="higher")) if 0 < cutoff < 1 else cutoff
