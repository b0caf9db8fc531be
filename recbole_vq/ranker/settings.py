"""The settings of the second stage. `props/Ranker.yaml` has their defaults."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, model_validator

from recbole_vq.ranker.features import OPTIONAL_GROUPS
from recbole_vq.settings.declaring import Count, Positive, Settings, Trait, Whole

if TYPE_CHECKING:
    OptionalGroup = str
else:
    OptionalGroup = Literal[OPTIONAL_GROUPS]


class RankerSettings(Settings):
    pretrained_ranker: Annotated[str | None, Trait.PATH]
    fit_ranker: bool
    ranker_candidates: Annotated[int, Field(ge=10, le=5000)]
    ranker_hidden_size: Annotated[int, Field(ge=1, le=4096)]
    ranker_passes: Annotated[int, Field(ge=1, le=1000)]
    ranker_learning_rate: Positive
    ranker_lists: Count | None
    ranker_rehearsals: Whole
    ranker_without: list[OptionalGroup]
    baselines_count_people: bool

    @model_validator(mode="after")
    def _has_weights(self) -> Self:
        if not (self.fit_ranker or self.pretrained_ranker):
            raise ValueError("fit_ranker=False needs a ranker to use. Leave pretrained_ranker out, or name one.")
        return self
