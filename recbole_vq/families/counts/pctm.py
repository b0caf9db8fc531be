"""PCTM: transition counts, smoothed, and pooled over the history in log space (arXiv 2608.19833)."""

import numpy as np
from pydantic import Field

from recbole_vq.families.counts.rule import ItemRule, best_seller
from recbole_vq.families.counts.selling import selling_now
from recbole_vq.families.scorer import Reason
from recbole_vq.kernels.pairs import TRANSITION, pair_counts
from recbole_vq.schema.query import NOBODY, Query
from recbole_vq.schema.settings import Settings
from recbole_vq.store.log import EventLog

FOLLOWS = "often follows {}"
_LEAST_SHARE = 1e-7  # Older items of a history would not change a float32 sum.
_EXPLAINED = 50  # A reason names one of this many latest items.


class PCTMSettings(Settings):
    transition_window: int = Field(ge=1, le=1000)
    lag_power: float = Field(ge=0, le=10)
    transition_gain: float = Field(gt=0, le=1e6)
    history_decay: float = Field(gt=0, le=1)
    popularity_power: float = Field(ge=-10, le=10)
    events_per_item: int = Field(ge=1, le=2**31)


def near(
    log: EventLog,
    sources: np.ndarray,
    limits: np.ndarray | int,
    shares: np.ndarray,
    lag_weights: np.ndarray,
    *,
    gain: float = 1.0,
    skipped_user: int = NOBODY,
) -> tuple[np.ndarray, np.ndarray]:
    """`pair_counts` in `log`."""
    arrays = log.nodes, log.baskets, log.weights, log.user_counts
    walked = *log.newest_events(sources, limits), log.item_counts[sources]
    slots = np.zeros(len(log.item_counts), dtype=np.int32)
    return pair_counts(arrays, *walked, shares, lag_weights, float(gain), skipped_user, slots)


class PCTM(ItemRule):
    """score(a) = Σ_j w_j log(1 + gain · C[h_j, a]) + λ log popularity(a), where C sums lag^-power over a window."""

    settings_class = PCTMSettings

    def row(self, query: Query) -> np.ndarray:
        if not len(query.history):
            return selling_now(self.log)
        _, shares = self._sources(query)
        items, counts = self._walk(query, shares.reshape(-1, 1))
        scores = np.log(np.maximum(self.log.item_counts, 1), dtype=np.float32)
        scores *= self.settings.popularity_power
        scores[items] += counts[:, 0]
        return scores

    def why(self, query: Query, items: np.ndarray) -> list[list[Reason]]:
        if not len(query.history):
            return [best_seller(self.log, item) for item in items]
        sources, shares = self._sources(query)
        met, counts = self._walk(query, np.diag(shares)[:, :_EXPLAINED].copy())
        return [[reason] if reason else [] for reason in strongest(FOLLOWS, sources, met, counts, items)]

    def _sources(self, query: Query) -> tuple[np.ndarray, np.ndarray]:
        """The history's items, newest first, and their weights."""
        shares = self.settings.history_decay ** np.arange(len(query.history))
        shares = shares[shares >= _LEAST_SHARE]
        return query.history.items[::-1][: len(shares)], (shares / shares.sum()).astype(np.float32)

    def _walk(self, query: Query, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        settings, (sources, _) = self.settings, self._sources(query)
        lag_weights = np.arange(1, settings.transition_window + 1, dtype=np.float32) ** -settings.lag_power
        limits = settings.events_per_item
        items, counts = near(self.log, sources, limits, shares, lag_weights, gain=settings.transition_gain)
        return items, counts[:, :, TRANSITION]


def strongest(
    phrase: str, sources: np.ndarray, met: np.ndarray, counts: np.ndarray, items: np.ndarray
) -> list[Reason | None]:
    """For each of `items`, the other source that counts most towards it, from `counts` [met, first sources]."""
    reasons: list[Reason | None] = []
    for item in items:
        own = counts[met == item].sum(0) * (sources[: counts.shape[1]] != item)
        reasons.append(Reason(phrase, int(sources[own.argmax()])) if own.any() else None)
    return reasons
