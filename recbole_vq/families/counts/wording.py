"""The reasons that counts give. They say "bought" only of purchases, which a log without kinds is taken to hold."""

import re
from functools import lru_cache

import numpy as np

from recbole_vq.corpus.events import Events
from recbole_vq.families.query import Query
from recbole_vq.families.scorer import Reason
from recbole_vq.store.log import EventLog

POPULAR = Reason("popular")
_PASSED_IN = Reason("just chosen")
_BOUGHT = "bought"
_KINDS_BY_VERB = {
    _BOUGHT: "buy buys bought purchase purchases purchased order orders ordered sale sales sold transaction",
    "viewed": "view views viewed pageview viewitem productview pv",
    "clicked": "click clicks clicked",
    "put in the cart": "cart carts addtocart addcart",
}
_VERBS = {kind: verb for verb, kinds in _KINDS_BY_VERB.items() for kind in kinds.split()}


def selling(log: EventLog) -> Reason:
    if not log.timed:
        return POPULAR
    return Reason("selling fast" if _all_bought(log) else "popular now")


def best_seller(log: EventLog, item: int) -> list[Reason]:
    """Why an item that nothing in the history speaks for is listed."""
    return [selling(log)] if log.item_counts[item] else []


def alike(log: EventLog) -> Reason:
    return Reason(f"{_what_users_did(log)} by similar customers")


def together(log: EventLog) -> str:
    """A phrase, for the item that another goes with."""
    return f"often {_what_users_did(log)} with {{}}"


def had_before(query: Query, items: np.ndarray) -> list[Reason | None]:
    """For each of `items`, what the user did with it, and on how many occasions."""
    history = query.history
    logged = len(history) - query.passed_in
    own = history.take(slice(logged)).liked()
    reasons: list[Reason | None] = []
    for item in items:
        events = own.take(own.items == item)
        if len(events):
            reasons.append(_done(events))
        elif item in history.items[logged:]:
            reasons.append(_PASSED_IN)
        else:
            reasons.append(None)
    return reasons


@lru_cache(maxsize=1024)
def names_a_purchase(kind: str) -> bool:
    return _verb(kind) == _BOUGHT


def _done(events: Events) -> Reason:
    """Of one user's events with one item, the purchases are named, or else the kind of the heaviest."""
    verb = _BOUGHT
    if events.kinds is not None:
        verbs = np.array([_verb(name) for name in events.kind_names])[events.kinds]
        if _BOUGHT not in verbs:
            verb = verbs[-1 if events.weights is None else events.weights.argmax()]
        events = events.take(verbs == verb)
    baskets = events.times if events.baskets is None else events.baskets
    occasions = len(events) if baskets is None else len(np.unique(baskets))
    return Reason(f"{verb} before" if occasions == 1 else f"{verb} {occasions} times")


def _verb(kind: str) -> str:
    """A kind that is not known stands for itself, in quotes."""
    return _VERBS.get(re.sub(r"[\W_]", "", kind.casefold()), f'"{kind}"')


def _all_bought(log: EventLog) -> bool:
    return all(map(names_a_purchase, log.kind_names))


def _what_users_did(log: EventLog) -> str:
    return _BOUGHT if _all_bought(log) else "chosen"
