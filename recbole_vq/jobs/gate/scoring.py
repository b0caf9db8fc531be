"""Two versions on the same events, each replayed on the corpus that it would serve from."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from recbole_vq.families.learned import LearnedScorer
from recbole_vq.families.query import NOBODY
from recbole_vq.jobs.gate.tables import hashes, moments
from recbole_vq.serving.queries import Request, query_of
from recbole_vq.serving.scoring import checked, current_inputs, full_scorer
from recbole_vq.store.content import ModelFolder
from recbole_vq.store.state import State

_K = 10
_GAINS = 1 / np.log2(np.arange(_K) + 2)
_MOST_LISTS = 600
_MOST_OF_ONE_USER = 5
_FEWEST_USERS = 30
_CLEAR_LOSS = 0.25
_STANDARD_ERRORS = 3


class Basket(NamedTuple):
    """What a list is judged by: the items that a user had at one time. Ids are hashed."""

    user: int
    time: float
    items: frozenset[int]


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """NDCG@10 of the `old` version and the `new`. Each user counts once, so no robot decides.

    Attributes:
        events: What they were scored on, in words.
        standard_error: Of the difference, over the users.
        refitted: The score of the new version after its refit, which has trained on these events, if it was asked.
    """

    events: str
    users: int
    lists: int
    old: float
    new: float
    standard_error: float
    refitted: float | None = None

    @classmethod
    def of(cls, events: str, old: pd.DataFrame, new: pd.DataFrame, refitted: pd.DataFrame | None = None) -> Self | None:
        """From tables of `replayed`. None if the users are too few to judge by.

        Lists are left out where only the old version falls back on what sells now. In a new season that can beat a
        model, and would then keep out every version that knows the season.
        """
        counts = new["is_fallback"] | ~old["is_fallback"]

        def by_user(lists: pd.DataFrame) -> pd.Series:
            return lists[counts].groupby("user")["ndcg"].mean()

        differences = by_user(new) - by_user(old)
        if len(differences) < _FEWEST_USERS:
            return None
        return cls(
            events=events,
            users=len(differences),
            lists=int(counts.sum()),
            old=_rounded(by_user(old).mean()),
            new=_rounded(by_user(new).mean()),
            standard_error=_rounded(differences.sem()),
            refitted=None if refitted is None else _rounded(by_user(refitted).mean()),
        )

    @property
    def is_clearly_worse(self) -> bool:
        """By enough to matter, and by more than chance would explain."""
        loss = self.old - max(self.new, self.refitted or 0)
        return loss > max(_CLEAR_LOSS * self.old, _STANDARD_ERRORS * self.standard_error)

    def text(self) -> str:
        refitted = "" if self.refitted is None else f" ({self.refitted:.4f} once refitted)"
        return (
            f"On {self.events} of {self.users:,} users, its ndcg@{_K} is {self.new:.4f}{refitted}, "
            f"and that of the version in service {self.old:.4f}."
        )


def sampled_baskets(events: pd.DataFrame) -> list[Basket]:
    """Of as many users as possible, oldest first. There are none if the users are too few to judge by."""
    if events["user"].nunique() < _FEWEST_USERS:
        return []
    keys = events[["user", "time"]].drop_duplicates().sample(frac=1, random_state=0)
    turns = keys.groupby("user").cumcount().to_numpy()
    order = np.argsort(turns, kind="stable")
    chosen = keys.iloc[order[turns[order] < _MOST_OF_ONE_USER][:_MOST_LISTS]]
    baskets = events.merge(chosen).groupby(["time", "user"])["item"]
    return [Basket(user, time, frozenset(items)) for (time, user), items in baskets]


def replayed(content: ModelFolder, baskets: list[Basket]) -> pd.DataFrame:
    """For each basket, its `user`, the `ndcg` of the list before it, and whether that list `is_fallback`.

    A list is made as a server would have made it, from the corpus's events of a strictly earlier time.
    """
    corpus = content.corpus
    times = moments(corpus)
    state = State(replace(content, corpus=corpus.take(times < baskets[0].time)))
    scorer = full_scorer(checked(current_inputs(state)))
    later = np.flatnonzero(times >= baskets[0].time)
    later = later[np.argsort(times[later], kind="stable")]
    ends = times[later].searchsorted([basket.time for basket in baskets])
    users = dict(zip(hashes(corpus.user_ids).tolist(), range(len(corpus.user_ids)), strict=True))
    items = hashes(corpus.items.ids)

    rows = []
    for basket, arriving in zip(baskets, np.split(later, ends), strict=False):
        if len(arriving):
            state.log.append(corpus.events.take(arriving))
        query = query_of(state, Request(users.get(basket.user, NOBODY)))
        history = query.history
        hidden = [(history.disliked_items() if state.info["recommend_seen"] else history.items).astype(np.int64)]
        [best], [values] = scorer.shortlist([query], state.offered, hidden).top(_K, state.offered, hidden)
        hits = [item in basket.items for item in items[best[values > -np.inf]].tolist()]
        ndcg = _GAINS[: len(hits)] @ hits / _GAINS[: len(basket.items)].sum()
        readable = scorer.readable(query) if isinstance(scorer, LearnedScorer) else history.liked()
        rows.append({"user": basket.user, "ndcg": ndcg, "is_fallback": not len(readable)})
    return pd.DataFrame(rows)


def _rounded(score: float) -> float:
    return round(float(score), 6)
