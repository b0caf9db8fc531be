"""DRMF: Y. Zhang, H. Wang, D. Lian, I. W. Tsang, H. Yin and G. Yang, "Discrete Ranking-based Matrix Factorization with
Self-Paced Learning", KDD 2018."""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from pydantic import Field

from recbole_vq.families.binary.kernels.sweep import Quadratics, curvature, sweep, sweep_in_turn
from recbole_vq.plugin.models.sweeping import (
    Ridge,
    SweepRecommender,
    draw_unseen,
    entry_rows,
    entry_scores,
    take_signs,
    with_values,
)
from recbole_vq.settings.declaring import Positive, Settings, Whole

_ROUNDS_PER_STAGE = 2


class DRMFSettings(Settings):
    negatives_per_positive: int = Field(ge=1, le=100)
    user_ridge: Ridge
    item_ridge: Ridge
    unpaced_epochs: Whole
    pace_start: Positive
    pace_growth: float = Field(ge=1)


class Pairs(NamedTuple):
    """Two [U, I] matrices whose stored entries correspond: a user's seen item, and an unseen one to rank below it."""

    better: sp.csr_matrix
    worse: sp.csr_matrix

    def margins(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """[pairs]: o = b.(d_i - d_j)."""
        return entry_scores(self.better, users, items) - entry_scores(self.worse, users, items)

    def losses(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """[pairs]: log(1 + e^o) - o."""
        return np.logaddexp(0, -self.margins(users, items))

    def only(self, chosen: np.ndarray) -> "Pairs":
        indptr = np.append(0, chosen.cumsum())[self.better.indptr]
        return Pairs(*(sp.csr_matrix((side.data[chosen], side.indices[chosen], indptr), side.shape) for side in self))


class DRMF(SweepRecommender):
    """Minimises a logistic loss on pairs of items. Self-pacing admits easy pairs first, and harder ones later."""

    declared_settings = (DRMFSettings,)

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.options = DRMFSettings.of(config.final_config_dict)

    def pace(self, epoch: int) -> float:
        """gamma: a pair counts if its loss is below this."""
        options = self.options
        if epoch < options.unpaced_epochs:
            return math.inf
        stage = (epoch - options.unpaced_epochs) // _ROUNDS_PER_STAGE
        return options.pace_start * math.exp(min(stage * math.log(options.pace_growth), 100))

    def run_round(self, users: np.ndarray, items: np.ndarray, rng: np.random.Generator, *, binary: bool) -> float:
        options, sweeps = self.options, self.schedule.sweeps
        pairs = counted = draw_pairs(self.seen, options.negatives_per_positive, rng)
        if binary:
            take_signs(users, items)
            counted = pairs.only(pairs.losses(users, items) < self.pace(self.epoch))
        user_ridge, item_ridge = (
            ridge * options.negatives_per_positive for ridge in (options.user_ridge, options.item_ridge)
        )
        sweep(users, user_problem(counted, users, items, user_ridge), binary=binary, sweeps=sweeps)
        problem, partners = item_problem(counted, users, items, item_ridge)
        sweep_in_turn(items, problem, partners, binary=binary, sweeps=sweeps)
        return float(pairs.losses(users, items).sum())


def draw_pairs(seen: sp.csr_matrix, per_item: int, rng: np.random.Generator) -> Pairs:
    worse = draw_unseen(seen, per_item, rng)
    has_unseen = np.diff(worse.indptr) > 0
    better = seen.indices[has_unseen[entry_rows(seen)]].repeat(per_item)
    return Pairs(sp.csr_matrix((worse.data, better, worse.indptr), seen.shape), worse)


def user_problem(pairs: Pairs, users: np.ndarray, items: np.ndarray, ridge: float) -> Quadratics:
    """The bound c o^2 - o/2 on each pair's loss, which touches it at the present codes."""
    weights = with_values(pairs.better, curvature(pairs.margins(users, items)))
    linear = (pairs.better @ items - pairs.worse @ items) / 4
    return Quadratics(weights, items, linear, ridge=ridge, subtracted=pairs.worse.indices)


def item_problem(pairs: Pairs, users: np.ndarray, items: np.ndarray, ridge: float) -> tuple[Quadratics, np.ndarray]:
    """The same bound, with each pair listed under both of its items, and the other item of each entry."""
    own = np.concatenate([pairs.better.indices, pairs.worse.indices])
    partners = np.concatenate([pairs.worse.indices, pairs.better.indices])
    # The transpose of a matrix with one entry a row groups the entries by item, in linear time.
    grouped = sp.csr_matrix((np.ones(len(own)), own, np.arange(len(own) + 1)), (len(own), len(items))).tocsc()
    order = grouped.indices
    bounds, owners = np.tile(curvature(pairs.margins(users, items)), 2), np.tile(entry_rows(pairs.better), 2)
    weights = sp.csr_matrix((bounds[order], owners[order], grouped.indptr), (len(items), len(users)))
    linear = (pairs.better.T @ users - pairs.worse.T @ users) / 4
    return Quadratics(weights, users, linear, ridge=ridge), partners[order]
