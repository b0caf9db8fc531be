"""`cart`: the open basket, which a list completes."""

from collections.abc import Mapping

import numpy as np

from recbole_vq.serving.by_name import ByName
from recbole_vq.serving.options.allow_deny import items_by_name
from recbole_vq.serving.options.option import Call, Option, Subject
from recbole_vq.serving.options.values import item_ids


def _apply(ids: ByName, call: Call) -> None:
    call.refuse_for_similar_items("cart")
    if isinstance(ids, Mapping) and call.subject is not Subject.QUESTION:
        carts = [_distinct(items) for items in items_by_name(ids, call, "cart")]
    else:
        items = call.finder.find(call.served.state.items, ids, "cart")
        carts = [_distinct(items)] * len(call.requests)
    call.requests[:] = [request._replace(cart=cart) for request, cart in zip(call.requests, carts, strict=True)]


def _distinct(items: np.ndarray) -> np.ndarray:
    return np.array([*dict.fromkeys(items.tolist())], dtype=np.int64)


CART = Option(
    name="cart",
    takes=item_ids(most_over_http=1_000, python=ByName),
    apply=_apply,
    help="The open basket, which is never listed. The list is what goes with it.",
    python_help="A mapping holds carts by user, or by the name of a history.",
)
