"""`k` and `offset`: which part of a list is wanted."""

from recbole_vq.errors import SettingsError
from recbole_vq.serving import limits
from recbole_vq.serving.options.option import Call, Option
from recbole_vq.serving.options.values import checked_number, whole_number
from recbole_vq.serving.rules import USUAL_LENGTH


def set_length(k: int, call: Call) -> None:
    call.rules.length = checked_number(k, "k", least=1)
    _check_end(call, "k")


def _set_offset(offset: int, call: Call) -> None:
    call.rules.offset = checked_number(offset, "offset", least=0)
    _check_end(call, "offset")


def _check_end(call: Call, option: str) -> None:
    most = limits.MAX_LIST_LENGTH
    if min(call.rules.offset + call.rules.length, len(call.served.state.items)) > most:
        raise SettingsError(f"A list holds at most {most:,} items. Lower {option}, or export the model.")


K = Option(
    name="k",
    takes=whole_number(least=1, most_over_http=1_000),
    apply=set_length,
    help=f"The length of each list: by default {USUAL_LENGTH}, or all the candidates.",
)
OFFSET = Option(
    name="offset",
    takes=whole_number(least=0, most_over_http=10_000),
    apply=_set_offset,
    help="Pass over this many items, for a later page of the same list.",
)
