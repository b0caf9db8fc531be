"""Best-sellers, what sells now, and what the user bought before."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from pydantic import Field

from recbole_vq.corpus.events import Events
from recbole_vq.families.counts.rule import CountingSettings, Rule
from recbole_vq.families.counts.selling import DAY, USUAL_HALF_LIFE, Sales, selling_now
from recbole_vq.families.counts.wording import POPULAR, best_seller, had_before
from recbole_vq.families.query import Query
from recbole_vq.families.scorer import Reason
from recbole_vq.families.scorer_inputs import ScorerInputs


class MostPop(Rule):
    def row(self, query: Query) -> np.ndarray:
        return self.popularity()

    def why(self, query: Query, items: np.ndarray) -> list[list[Reason]]:
        return [[POPULAR] if count else [] for count in self.log.item_counts[items]]


class TrendingSettings(CountingSettings):
    """A run chooses on validation data what is None."""

    half_life_days: float | None = Field(gt=0, le=1e9)
    latest_items: int | None = Field(ge=0, le=10_000)

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """A model that was stored without `latest_items` put none first."""
        return super().of({"latest_items": 0, **values})


class Trending(Rule):
    """What sells at the time of the request, after the user's own `latest_items`."""

    settings_class = TrendingSettings
    lists_for_visitors = True

    def row(self, query: Query) -> np.ndarray:
        scores = self._sales(query)
        if latest := latest_items(query.history, self.settings.latest_items or 0):
            scores = scores.copy()
            put_first(scores, latest)
        return scores

    def why(self, query: Query, items: np.ndarray) -> list[list[Reason]]:
        latest = latest_items(query.history, self.settings.latest_items or 0)
        reasons = zip(items, had_before(query, items), strict=True)
        return [[own] if own and item in latest else best_seller(self.log, item) for item, own in reasons]

    def _sales(self, query: Query) -> np.ndarray:
        half_life = USUAL_HALF_LIFE
        if self.settings.half_life_days:
            half_life = self.settings.half_life_days * DAY
        if self.settings.count_people or not len(query.history):
            return selling_now(self.log, half_life, query.time)
        return self.log.view(Sales, (half_life,)).at(query.time)[0]


def latest_items(history: Events, count: int) -> list[int]:
    """Up to `count` distinct ones, newest first."""
    latest: dict[int, None] = {}
    for item in history.items[::-1]:
        if len(latest) == count:
            break
        latest[int(item)] = None
    return [*latest]


def put_first(scores: np.ndarray, items: list[int]) -> None:
    """Change `scores` [..., items], so that `items` lead in their order."""
    if items:
        scores[..., items] = (1 + max(scores.max(), 0)) * np.arange(len(items) + 1, 1, -1)


class BuyAgainSettings(CountingSettings):
    repeat_decay: float = Field(gt=0, le=1)
    repeat_half_life_days: float | None = Field(gt=0, le=1e9)


class BuyAgain(Rule):
    """The user's own items score their faded count, and all others below zero. Popularity orders equals."""

    settings_class = BuyAgainSettings
    _TIE_BREAK = 1e-3

    def __init__(self, inputs: ScorerInputs) -> None:
        super().__init__(inputs)
        self._popularity = -1, self.zeros()

    def row(self, query: Query) -> np.ndarray:
        history = query.history
        settings = self.settings
        counts = settings.repeat_decay ** history.basket_ages()
        if history.weights is not None:
            counts = counts * history.weights
        if settings.repeat_half_life_days and history.times is not None and len(history):
            counts = counts * np.exp2((history.times - history.times[-1]) / (settings.repeat_half_life_days * DAY))
        scores = self._best_sellers().copy()
        items, places = np.unique(history.items, return_inverse=True)
        scores[items] = np.bincount(places, counts) * (1 + self._TIE_BREAK * (1 + scores[items]))
        return scores

    def why(self, query: Query, items: np.ndarray) -> list[list[Reason]]:
        return [[own or POPULAR] for own in had_before(query, items)]

    def _best_sellers(self) -> np.ndarray:
        """From -1 to below 0."""
        log = self.log
        if self._popularity[0] != len(log):
            counts = self.popularity().astype(np.float32)
            self._popularity = len(log), counts / (counts.max() + 1) - 1
        return self._popularity[1]
