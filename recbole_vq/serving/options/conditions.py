"""What `where` asks of an attribute, by its type."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from recbole_vq.corpus.attributes import BAR, AttributeType, number_of, period_of, truth_of, values_in
from recbole_vq.errors import SettingsError
from recbole_vq.serving.options.values import is_whole_number

if TYPE_CHECKING:
    from recbole_vq.serving.served import Groups, Served

Span = tuple[float, float]
_RANGE = re.compile(r"-?\d[\d:./t-]*\.\.[\d:./t-]*|\.\.-?\d[\d:./t-]*")


class Condition(ABC):
    """What one attribute must be. Each value that the caller gives for it is added."""

    def __init__(self, attribute: str) -> None:
        self.attribute = attribute

    @abstractmethod
    def add(self, value: Any, served: "Served") -> None: ...

    @abstractmethod
    def __call__(self, served: "Served", allowed: np.ndarray) -> np.ndarray: ...

    def _refusal(self, holds: str, given: Any, cure: str) -> SettingsError:
        return SettingsError(f"where: {self.attribute} holds {holds}, so it cannot be {given!r:.60}. {cure}")


class TextCondition(Condition):
    """An item passes if one of its values is among `texts`, in any letter case."""

    def __init__(self, attribute: str) -> None:
        super().__init__(attribute)
        self.texts: set[str] = set()

    def add(self, value: Any, served: "Served") -> None:
        texts = {self._text(each, value) for each in _alternatives(value)}
        if any(_RANGE.fullmatch(text) and text not in served.groups(self.attribute).by_value for text in texts):
            raise self._refusal("text", value, "Only numbers and dates have ranges: see --attribute_types.")
        self.texts |= texts

    def __call__(self, served: "Served", allowed: np.ndarray) -> np.ndarray:
        groups = served.groups(self.attribute)
        return allowed & groups.among(group for text in self.texts for group in self._groups(groups, text))

    def _text(self, value: Any, given: Any) -> str:
        if not (isinstance(value, str) or is_whole_number(value)) or value == "":
            raise self._refusal("text", given, "Give a value, or a list.")
        return str(value).strip().casefold()

    def _groups(self, groups: "Groups", text: str) -> Iterable[int]:
        return groups.by_value.get(text, ())


class ListCondition(TextCondition):
    """A whole cell, such as "Western|Musical", passes the items that have all of its values."""

    def _groups(self, groups: "Groups", text: str) -> Iterable[int]:
        values = [text] if text in groups.by_value else values_in(re.sub("[,;]", BAR, text))
        holders = [set(groups.by_value.get(value, ())) for value in values]
        return set.intersection(*holders) if holders else ()


class BooleanCondition(TextCondition):
    def _text(self, value: Any, given: Any) -> str:
        if truth := truth_of(value):
            return truth
        raise self._refusal("true or false", given, "Give one of those.")


class RangeCondition(Condition):
    """An item passes if it lies within the bounds, and within one of the `spans` if there are any.

    A span includes both of its ends.
    """

    def __init__(self, attribute: str) -> None:
        super().__init__(attribute)
        self.spans: list[Span] | None = None
        self.low = -math.inf
        self.high = math.inf

    def add(self, value: Any, served: "Served") -> None:
        """Ranges narrow each other, while single values are alternatives."""
        span = partial(self._span, given=value, column=served.state.attributes[self.attribute])
        ends = value.split("..") if isinstance(value, str) else value
        if isinstance(ends, tuple | list) and len(ends) == 2:
            low = -math.inf if ends[0] in (None, "") else span(ends[0])[0]
            high = math.inf if ends[1] in (None, "") else span(ends[1])[1]
            self._narrow(low, high, value)
        else:
            self.spans = [*(self.spans or ()), *map(span, _alternatives(value))]

    def __call__(self, served: "Served", allowed: np.ndarray) -> np.ndarray:
        values = self._values(served)
        passing = allowed & (values >= self.low) & (values <= self.high)
        if self.spans is not None:
            starts, ends = np.sort(np.reshape(self.spans, (-1, 2)), axis=0).T
            # More spans have begun than have ended.
            passing &= np.searchsorted(starts, values, side="right") > np.searchsorted(ends, values, side="left")
        return passing

    def _narrow(self, low: float, high: float, given: Any) -> None:
        if low > high:
            raise SettingsError(
                f"where: the range {given!r:.60} of {self.attribute} ends before it begins. Swap its ends."
            )
        self.low = max(self.low, low)
        self.high = min(self.high, high)

    @abstractmethod
    def _span(self, value: Any, given: Any, column: np.ndarray) -> Span: ...

    @abstractmethod
    def _values(self, served: "Served") -> np.ndarray: ...


class NumberCondition(RangeCondition):
    def _span(self, value: Any, given: Any, column: np.ndarray) -> Span:
        # A list of numbers could be taken for a range, so alternatives come as a set.
        is_unclear = isinstance(given, tuple | list) and len(given) != 2
        with suppress(ValueError, OverflowError):
            number = number_of(_spelt_out(value) if isinstance(value, str) else value, column)
            if number is not None and not is_unclear:
                return number, number
        raise self._refusal("numbers", given, "Give a number, or a range such as 5..20, ..20 or (None, 20).")

    def _values(self, served: "Served") -> np.ndarray:
        return served.state.attributes[self.attribute]


class DateCondition(RangeCondition):
    """A year, a month or a day stands for the whole of it."""

    def _span(self, value: Any, given: Any, column: np.ndarray) -> Span:
        if period := period_of(value):
            return period[0], math.nextafter(period[1], -math.inf)
        raise self._refusal("dates", given, "Give one as 2024-06-07, or a range such as 2024-01..2024-06 or 2024..")

    def _values(self, served: "Served") -> np.ndarray:
        return served.seconds(self.attribute)


CONDITIONS: dict[AttributeType, Callable[[str], Condition]] = {
    "text": TextCondition,
    "list": ListCondition,
    "boolean": BooleanCondition,
    "number": NumberCondition,
    "date": DateCondition,
}


def _alternatives(value: Any) -> Iterable[Any]:
    if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
        return [value]
    return value


def _spelt_out(text: str) -> float | bool:
    word = text.strip().casefold()
    return word == "true" if word in ("true", "false") else float(text)
