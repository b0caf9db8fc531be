"""`where` and `where_not`: filters by attributes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from recbole_vq.serving.options.conditions import CONDITIONS, Condition
from recbole_vq.serving.options.option import Call, Option
from recbole_vq.serving.options.values import Conditions, attribute_pairs, by_attribute
from recbole_vq.serving.rules import Filter, attribute_name

if TYPE_CHECKING:
    from recbole_vq.serving.served import Served

_EXAMPLE = "brand:Acme or price:..20"
_TAKES = by_attribute(metavar="NAME:VALUE", most_over_http=20, most_values_over_http=1_000)


@dataclass(frozen=True)
class Not:
    condition: Filter

    def __call__(self, served: "Served", allowed: np.ndarray) -> np.ndarray:
        return allowed & ~self.condition(served, allowed)


def conditions_of(where: Conditions, call: Call, option: str) -> list[Filter]:
    """One for each attribute that `where` names."""
    state = call.served.state
    conditions: dict[str, Condition] = {}
    for given, value in attribute_pairs(where, option, _EXAMPLE):
        name = attribute_name(state, given, option)
        if name not in conditions:
            conditions[name] = CONDITIONS[state.attribute_types[name]](name, option)
        conditions[name].add(value, call.served)
    for condition in conditions.values():
        condition.check_values(call.served, call.finder)
    return [*conditions.values()]


def _where(where: Conditions, call: Call) -> None:
    call.rules.filters.extend(conditions_of(where, call, "where"))


def _where_not(where: Conditions, call: Call) -> None:
    """Each pair rules items out by itself, so two ranges do not narrow each other."""
    for name, value in attribute_pairs(where, "where_not", _EXAMPLE):
        [condition] = conditions_of({name: value}, call, "where_not")
        call.rules.filters.append(Not(condition))


WHERE = Option(
    name="where",
    takes=_TAKES,
    apply=_where,
    help="List only items with these attributes.",
    python_help='As in `{"brand": "Acme", "price": (None, 20)}`.',
    flag_help="As in brand:Acme, price:..20 or published:2024..",
    http_help="A value or a list under each attribute's name. For numbers and dates, a pair is a range.",
)
WHERE_NOT = Option(
    name="where_not",
    takes=_TAKES,
    apply=_where_not,
    help="Never list an item with any of these attributes, written as for where.",
)
