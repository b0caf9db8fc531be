"""What an option declares, and what it may change."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, Any

from recbole_vq.errors import SettingsError
from recbole_vq.serving.ids import Finder
from recbole_vq.serving.options.values import ValueType
from recbole_vq.serving.rules import Rules

if TYPE_CHECKING:
    from recbole_vq.serving.queries import Request
    from recbole_vq.serving.served import Served


class Subject(Enum):
    """What a call wants lists for."""

    NAMES = auto()
    """Users, or histories under names."""
    HISTORY = auto()
    """One history with no name."""
    SIMILAR_ITEMS = auto()
    QUESTION = auto()
    """One list for the server."""


@dataclass
class Call:
    """One call for lists, while its options are read.

    An option changes `rules`, which hold for every list, or `requests`, which has one entry for
    each list but none for similar items. `names` are the lists' users, or their histories' names.
    `options` are those that the caller gave.
    """

    served: "Served"
    finder: Finder
    options: Mapping[str, Any]
    subject: Subject
    requests: list["Request"] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    rules: Rules = field(default_factory=Rules)

    def refuse_for_similar_items(self, option: str) -> None:
        if self.subject is Subject.SIMILAR_ITEMS:
            raise SettingsError(f"similar_to does not go with {option}. Leave one of them out.")


@dataclass(frozen=True, kw_only=True)
class Option:
    """A keyword of `recommend`, a flag of `recbole-vq recommend` and a field of `POST /recommend`.

    `apply` checks a value and makes it take effect. It is not called for None or the `default`.
    `prepare` may first turn it into another, by slow work for which other lists should not wait.
    `help` is shown everywhere, and each of the last three follows it in one place.
    """

    name: str
    takes: ValueType
    apply: Callable[[Any, Call], None]
    prepare: Callable[[Any, "Served"], Any] | None = None
    default: bool | None = None
    help: str
    python_help: str = ""
    flag_help: str = ""
    http_help: str = ""
