"""`explain`: the reasons for each item."""

from recbole_vq.serving.options.option import Call, Option
from recbole_vq.serving.options.values import checked_switch, switch


def _apply(value: bool, call: Call) -> None:
    call.rules.explain = checked_switch(value, "explain")


EXPLAIN = Option(
    name="explain",
    takes=switch(),
    apply=_apply,
    default=False,
    help="Give each item its reasons: what raised its score.",
    python_help="They are in the column `reasons`.",
)
