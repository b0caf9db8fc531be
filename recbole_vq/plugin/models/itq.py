"""The usual two-stage baseline: learn real factors, rotate them, and keep their signs."""

from typing import Any

import torch
from torch import Tensor

from recbole_vq.families.binary.nn.itq import RotatedFactors
from recbole_vq.families.binary.settings import ALSSettings
from recbole_vq.plugin.models.hashing import HashingRecommender, signs
from recbole_vq.settings.common import OptimiserSettings


class ITQ(HashingRecommender):
    """Takes no gradient steps: the trainer calls `improve` once an epoch."""

    declared_settings = (ALSSettings,)
    ignored_settings = (OptimiserSettings,)
    solver = "alternating"

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.factors = RotatedFactors(self.interactions, self.code_length, **als_settings(config))

    @torch.no_grad()
    def improve(self) -> Tensor:
        """One ALS sweep and a better rotation. Returns ITQ's loss, the mean squared error of taking signs."""
        self.factors.improve()
        users, items = self.factors()
        self.user_codes.copy_(users)
        self.item_codes.copy_(items)
        rotated = torch.cat([users[1:], items[1:]])
        return (rotated - signs(rotated)).square().mean()


def als_settings(config: Any) -> dict[str, float]:
    settings = ALSSettings.of(config.final_config_dict)
    return {"alpha": settings.als_alpha, "regularization": settings.als_regularization}
