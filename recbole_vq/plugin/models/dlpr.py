"""DLPR: F. Luo, J. Wu and T. Wang, "Discrete Listwise Personalized Ranking for Fast Top-N Recommendation with Implicit
Feedback", IJCAI 2022."""

import math
from typing import Any

import numpy as np
import torch
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_vq.families.binary.kernels.lists import RankingLists, draw_lists
from recbole_vq.families.binary.nn.ragged import list_dots
from recbole_vq.families.binary.nn.smooth_ap import pairwise_loss, smooth_ap
from recbole_vq.families.binary.settings import DLPRSettings
from recbole_vq.plugin.models.hashing import HashingRecommender, Phase, fresh_rng, signs


class DLPR(HashingRecommender):
    """Maximises smooth AP@K over relaxed codes, while a penalty that turns from convex to concave makes them binary."""

    declared_settings = (DLPRSettings,)

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        settings = DLPRSettings.of(config.final_config_dict)
        self.solver = settings.solver
        self.pairwise = settings.list_loss == "pairwise"
        self.median = settings.binarisation == "median"
        self.bounded = not self.median
        self.k = settings.ap_cutoff
        self.tau = settings.pairwise_temperature if self.pairwise else settings.temperature

        self.list_positives = settings.list_positives or None
        self.list_negatives = settings.list_negatives
        self.negatives_per_positive = settings.negatives_per_positive

        self.path_step, self.penalty_scale = settings.path_step, settings.penalty_scale
        self.path_length = math.ceil(round(2 / self.path_step, 9)) - 1
        self.last_epoch: int = min(self.path_length * settings.epochs_per_step, config["epochs"])

    def zeta(self, epoch: int) -> float:
        """The place on the path from 1 to -1. Both ends are left out, since the loss has no weight there.

        Solving zeta = 1 would zero the codes, where the gradient vanishes; zeta = -1 is `end_path`. Under a cap on
        the epochs, steps are skipped evenly, since a path that stopped while convex would leave the codes near chance.
        """
        return 1 - self.path_step * (1 + self.path_length * (2 * epoch + 1) // (2 * self.last_epoch))

    def begin_epoch(self, epoch: int) -> Phase:
        """The objective (1 - |zeta|) L + zeta c |B|^2, divided by 1 - |zeta|. The paper's `penalty_scale` c is 1."""
        # The convex half of the path would draw stored codes back to zero.
        zeta = (self.zeta(epoch) - 1) / 2 if self.continuing else self.zeta(epoch)
        return Phase(penalty=0 if self.median else self.penalty_scale * zeta / (1 - abs(zeta)))

    def end_epoch(self, epoch: int) -> None:
        if epoch + 1 == self.last_epoch:
            self.end_path()

    def is_settled(self) -> bool:
        """The paper's result is a corner of the cube, so an epoch with entries between -1 and 1 is never kept."""
        tables = (self.user_codes, self.item_codes)
        return self.median or all(bool((codes[1:].abs() == 1).all()) for codes in tables)

    @torch.no_grad()
    def end_path(self) -> None:
        """At zeta = -1 the objective is -|B|^2, and the nearest of its minima is the corner that the signs name."""
        if not self.median:
            for codes in (self.user_codes, self.item_codes):
                codes.copy_(signs(codes))

    def relaxed_codes(self) -> tuple[Tensor, Tensor]:
        """The ablation MQ cuts each dimension at its median, where DLPR cuts at zero."""
        if not self.median:
            return super().relaxed_codes()
        users, items = (codes - codes[1:].median(0).values for codes in (self.user_codes, self.item_codes))
        return users, items

    def draw_lists(self, users: np.ndarray) -> RankingLists:
        return draw_lists(
            self.interactions[users],
            max_positives=self.list_positives,
            negatives_per_list=self.list_negatives,
            negatives_per_positive=self.negatives_per_positive,
            first_item=1,
            rng=fresh_rng(),
        )

    def list_scores(self, users: Tensor, items: Tensor, lists: RankingLists) -> Tensor:
        """The score of every entry of `lists`, [P], from the codes of their `users` [Q, f] and all `items` [I, f]."""
        queries = users.index_select(0, torch.from_numpy(lists.rows).to(users.device))
        return self.score(list_dots(queries, items, lists.offsets, lists.items))

    def list_loss(self, scores: Tensor, lists: RankingLists) -> Tensor:
        """L, the sum over lists of 1 - AP@K. The paper's mean would be swamped by the penalty, which is a sum."""
        if not (total := scores.sum()).isfinite():
            return total  # Training has diverged, which the trainer reports. The kernel cannot sort such scores.
        if self.pairwise:
            return pairwise_loss(scores, lists.offsets, lists.positives, tau=self.tau).sum(dtype=torch.float64)
        return (1 - smooth_ap(scores, lists.offsets, lists.positives, k=self.k, tau=self.tau)).sum(dtype=torch.float64)

    def calculate_loss(self, interaction: Interaction) -> Tensor:
        users = interaction[self.USER_ID].unique()
        lists = self.draw_lists(users.cpu().numpy())
        return self.list_loss(self.list_scores(self.codes_of(users), self.item_codes, lists), lists)
