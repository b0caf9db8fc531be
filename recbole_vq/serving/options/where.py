"""`where`: a filter by attributes."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from recbole_vq.errors import SettingsError
from recbole_vq.serving.options.option import Call, Option
from recbole_vq.serving.options.values import Conditions, attribute_pairs, by_attribute, is_whole_number
from recbole_vq.serving.rules import attribute_name

if TYPE_CHECKING:
    from recbole_vq.serving.served import Served


@dataclass
class TextCondition:
    """An item passes if its text is one of `texts`, in any letter case."""

    attribute: str
    texts: set[str] = field(default_factory=set)

    def add(self, value: Any) -> None:
        texts = value
        if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
            texts = [value]
        for text in texts:
            if not (isinstance(text, str) or is_whole_number(text)) or text == "":
                raise SettingsError(
                    f"where: {self.attribute} holds text, so it cannot be {value!r:.60}. Give a value, or a list."
                )
            self.texts.add(str(text).strip().casefold())

    def __call__(self, served: "Served", allowed: np.ndarray) -> np.ndarray:
        groups = served.groups(self.attribute)
        # The extra last place is that of group -1: the items with no value.
        wanted = np.zeros(len(groups.by_value) + 1, dtype=bool)
        wanted[[groups.by_value[text] for text in self.texts if text in groups.by_value]] = True
        return allowed & wanted[groups.numbers]


@dataclass
class NumberCondition:
    """An item passes if its number lies within the bounds, and is one of `numbers` if there are any."""

    attribute: str
    numbers: set[float] | None = None
    low: float = -math.inf
    high: float = math.inf

    def add(self, value: Any) -> None:
        """Ranges narrow each other, while single values are alternatives."""
        ends = value.split("..") if isinstance(value, str) else value
        if isinstance(ends, tuple | list) and len(ends) == 2:
            self._narrow(ends[0], ends[1], value)
            return
        values = value if isinstance(value, set | frozenset) else [value]
        self.numbers = (self.numbers or set()) | {self._number(each, value) for each in values}

    def __call__(self, served: "Served", allowed: np.ndarray) -> np.ndarray:
        values = served.state.attributes[self.attribute]
        passing = allowed & (values >= self.low) & (values <= self.high)
        if self.numbers is not None:
            passing &= np.isin(values, list(self.numbers))
        return passing

    def _narrow(self, start: Any, end: Any, given: Any) -> None:
        low = -math.inf if start in (None, "") else self._number(start, given)
        high = math.inf if end in (None, "") else self._number(end, given)
        if low > high:
            raise SettingsError(
                f"where: the range {given!r:.60} of {self.attribute} ends before it begins. Swap its ends."
            )
        self.low = max(self.low, low)
        self.high = min(self.high, high)

    def _number(self, part: Any, given: Any) -> float:
        if isinstance(part, str | Real) and not isinstance(part, bool):
            with suppress(ValueError, OverflowError):
                if not math.isnan(float(part)):
                    return float(part)
        raise SettingsError(
            f"where: {self.attribute} holds numbers, so it cannot be {given!r:.60}. "
            "Give a number, or a range such as 5..20, ..20 or (None, 20)."
        )


def _apply(where: Conditions, call: Call) -> None:
    state = call.served.state
    conditions: dict[str, TextCondition | NumberCondition] = {}
    for given, value in attribute_pairs(where, "where", "brand:Acme or price:..20"):
        name = attribute_name(state, given, "where")
        if name not in conditions:
            is_text = state.attributes[name].dtype == object
            conditions[name] = TextCondition(name) if is_text else NumberCondition(name)
        conditions[name].add(value)
    call.rules.filters.extend(conditions.values())


WHERE = Option(
    name="where",
    takes=by_attribute(metavar="NAME:VALUE", most_over_http=20, most_values_over_http=1_000),
    apply=_apply,
    help="List only items with these attributes.",
    python_help='As in `{"brand": "Acme", "price": (None, 20)}`.',
    flag_help="As in brand:Acme or price:..20.",
    http_help='As in {"brand": ["Acme", "Bolt"], "price": [null, 20]}.',
)
