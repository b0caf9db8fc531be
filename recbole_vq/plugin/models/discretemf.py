"""DiscreteMF: the logistic DMF of D. Lian, X. Xie and E. Chen, "Discrete Matrix Factorization and Extension for Fast
Item Recommendation", TKDE 2021. RecBole's own DMF is another model."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from recbole_vq.families.binary.kernels.sweep import Quadratics, sweep
from recbole_vq.plugin.models.sweeping import SweepRecommender, Weight, delegate, entry_scores, with_values
from recbole_vq.settings.declaring import Settings

_RIDGE = 0.001


class DiscreteMFSettings(Settings):
    unseen_weight: Weight
    balance_weight: Weight
    decorrelation_weight: Weight


class DiscreteMF(SweepRecommender):
    """Minimises sum_seen log(1 + exp(-b.d)) + rho sum_unseen (b.d)^2, with two penalties on each table of codes.

    They are its squared distances from the nearest matrix with centred columns, and the nearest with orthogonal ones.
    """

    declared_settings = (DiscreteMFSettings,)

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.options = DiscreteMFSettings.of(config.final_config_dict)

    def start(self, rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
        return rng.normal(scale=0.1, size=shape)

    def run_round(self, users: np.ndarray, items: np.ndarray, rng: np.random.Generator, *, binary: bool) -> float:
        for codes, others, seen in ((users, items, self.seen), (items, users, self.seen.T.tocsr())):
            anchors = codes - codes.mean(0), delegate(codes, rng, centred=False)
            problem = logistic_problem(seen, others, anchors, self.options)
            sweep(codes, problem, binary=binary, sweeps=self.schedule.sweeps)
        return logistic_loss(self.seen, users, items, self.options.unseen_weight)


def logistic_problem(
    seen: sp.csr_matrix, others: np.ndarray, anchors: tuple[np.ndarray, np.ndarray], options: DiscreteMFSettings
) -> Quadratics:
    """Either side's problem, under the logistic loss's bound. `anchors` are the two nearest matrices."""
    rho, alpha, beta = options.unseen_weight, options.balance_weight, options.decorrelation_weight
    centred, orthogonal = anchors
    return Quadratics(
        with_values(seen, np.full(seen.nnz, -rho)),
        others,
        seen @ others / 4 + alpha * centred + beta * orthogonal,
        ridge=alpha + beta + _RIDGE,
        shared=others.T @ others,
        scale=rho,
        logistic=True,
    )


def logistic_loss(seen: sp.csr_matrix, users: np.ndarray, items: np.ndarray, rho: float) -> float:
    scores = entry_scores(seen, users, items)
    all_squares = ((users.T @ users).astype(np.float64) * (items.T @ items)).sum()
    return float(np.logaddexp(0, -scores).sum() + rho * (all_squares - scores @ scores))
