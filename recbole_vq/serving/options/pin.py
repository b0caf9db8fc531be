"""`pin`: items that head the list."""

from recbole_vq.serving.ids import Ids
from recbole_vq.serving.options.option import Call, Option
from recbole_vq.serving.options.values import item_ids


def _apply(ids: Ids, call: Call) -> None:
    items = call.finder.find(call.served.state.items, ids, "pin")
    call.rules.pins = [*dict.fromkeys(items.tolist())]


PIN = Option(
    name="pin",
    takes=item_ids(most_over_http=1_000),
    apply=_apply,
    help="Put these items first, in this order, unless another option rules them out.",
)
