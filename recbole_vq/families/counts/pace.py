"""How fast a log moves, from which its half-lives follow."""

from typing import NamedTuple, Self

import numpy as np

from recbole_vq.families.counts.kernels.people import PASSED_OVER
from recbole_vq.families.counts.people import people_in
from recbole_vq.store.log import EventLog

_MINUTE = 60.0
_LATEST_EVENTS = 20_000
_STEPS = 4


class Pace(NamedTuple):
    """In the log's own units of time. Both count a user once for an item, so a robot sets neither.

    `span` is the log's length without its fringes. `step` is the time in which a few events usually pass at its end,
    and at least a minute.
    """

    span: float
    step: float

    @classmethod
    def of(cls, log: EventLog) -> Self:
        times = log.times[people_in(log).marks[: len(log)] != PASSED_OVER]
        first, last = np.quantile(times, [0.05, 0.95])
        span = float(last - first) or float(np.ptp(log.times)) or 1.0
        latest = np.partition(times, max(len(times) - _LATEST_EVENTS, 0))[-_LATEST_EVENTS:]
        gaps = np.diff(np.unique(latest))
        usual_gap = float(np.median(gaps)) if len(gaps) else span
        return cls(span, min(max(_STEPS * usual_gap, _MINUTE), span))
