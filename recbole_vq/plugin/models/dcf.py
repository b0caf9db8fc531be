"""DCF: H. Zhang, F. Shen, W. Liu, X. He, H. Luan and T.-S. Chua, "Discrete Collaborative Filtering", SIGIR 2016."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from pydantic import Field

from recbole_vq.families.binary.kernels.sweep import Quadratics, sweep
from recbole_vq.plugin.models.sweeping import (
    BalanceSettings,
    SweepRecommender,
    delegate,
    draw_unseen,
    entry_scores,
    take_signs,
    with_values,
)


class DCFSettings(BalanceSettings):
    negatives_per_positive: int = Field(ge=0, le=100)


class DCF(SweepRecommender):
    """Minimises sum (S - b.d)^2 - 2 alpha tr(B'X) - 2 beta tr(D'Y), where X and Y are the codes' delegates.

    S is f at an interaction and -f at a sampled unseen item, without which one code for everybody would fit perfectly.
    """

    declared_settings = (DCFSettings,)

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.options = DCFSettings.of(config.final_config_dict)

    def start(self, rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
        return rng.random(shape)

    def run_round(self, users: np.ndarray, items: np.ndarray, rng: np.random.Generator, *, binary: bool) -> float:
        unseen = draw_unseen(self.seen, self.options.negatives_per_positive, rng)
        unseen.sum_duplicates()
        targets = self.code_length * (self.seen - unseen.sign())
        user_delegate, item_delegate = delegate(users, rng), delegate(items, rng)
        if binary:
            take_signs(users, items)
        for codes, others, wanted, anchor, balance in (
            (users, items, targets, user_delegate, self.options.user_balance),
            (items, users, targets.T.tocsr(), item_delegate, self.options.item_balance),
        ):
            problem = rating_problem(wanted, others, anchor, balance, binary=binary)
            sweep(codes, problem, binary=binary, sweeps=self.schedule.sweeps)
        return float(np.square(targets.data - entry_scores(targets, users, items)).sum())


def rating_problem(
    targets: sp.csr_matrix, others: np.ndarray, anchor: np.ndarray, balance: float, *, binary: bool
) -> Quadratics:
    """Either side's problem. The authors' real factors have a ridge per rating, and twice the pull to the delegate."""
    pull = balance if binary else 2 * balance
    ratings = np.diff(targets.indptr).clip(1)
    ones = with_values(targets, np.ones(targets.nnz))
    return Quadratics(ones, others, targets @ others + pull * anchor, ridge=balance * ratings)
