"""What holds for every list of one call. The options in `options/` fill it in."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from recbole_vq.errors import SettingsError
from recbole_vq.serving.ids import some

if TYPE_CHECKING:
    from recbole_vq.serving.search.query import SearchQuery
    from recbole_vq.serving.served import Served
    from recbole_vq.store.state import State

USUAL_LENGTH = 10

Filter = Callable[["Served", np.ndarray], np.ndarray]
"""Takes the items that are allowed so far, as [items] of bool, and returns a narrower copy.

It runs for each batch, since the items can change between two. It must survive a pickle, to reach a cluster.
"""


Seen = bool | tuple[int, ...]
"""Which items of a history: all, none, or those with an event of one of these kinds."""


class Boost(NamedTuple):
    """The items that pass all `conditions` have their odds multiplied `by` this."""

    conditions: list[Filter]
    by: float


@dataclass
class Rules:
    """`caps` is the most items of a list that may share a value, by attribute.

    An `exclude_seen` of None leaves the choice to the run's `recommend_seen`, unless the call `lists_seen_by_default`.
    """

    length: int = USUAL_LENGTH
    offset: int = 0
    exclude_seen: Seen | None = None
    lists_seen_by_default: bool = False
    only_seen: Seen = False
    search: "SearchQuery | None" = None
    filters: list[Filter] = field(default_factory=list)
    caps: dict[str, int] = field(default_factory=dict)
    boosts: list[Boost] = field(default_factory=list)
    pins: list[int] = field(default_factory=list)
    explain: bool = False

    @property
    def suit_batches(self) -> bool:
        """Whether the model's best items are each list as they stand, so that many lists can share one pass."""
        return self.only_seen is False and not (self.search or self.caps or self.boosts or self.pins)

    def allowed(self, served: "Served") -> np.ndarray:
        """[items] of bool, not to be changed."""
        return passing(served, self.filters)


def passing(served: "Served", filters: list[Filter]) -> np.ndarray:
    """[items] of bool, not to be changed: the items on offer that pass all `filters`."""
    allowed = served.state.offered
    for narrow in filters:
        allowed = narrow(served, allowed)
    return allowed


def kind_number(state: "State", given: object, argument: str) -> int:
    """A kind's place among the log's, in any letter case."""
    names = state.log.kind_names
    if given in names:
        return names.index(given)
    folded = [name.casefold() for name in names]
    if isinstance(given, str) and given.casefold() in folded:
        return folded.index(given.casefold())
    cure = f"Use one of {some(names)}." if names else "It was trained without --kind, so name none."
    raise SettingsError(f"{argument}: the model has no kind {given!r:.60}. {cure}")


def attribute_name(state: "State", given: object, argument: str) -> str:
    if name := known_attribute(list(state.attributes), given):
        return name
    cure = "Train it on data with --attributes."
    if state.attributes:
        cure = f"Use one of {some(list(state.attributes))}."
    raise SettingsError(f"{argument}: the model has no attribute {given!r:.60}. {cure}")


def known_attribute(names: list[str], given: object) -> str | None:
    """The attribute that the caller means, whose name `prepare` may have spelt more plainly."""
    if isinstance(given, str) and given in names:
        return given
    return next((name for name in names if _plain(name) == _plain(str(given))), None)


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))
