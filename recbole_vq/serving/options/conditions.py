"""What `where`, `where_not` and `boost` ask of an attribute, by its type."""

import difflib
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
from recbole_vq.serving.ids import Finder, some
from recbole_vq.serving.options.values import is_whole_number

if TYPE_CHECKING:
    from recbole_vq.serving.served import Groups, Served

Span = tuple[float, float]
_NEAREST = 3
_MOST_COMPARED = 20_000
_RANGE = re.compile(r"-?\d[\d:./t-]*\.\.[\d:./t-]*|\.\.-?\d[\d:./t-]*")


class Condition(ABC):
    """What one attribute must be. Each value that the caller gives for it, in `option`, is added."""

    def __init__(self, attribute: str, option: str) -> None:
        self.attribute = attribute
        self.option = option

    @abstractmethod
    def add(self, value: Any, served: "Served") -> None: ...

    @abstractmethod
    def __call__(self, served: "Served", allowed: np.ndarray) -> np.ndarray: ...

    def check_values(self, served: "Served", finder: Finder) -> None:
        """A value that no item has is likely misspelt, so it follows the call's rule for unknown ids."""
        if finder.is_silent or not (unknown := self._unknown(served)):
            return
        nearest = self._nearest(served, unknown[0])
        hint = f" The nearest values are {some(nearest)}." if nearest else ""
        finder.report_unknown(f"{self.option}: no item has the {self.attribute} {some(unknown)}.{hint}")

    def _unknown(self, served: "Served") -> list[Any]:
        return []

    def _nearest(self, served: "Served", value: Any) -> list[Any]:
        return []

    def _refusal(self, holds: str, given: Any, cure: str) -> SettingsError:
        return SettingsError(f"{self.option}: {self.attribute} holds {holds}, so it cannot be {given!r:.60}. {cure}")


class TextCondition(Condition):
    """An item passes if one of its values is among `texts`, in any letter case."""

    def __init__(self, attribute: str, option: str) -> None:
        super().__init__(attribute, option)
        self.texts: set[str] = set()

    def add(self, value: Any, served: "Served") -> None:
        texts = {self._text(each, value) for each in _alternatives(value)}
        if any(_RANGE.fullmatch(text) and text not in served.groups(self.attribute).by_value for text in texts):
            raise self._refusal("text", value, "Only numbers and dates have ranges: see --attribute_types.")
        self.texts |= texts

    def __call__(self, served: "Served", allowed: np.ndarray) -> np.ndarray:
        groups = served.groups(self.attribute)
        return allowed & groups.among(group for text in self.texts for group in self._groups(groups, text))

    def _unknown(self, served: "Served") -> list[Any]:
        known = served.groups(self.attribute).by_value
        return sorted(text for text in self.texts if text not in known)

    def _nearest(self, served: "Served", value: Any) -> list[Any]:
        """As the items spell them."""
        groups = served.groups(self.attribute)
        # Of very many values, those of about the same length are compared.
        known = sorted(groups.by_value, key=lambda text: abs(len(text) - len(value)))[:_MOST_COMPARED]
        spellings = []
        for text in difflib.get_close_matches(value[:100], known, _NEAREST, cutoff=0):
            item = (groups.numbers == groups.by_value[text][0]).argmax()
            cell = served.state.attributes[self.attribute][item]
            spellings.append(next(each for each in [*values_in(cell), cell] if each.casefold() == text))
        return spellings

    def _text(self, value: Any, given: Any) -> str:
        if not (isinstance(value, str) or is_whole_number(value)) or value == "":
            raise self._refusal("text", given, "Give a value, or a list.")
        return str(value).strip().casefold()

    def _groups(self, groups: "Groups", text: str) -> Iterable[int]:
        return groups.by_value.get(text, ())


class ListCondition(TextCondition):
    """A whole cell, such as "Western|Musical", passes the items that have all of its values."""

    def _groups(self, groups: "Groups", text: str) -> Iterable[int]:
        holders = [set(groups.by_value.get(value, ())) for value in _parts(groups, text)]
        return set.intersection(*holders) if holders else ()

    def _unknown(self, served: "Served") -> list[Any]:
        groups = served.groups(self.attribute)
        return sorted({value for text in self.texts for value in _parts(groups, text) if value not in groups.by_value})


class BooleanCondition(TextCondition):
    def _unknown(self, served: "Served") -> list[Any]:
        """Neither true nor false can be a misspelling."""
        return []

    def _text(self, value: Any, given: Any) -> str:
        if truth := truth_of(value):
            return truth
        raise self._refusal("true or false", given, "Give one of those.")


class RangeCondition(Condition):
    """An item passes if it lies within the bounds, and within one of the `spans` if there are any.

    A span includes both of its ends.
    """

    def __init__(self, attribute: str, option: str) -> None:
        super().__init__(attribute, option)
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
                f"{self.option}: the range {given!r:.60} of {self.attribute} ends before it begins. Swap its ends."
            )
        self.low = max(self.low, low)
        self.high = min(self.high, high)

    @abstractmethod
    def _span(self, value: Any, given: Any, column: np.ndarray) -> Span: ...

    @abstractmethod
    def _values(self, served: "Served") -> np.ndarray: ...


class NumberCondition(RangeCondition):
    def _unknown(self, served: "Served") -> list[Any]:
        """A column of 1 and 0 stands for true and false, neither of which can be a misspelling."""
        numbers = np.array([number for number, _ in self.spans or ()])
        column = self._values(served)
        if not len(numbers):
            return []
        known = column if number_of(True, column) is None else np.arange(2)
        return numbers[~np.isin(numbers, known)].tolist()

    def _nearest(self, served: "Served", value: Any) -> list[Any]:
        column = self._values(served)
        known = np.unique(column[~np.isnan(column)])
        return known[np.argsort(abs(known - value), kind="stable")[:_NEAREST]].tolist()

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


CONDITIONS: dict[AttributeType, Callable[[str, str], Condition]] = {
    "text": TextCondition,
    "list": ListCondition,
    "boolean": BooleanCondition,
    "number": NumberCondition,
    "date": DateCondition,
}


def _parts(groups: "Groups", text: str) -> list[str]:
    return [text] if text in groups.by_value else values_in(re.sub("[,;]", BAR, text))


def _alternatives(value: Any) -> Iterable[Any]:
    if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
        return [value]
    return value


def _spelt_out(text: str) -> float | bool:
    word = text.strip().casefold()
    return word == "true" if word in ("true", "false") else float(text)
