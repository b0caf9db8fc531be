"""`k`: how many items a list holds."""

from recbole_vq.errors import SettingsError
from recbole_vq.serving import limits
from recbole_vq.serving.options.option import Call, Option
from recbole_vq.serving.options.values import checked_number, whole_number
from recbole_vq.serving.rules import USUAL_LENGTH


def set_length(k: int, call: Call) -> None:
    length = checked_number(k, "k", least=1)
    if min(length, len(call.served.state.items)) > limits.MAX_LIST_LENGTH:
        raise SettingsError(f"A list holds at most {limits.MAX_LIST_LENGTH:,} items. Lower k, or export the model.")
    call.rules.length = length


K = Option(
    name="k",
    takes=whole_number(least=1, most_over_http=1_000),
    apply=set_length,
    help=f"The length of each list: by default {USUAL_LENGTH}, or all the candidates.",
)
