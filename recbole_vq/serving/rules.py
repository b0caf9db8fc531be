"""What holds for every list of one call. The options in `options/` fill it in."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from recbole_vq.errors import SettingsError
from recbole_vq.serving.ids import some

if TYPE_CHECKING:
    from recbole_vq.serving.served import Served
    from recbole_vq.store.state import State

USUAL_LENGTH = 10

Filter = Callable[["Served", np.ndarray], np.ndarray]
"""Takes the items that are allowed so far, as [items] of bool, and returns a narrower copy.

It runs for each batch, since the items can change between two. It must survive a pickle, to reach a cluster.
"""


@dataclass
class Rules:
    """`caps` is the most items of a list that may share a value, by attribute.

    An `exclude_seen` of None leaves the choice to the run's `recommend_seen`.
    """

    length: int = USUAL_LENGTH
    exclude_seen: bool | None = None
    filters: list[Filter] = field(default_factory=list)
    caps: dict[str, int] = field(default_factory=dict)
    explain: bool = False

    def allowed(self, served: "Served") -> np.ndarray:
        """[items] of bool, not to be changed."""
        allowed = served.state.offered
        for narrow in self.filters:
            allowed = narrow(served, allowed)
        return allowed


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
