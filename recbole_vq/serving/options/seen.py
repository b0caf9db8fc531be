"""`exclude_seen` and `only_seen`: what a list does with the items of its history."""

from collections.abc import Iterable, Mapping
from typing import Any

from recbole_vq.errors import SettingsError
from recbole_vq.serving.options.option import Call, Option
from recbole_vq.serving.options.values import switch_or_kinds
from recbole_vq.serving.rules import Seen, kind_number


def _exclude(value: Any, call: Call) -> None:
    call.rules.exclude_seen = _seen(value, call, "exclude_seen")


def _only(value: Any, call: Call) -> None:
    rules = call.rules
    rules.only_seen = _seen(value, call, "only_seen")
    if rules.only_seen is False:
        return
    call.refuse_for_similar_items("only_seen")
    if rules.exclude_seen is True:
        raise SettingsError(
            "only_seen and exclude_seen leave nothing to list. Leave one out, or name kinds to exclude."
        )
    rules.lists_seen_by_default = True


def _seen(value: Any, call: Call, option: str) -> Seen:
    if isinstance(value, str) and call.served.state.log.kind_names:
        value = [value]
    if isinstance(value, Iterable) and not isinstance(value, str | Mapping):
        return tuple(kind_number(call.served.state, kind, option) for kind in value)
    if value not in (True, False):
        raise SettingsError(f"{option} cannot be {value!r:.60}. Use True or False, or kinds that the model has.")
    return bool(value)


EXCLUDE_SEEN = Option(
    name="exclude_seen",
    takes=switch_or_kinds(),
    apply=_exclude,
    help=(
        "Hide the items of the history, or those with an event of these kinds. By default they are hidden, unless the "
        "run had recommend_seen or there are candidates or a query. A user's dislikes are always hidden."
    ),
)
ONLY_SEEN = Option(
    name="only_seen",
    takes=switch_or_kinds(),
    apply=_only,
    default=False,
    help="List only the items of the history, or those with an event of these kinds.",
)
