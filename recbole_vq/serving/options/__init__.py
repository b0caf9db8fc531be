"""The options of a list. Python, the command line and HTTP all take theirs from `OPTIONS`.

`--help` imports this package, so its files import nothing that loads a model.
"""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from recbole_vq.serving.options.option import Call, Option

if TYPE_CHECKING:
    from recbole_vq.serving.served import Served

_DECLARATIONS = (
    "length:K",
    "length:OFFSET",
    "cart:CART",
    "query:QUERY",
    "seen:EXCLUDE_SEEN",
    "seen:ONLY_SEEN",
    "allow_deny:ALLOW",
    "allow_deny:DENY",
    "candidates:CANDIDATES",
    "where:WHERE",
    "where:WHERE_NOT",
    "at_most_per:AT_MOST_PER",
    "boost:BOOST",
    "pin:PIN",
    "explain:EXPLAIN",
)
"""Each option as FILE:NAME, in the order in which they are shown and applied."""

OPTIONS: list[Option] = [resolve_name(f"{__name__}.{each}") for each in _DECLARATIONS]
_BY_NAME = {option.name: option for option in OPTIONS}


def given_options(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that are neither None nor their option's default."""
    given = {}
    for name, value in keywords.items():
        if name not in _BY_NAME:
            known = ", ".join(_BY_NAME)
            raise TypeError(f"Got an unexpected keyword argument {name!r}. A list takes {known}.")
        if value is not None and value is not _BY_NAME[name].default:
            given[name] = value
    return given


def prepared_options(keywords: Mapping[str, Any], served: "Served") -> dict[str, Any]:
    """`given_options`, after the slow work that needs no lock."""
    given = given_options(keywords)
    for name, value in given.items():
        if prepare := _BY_NAME[name].prepare:
            given[name] = prepare(value, served)
    return given


def apply_options(call: Call) -> None:
    """Check each option that was given, and let it change the call's rules or requests."""
    for option in OPTIONS:
        if option.name in call.options:
            option.apply(call.options[option.name], call)
