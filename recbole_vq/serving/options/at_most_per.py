"""`at_most_per`: caps on the items that share a value of an attribute."""

from typing import Any

from recbole_vq.errors import SettingsError
from recbole_vq.serving.options.option import Call, Option
from recbole_vq.serving.options.values import Conditions, attribute_pairs, by_attribute, is_whole_number
from recbole_vq.serving.rules import attribute_name

_MOST_DIGITS = 9


def _apply(caps: Conditions, call: Call) -> None:
    for given, value in attribute_pairs(caps, "at_most_per", "brand:2"):
        most = _count(given, value)
        call.rules.caps[attribute_name(call.served.state, given, "at_most_per")] = most


def _count(attribute: str, value: Any) -> int:
    count = value
    if isinstance(value, str) and value.isdecimal() and len(value) <= _MOST_DIGITS:
        count = int(value)
    if not is_whole_number(count) or count < 1:
        raise SettingsError(f"at_most_per: {attribute} cannot have {value!r:.60}. Use a whole number from 1 up.")
    return int(count)


AT_MOST_PER = Option(
    name="at_most_per",
    takes=by_attribute(metavar="NAME:N", most_over_http=20, most_values_over_http=1_000),
    apply=_apply,
    help="The most items of a list that share a value.",
    python_help='As in `{"brand": 2}`.',
    flag_help="As in brand:2.",
    http_help="A number under each attribute's name.",
)
