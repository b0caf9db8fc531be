"""`candidates`: items to put in order."""

from recbole_vq.serving.ids import Ids
from recbole_vq.serving.options.allow_deny import Only
from recbole_vq.serving.options.length import set_length
from recbole_vq.serving.options.option import Call, Option
from recbole_vq.serving.options.values import item_ids


def _apply(ids: Ids, call: Call) -> None:
    items = call.finder.find(call.served.state.items, ids, "candidates")
    call.rules.filters.append(Only(items))
    if "k" not in call.options:
        set_length(max(1, len(items)), call)
    call.rules.lists_seen_by_default = True


CANDIDATES = Option(
    name="candidates",
    takes=item_ids(most_over_http=1_000),
    apply=_apply,
    help="Put these items in order, earlier ones too.",
)
