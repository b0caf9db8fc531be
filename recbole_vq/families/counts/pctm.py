"""PCTM: transition counts, smoothed, and pooled over the history in log space (arXiv 2608.19833)."""

import numpy as np
from pydantic import Field

from recbole_vq.families.counts.kernels.sparse_counts import SparseCounts
from recbole_vq.families.counts.kernels.transitions import transitions
from recbole_vq.families.counts.reading import Reader, dense
from recbole_vq.families.counts.rule import CountingSettings, ItemRule
from recbole_vq.families.query import Query
from recbole_vq.families.scorer import Reason

FOLLOWS = "often follows {}"
_LEAST_SHARE = 1e-7  # Older items of a history would not change a float32 sum.
_EXPLAINED = 50  # A reason names one of this many latest items.


class PCTMSettings(CountingSettings):
    transition_window: int = Field(ge=1, le=1000)
    lag_power: float = Field(ge=0, le=10)
    transition_gain: float = Field(gt=0, le=1e6)
    history_decay: float = Field(gt=0, le=1)
    popularity_power: float = Field(ge=-10, le=10)
    events_per_item: int = Field(ge=1, le=2**31)


class PCTM(ItemRule):
    """score(a) = Σ_j w_j log(1 + gain · C[h_j, a]) + λ log popularity(a), where C sums lag^-power over a window."""

    settings_class = PCTMSettings

    def row(self, query: Query) -> np.ndarray:
        items, counts = self._walk(*self._sources(query))
        scores = np.log(np.maximum(self.popularity(), 1), dtype=np.float32)
        scores *= self.settings.popularity_power
        scores[items] += counts
        return scores

    def why(self, query: Query, items: np.ndarray) -> list[list[Reason]]:
        sources, shares = (part[:_EXPLAINED] for part in self._sources(query))
        walks = map(self._walk, sources[:, None], shares[:, None])
        counts = np.stack([dense(walk, len(self.log.item_counts))[items] for walk in walks])
        return [[reason] if reason else [] for reason in strongest(FOLLOWS, sources, counts, items)]

    def _sources(self, query: Query) -> tuple[np.ndarray, np.ndarray]:
        """The history's items, newest first, and their weights."""
        shares = self.settings.history_decay ** np.arange(len(query.history))
        shares = shares[shares >= _LEAST_SHARE]
        return query.history.items[::-1][: len(shares)].astype(np.int64), (shares / shares.sum()).astype(np.float32)

    def _walk(self, sources: np.ndarray, shares: np.ndarray) -> SparseCounts:
        settings = self.settings
        log = self.log
        reader = self.log.view(Reader)
        lags = np.arange(1, settings.transition_window + 1, dtype=np.float32)
        lag_weights = settings.transition_gain * lags**-settings.lag_power
        limit = settings.events_per_item
        _, *sums = reader.scratch()
        chains = reader.chains(by_people=settings.count_people)
        newest = reader.newest(sources, limit, by_people=settings.count_people)
        arrays = log.nodes, log.weights, chains.counts, chains.marks
        return transitions(arrays, newest, sources, limit, shares, lag_weights, *sums)


def strongest(phrase: str, sources: np.ndarray, counts: np.ndarray, items: np.ndarray) -> list[Reason | None]:
    """For each of `items`, the other source that counts most towards it, from `counts` [sources, items]."""
    others = (counts * (sources[:, None] != items)).T
    return [Reason(phrase, int(sources[own.argmax()])) if own.any() else None for own in others]
