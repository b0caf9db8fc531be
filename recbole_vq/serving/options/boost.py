"""`boost`: raising or lowering items by their attributes. `serving/boosts.py` says what that does to a list."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from recbole_vq.errors import SettingsError
from recbole_vq.serving.options.option import Call, Option
from recbole_vq.serving.options.values import Boosts, boosts
from recbole_vq.serving.options.where import conditions_of
from recbole_vq.serving.rules import Boost

_LARGEST = 10**12


def _apply(given: Boosts, call: Call) -> None:
    is_one = isinstance(given, str | Mapping) or not isinstance(given, Iterable)
    for each in [given] if is_one else given:
        where, by = _parts(each)
        is_number = isinstance(by, int | float | np.integer | np.floating) and not isinstance(by, bool)
        if not (is_number and 1 / _LARGEST <= by <= _LARGEST):
            raise SettingsError(
                f"boost: the factor cannot be {by!r:.60}. Use a number from 1e-12 to 1e12, or where_not to hide items."
            )
        conditions = conditions_of(where, call, "boost")
        if by != 1:
            call.rules.boosts.append(Boost(conditions, float(by)))


def _parts(boost: Any) -> tuple[Any, Any]:
    """Its conditions and its factor."""
    if isinstance(boost, Mapping) and boost.keys() == {"where", "by"}:
        return boost["where"], boost["by"]
    if isinstance(boost, str) and boost.count(":") >= 2:
        where, _, by = boost.rpartition(":")
        with suppress(ValueError):
            return where, float(by)
    raise SettingsError(
        f'boost cannot be {boost!r:.60}. Write it as brand:Acme:2, or as {{"where": {{"brand": "Acme"}}, "by": 2}}.'
    )


BOOST = Option(
    name="boost",
    takes=boosts(most_over_http=20),
    apply=_apply,
    help="Multiply the odds of items with these attributes. Without a ranker, divide their places in the list.",
    python_help='As in `[{"where": {"brand": "Acme"}, "by": 2}]`.',
    flag_help="As in brand:Acme:2.",
)
