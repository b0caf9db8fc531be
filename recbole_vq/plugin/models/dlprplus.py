"""DLPRPlus: binary codes that learn to reproduce the lists of a sparse EASE. Scores stay pure Hamming distance."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_vq.families.binary.nn.hamming_softmax import Targets, hamming_softmax_loss
from recbole_vq.families.binary.nn.itq import RotatedFactors
from recbole_vq.families.binary.settings import ALSSettings, DLPRPlusSettings
from recbole_vq.families.counts.kernels.teacher import item_weights, top_unseen
from recbole_vq.plugin.models.hashing import HashingRecommender, Phase, fresh_rng, signs
from recbole_vq.plugin.models.itq import als_settings

_TEACHER_ENTRIES = 2**28  # 1 GiB


class DLPRPlus(HashingRecommender):
    """Starts from ITQ's codes, then fits a softmax over the catalogue to each user's history and teacher's list."""

    declared_settings = (ALSSettings, DLPRPlusSettings)

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        settings = DLPRPlusSettings.of(config.final_config_dict)
        self.als = als_settings(config)
        self.warm_start_epochs = min(settings.warm_start_epochs, config["epochs"])
        self.teacher: dict[str, Any] = {
            "neighbours": settings.teacher_neighbours,
            "regularization": settings.teacher_regularization,
            "damping": settings.teacher_damping,
        }
        self.teacher_items, self.teacher_share = settings.teacher_items, settings.teacher_share
        self.rank_decay = settings.teacher_rank_decay
        # The scores of longer codes lie closer together.
        self.temperature = settings.temperature * (64 / self.code_length) ** (1 / 3)
        self.softmax_items, self.gradient_draws = settings.softmax_items, settings.gradient_draws
        self.last_epoch: int = min(settings.decay_epochs, config["epochs"])

    def begin_epoch(self, epoch: int) -> Phase:
        if epoch == 0 and self.warm_start_epochs and not self.continuing:
            self.warm_start()
        # Bits flip back and forth for as long as the rate is high, so it falls to zero.
        return Phase(rate=1 - epoch / self.last_epoch)

    @torch.no_grad()
    def warm_start(self) -> None:
        """ITQ's vectors, halved so that the doubtful bits lie within a few steps of flipping."""
        factors = RotatedFactors(self.interactions, self.code_length, **self.als)
        for _ in range(self.warm_start_epochs):
            factors.improve()
        for codes, start in zip((self.user_codes, self.item_codes), factors(), strict=True):
            codes.copy_((start / 2).clamp(-1, 1))

    @cached_property
    def targets(self) -> Targets:
        """The teacher's n-th item has weight n^-decay: ranks, unlike its scores, mean the same on every data set."""
        ranked = np.empty((self.n_users, 0), dtype=np.int32)
        if self.teacher_share:
            length = min(self.teacher_items, self.n_items, _TEACHER_ENTRIES // self.n_users)
            weights = item_weights(self.interactions, **self.teacher)
            ranked = top_unseen(self.interactions, weights, length)
        rank_weights = np.arange(1.0, ranked.shape[1] + 1) ** -self.rank_decay
        seen = self.interactions
        return Targets(seen.indptr, seen.indices, ranked, rank_weights, 1.0 - self.teacher_share)

    def calculate_loss(self, interaction: Interaction) -> Tensor:
        users = interaction[self.USER_ID].unique()
        return hamming_softmax_loss(
            straight_through_signs(self.codes_of(users)),
            straight_through_signs(self.item_codes),
            users.cpu().numpy(),
            self.targets,
            temperature=self.temperature,
            catalogue=np.arange(1, self.n_items),
            softmax_items=self.softmax_items,
            draws=self.gradient_draws,
            rng=fresh_rng(),
        )


def straight_through_signs(relaxed: Tensor) -> Tensor:
    """The signs going forward, and the identity going back, so that the loss is that of the codes that are served."""
    return (relaxed - relaxed.detach()).add_(signs(relaxed))
