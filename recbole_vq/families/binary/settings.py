"""The settings of the binary-code models. Importing this loads no torch."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from recbole_vq.settings.declaring import (
    Count,
    NonNegative,
    Positive,
    PositiveShare,
    Settings,
    Share,
    Trait,
    Whole,
    wanted,
)

_Draws = Annotated[int, Field(ge=0, le=10_000_000)]
_Scale = Annotated[float, Field(ge=1e-12, le=1e12), wanted("a number from 1e-12 to 1e12")]
"""Further out, the losses and their gradients overflow float32."""


class BitSettings(Settings):
    code_length: Annotated[
        int, Field(ge=8, le=1024, multiple_of=8), Trait.DEFINING, wanted("a multiple of 8 from 8 to 1024, such as 64")
    ]


class ALSSettings(Settings):
    als_alpha: Annotated[float, Field(ge=1, le=1e6)]
    als_regularization: Annotated[float, Field(ge=1e-6, le=1e9)]


class DLPRSettings(Settings):
    list_loss: Literal["smooth_ap", "pairwise"]
    ap_cutoff: Count
    temperature: _Scale
    pairwise_temperature: _Scale
    list_positives: _Draws
    list_negatives: _Draws
    negatives_per_positive: _Draws
    binarisation: Literal["path", "median"]
    path_step: Annotated[float, Field(ge=1e-9, le=1)]
    epochs_per_step: Count
    penalty_scale: _Scale
    solver: Literal["minibatch", "frank_wolfe"]
    longest_step: PositiveShare

    @model_validator(mode="after")
    def _has_negatives(self) -> Self:
        if not self.list_negatives + self.negatives_per_positive:
            raise ValueError("A list needs negatives. Set list_negatives or negatives_per_positive above 0.")
        return self


class DLPRPlusSettings(Settings):
    warm_start_epochs: Whole
    teacher_share: Share
    teacher_items: Count
    teacher_rank_decay: NonNegative
    teacher_neighbours: Count
    teacher_regularization: Positive
    teacher_damping: Share
    # The floor keeps exp(1 / temperature) within float32.
    temperature: Annotated[float, Field(ge=0.04)]
    softmax_items: Count
    gradient_draws: Annotated[int, Field(ge=1, le=1_000_000)]
    decay_epochs: Count
