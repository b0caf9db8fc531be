"""The settings of the second stage. `props/Ranker.yaml` has their defaults."""

from typing import Annotated, Literal

from pydantic import Field

from recbole_vq.schema.settings import Count, Positive, Settings, Whole

Group = Literal["model", "pairs", "ease", "neighbours", "words", "clock", "own", "attributes"]


class RankerSettings(Settings):
    ranker_candidates: Annotated[int, Field(ge=10, le=5000)]
    ranker_hidden_size: Annotated[int, Field(ge=1, le=4096)]
    ranker_passes: Annotated[int, Field(ge=1, le=1000)]
    ranker_learning_rate: Positive
    ranker_lists: Count
    ranker_rehearsals: Whole
    ranker_without: list[Group]
