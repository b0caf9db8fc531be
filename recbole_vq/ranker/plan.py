"""What a ranker settled on when it was fitted, apart from its weights."""

from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from recbole_vq.families.materials import Materials
from recbole_vq.ranker.demand import has_demand
from recbole_vq.ranker.settings import RankerSettings

_MOST_KINDS = _MOST_ATTRIBUTES = 8


class Plan(BaseModel):
    """`span` is the length of the training log in its own units of time, and every half-life is a share of it.

    `targets` is the mean number of items that a list was meant to hold.
    `rules` holds the counting models' settings. `served` names the one that answers instead of the network, if any.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    candidates: int = Field(ge=1)
    span: float = Field(gt=0)
    targets: float = Field(ge=1)
    kinds: tuple[str, ...]
    attributes: tuple[str, ...]
    rules: dict[str, Any]
    without: tuple[str, ...]
    features: tuple[str, ...] = ()
    served: str | None = None

    @classmethod
    def of(cls, materials: Materials, settings: RankerSettings, rules: dict[str, Any], targets: float) -> Self:
        log = materials.log
        first, last = np.quantile(log.times, [0.05, 0.95])
        return cls(
            candidates=settings.ranker_candidates,
            span=float(last - first) or float(np.ptp(log.times)) or 1.0,
            targets=targets,
            kinds=log.kind_names[:_MOST_KINDS],
            attributes=tuple(materials.items.attributes)[:_MOST_ATTRIBUTES],
            rules=rules,
            without=(*settings.ranker_without, *([] if has_demand(log) else ["demand"])),
        )

    @classmethod
    def from_array(cls, array: np.ndarray) -> Self:
        return cls.model_validate_json(array.tobytes())

    def leaving_out(self, *groups: str) -> Self:
        return self.model_copy(update={"without": tuple(dict.fromkeys((*self.without, *groups)))})

    def as_array(self) -> np.ndarray:
        return np.frombuffer(self.model_dump_json().encode(), dtype=np.uint8)
