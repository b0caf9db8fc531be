"""DPR: Y. Zhang, D. Lian and G. Yang, "Discrete Personalized Ranking for Fast Collaborative Filtering from Implicit
Feedback", AAAI 2017."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from pydantic import Field

from recbole_vq.families.binary.kernels.sweep import Quadratics, sweep
from recbole_vq.plugin.models.sweeping import (
    BalanceSettings,
    SweepRecommender,
    delegate,
    entry_rows,
    entry_scores,
    take_signs,
    with_values,
)


class DPRSettings(BalanceSettings):
    target_margin: float = Field(gt=0, le=2)


class DPR(SweepRecommender):
    """Minimises the loss of `AllPairs` - 2 alpha tr(B'X) - 2 beta tr(D'Y), where X and Y are the codes' delegates."""

    declared_settings = (DPRSettings,)

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.options = DPRSettings.of(config.final_config_dict)

    def run_round(self, users: np.ndarray, items: np.ndarray, rng: np.random.Generator, *, binary: bool) -> float:
        options, sweeps = self.options, self.schedule.sweeps
        pairs = AllPairs(self.seen, options.target_margin * self.code_length if binary else 1.0)
        user_delegate, item_delegate = delegate(users, rng), delegate(items, rng)
        if binary:
            take_signs(users, items)
        sweep(users, pairs.user_problem(items, user_delegate, options.user_balance), binary=binary, sweeps=sweeps)
        sweep(
            items, pairs.item_problem(users, items, item_delegate, options.item_balance), binary=binary, sweeps=sweeps
        )
        return pairs.loss(users, items)


class AllPairs:
    """The sum over users of the mean of (margin - b.(d_i - d_j))^2 over all seen i and unseen j.

    A sum over the unseen items is the catalogue's less the seen ones', so no pair is ever listed.
    """

    def __init__(self, seen: sp.csr_matrix, margin: float) -> None:
        self.seen, self.margin, self.owners = seen, margin, entry_rows(seen)
        counts = np.diff(seen.indptr)
        others = seen.shape[1] - counts
        self.paired = (counts > 0) & (others > 0)
        self.seen_weight, self.unseen_weight = self.paired / counts.clip(1), self.paired / others.clip(1)
        self.extra_weights = with_values(seen, (self.seen_weight - self.unseen_weight)[self.owners])

    def means(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[U, f] twice: the mean code of each user's seen items, and of the unseen ones."""
        sums = self.seen @ items
        rest = items.sum(0, dtype=np.float64) - sums
        return self.seen_weight[:, None] * sums, self.unseen_weight[:, None] * rest

    def user_problem(self, items: np.ndarray, anchor: np.ndarray, balance: float) -> Quadratics:
        """H is the two means of dd', less pq' + qp' for the mean codes p and q. That is a difference of two squares."""
        seen, unseen = self.means(items)
        half = sp.identity(len(seen), format="csr") / 2
        weights = sp.hstack([self.extra_weights, half, -half], format="csr")
        vectors = np.concatenate([items, seen - unseen, seen + unseen])
        linear = self.margin * (seen - unseen) + balance * anchor
        return Quadratics(weights, vectors, linear, ridge=balance, shared=items.T @ items, scale=self.unseen_weight)

    def item_problem(self, users: np.ndarray, items: np.ndarray, anchor: np.ndarray, balance: float) -> Quadratics:
        """Each item's problem while all the others stay as they are."""
        seen_score, unseen_score = ((users * mean).sum(1) for mean in self.means(items))
        if_seen = self.seen_weight * (unseen_score + self.margin)
        if_unseen = self.unseen_weight * (seen_score - self.margin)
        linear = if_unseen @ users + self.seen.T @ ((if_seen - if_unseen)[:, None] * users) + balance * anchor
        shared = users.T @ (self.unseen_weight[:, None] * users)
        return Quadratics(self.extra_weights.T.tocsr(), users, linear, ridge=balance, shared=shared)

    def loss(self, users: np.ndarray, items: np.ndarray) -> float:
        seen_score, unseen_score = ((users * mean).sum(1) for mean in self.means(items))
        squares = self.extra_weights.data @ entry_scores(self.seen, users, items) ** 2
        squares += self.unseen_weight @ (users @ (items.T @ items) * users).sum(1)
        rest = self.margin**2 * self.paired - 2 * self.margin * (seen_score - unseen_score)
        return float(squares + rest.sum() - 2 * seen_score @ unseen_score)
