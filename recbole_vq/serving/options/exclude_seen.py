"""`exclude_seen`: whether a list may repeat the items of its history."""

from recbole_vq.serving.options.option import Call, Option
from recbole_vq.serving.options.values import checked_switch, switch


def _apply(value: bool, call: Call) -> None:
    call.rules.exclude_seen = checked_switch(value, "exclude_seen")


EXCLUDE_SEEN = Option(
    name="exclude_seen",
    takes=switch(),
    apply=_apply,
    help=(
        "Hide the items of the history. By default they are hidden, unless the run had "
        "recommend_seen or there are candidates. A user's dislikes are always hidden."
    ),
)
