"""The usual two-stage baseline: learn real factors, rotate them, and keep their signs."""

from typing import Any

import torch
from torch import Tensor

from recbole_vq.models.hashing import HashingRecommender, number, signs
from recbole_vq.nn.itq import RotatedFactors


class ITQ(HashingRecommender):
    """Takes no gradient steps: the trainer calls `improve` once an epoch."""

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
    return {
        "alpha": number(config, "als_alpha", at_least=1),
        "regularization": number(config, "als_regularization", above=0),
    }
