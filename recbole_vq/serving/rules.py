"""Which items a list may hold, and how many of one sort."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np

from recbole_vq.errors import SettingsError
from recbole_vq.serving.catalogue import some
from recbole_vq.serving.served import Served
from recbole_vq.store.state import State

Conditions = Mapping[str, Any] | str | Iterable[str]
"""By attribute, or as on the command line: "brand:Acme"."""


@dataclass
class Condition:
    """An item passes if its value is one of `values`, where there are any, and lies within the bounds."""

    values: set[Any] | None = None
    low: float = -math.inf
    high: float = math.inf


@dataclass(frozen=True)
class Rules:
    """`only` and `never` hold items' numbers. `caps` is the most items of a list that may share a value."""

    only: list[np.ndarray] = field(default_factory=list)
    never: np.ndarray | None = None
    where: Mapping[str, Condition] = field(default_factory=dict)
    caps: Mapping[str, int] = field(default_factory=dict)

    def allowed(self, served: Served) -> np.ndarray:
        """[items] of bool, not to be changed."""
        allowed = served.state.offered
        for items in self.only:
            kept, allowed = allowed[items], np.zeros_like(allowed)
            allowed[items] = kept
        for name, condition in self.where.items():
            allowed = allowed & _passing(served, name, condition)
        if self.never is not None:
            allowed = allowed.copy()
            allowed[self.never] = False
        return allowed


def attribute_name(state: State, given: Any, argument: str) -> str:
    """The attribute that the caller means, whose name `prepare` may have spelt more plainly."""
    if given in state.attributes:
        return given
    if found := [name for name in state.attributes if _plain(name) == _plain(str(given))]:
        return found[0]
    cure = f"Use one of {some([*state.attributes])}." if state.attributes else "Train it on data with --attributes."
    raise SettingsError(f"{argument}: the model has no attribute {given!r:.60}. {cure}")


def read_where(state: State, where: Conditions | None) -> dict[str, Condition]:
    conditions: dict[str, Condition] = {}
    for given, value in _pairs(where, "where", "brand:Acme or price:..20"):
        name = attribute_name(state, given, "where")
        condition = conditions.setdefault(name, Condition())
        if state.attributes[name].dtype == object:
            condition.values = (condition.values or set()) | _texts(name, value)
        else:
            _narrow(condition, name, value)
    return conditions


def read_caps(state: State, at_most_per: Conditions | None) -> dict[str, int]:
    caps = {}
    for given, value in _pairs(at_most_per, "at_most_per", "brand:2"):
        count = int(value) if isinstance(value, str) and value.isdecimal() and len(value) < 10 else value
        if isinstance(count, bool) or not isinstance(count, Integral) or count < 1:
            raise SettingsError(f"at_most_per: {given} cannot have {value!r:.60}. Use a whole number from 1 up.")
        caps[attribute_name(state, given, "at_most_per")] = int(count)
    return caps


def _passing(served: Served, name: str, condition: Condition) -> np.ndarray:
    values = served.state.attributes[name]
    if values.dtype == object:
        groups = served.groups(name)
        wanted = np.zeros(len(groups.by_value) + 1, dtype=bool)
        wanted[[groups.by_value[value] for value in condition.values or () if value in groups.by_value]] = True
        return wanted[groups.numbers]
    within = (values >= condition.low) & (values <= condition.high)
    return within if condition.values is None else within & np.isin(values, [*condition.values])


def _pairs(given: Conditions | None, argument: str, example: str) -> list[tuple[Any, Any]]:
    if given is None or isinstance(given, Mapping):
        return [*(given or {}).items()]
    pairs = []
    for text in given if isinstance(given, Iterable) and not isinstance(given, str) else [given]:
        if not isinstance(text, str) or ":" not in text:
            raise SettingsError(f"{argument} cannot be {text!r:.60}. Name an attribute and a value, as in {example}.")
        name, _, value = text.partition(":")
        pairs.append((name.strip(), value.strip()))
    return pairs


def _texts(name: str, value: Any) -> set[str]:
    values = value if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else [value]
    texts = set()
    for each in values:
        if isinstance(each, bool) or not isinstance(each, str | Integral) or each == "":
            raise SettingsError(f"where: {name} holds text, so it cannot be {value!r:.60}. Give a value, or a list.")
        texts.add(str(each).strip().casefold())
    return texts


def _narrow(condition: Condition, name: str, value: Any) -> None:
    """Ranges narrow each other, while single values are alternatives."""

    def number(each: Any, otherwise: float | None = None) -> float:
        if otherwise is not None and (each is None or each == ""):
            return otherwise
        try:
            if isinstance(each, str | Real) and not isinstance(each, bool) and not math.isnan(float(each)):
                return float(each)
        except (ValueError, OverflowError):
            pass
        raise SettingsError(
            f"where: {name} holds numbers, so it cannot be {value!r:.60}. Give a number, or a range such as 5..20, "
            "..20 or (None, 20)."
        )

    ends = value.split("..") if isinstance(value, str) else value
    if isinstance(ends, tuple | list) and len(ends) == 2:
        low, high = number(ends[0], -math.inf), number(ends[1], math.inf)
        if low > high:
            raise SettingsError(f"where: the range {value!r:.60} of {name} ends before it begins. Swap its ends.")
        condition.low, condition.high = max(condition.low, low), min(condition.high, high)
    else:
        values = value if isinstance(value, set | frozenset) else [value]
        condition.values = (condition.values or set()) | {number(each) for each in values}


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))
