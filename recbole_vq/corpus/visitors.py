"""Visitors who have signed in: each one's id stands for a customer, who has the events of both."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from recbole_vq.corpus.corpus import Corpus, SignIn
from recbole_vq.corpus.names import Names

SignIns = Mapping[str, SignIn]
"""By the visitor's id. A customer may have been merged into another since."""


def customer_of(user: str, sign_ins: SignIns) -> str:
    """The id under which the events of `user` are kept."""
    while user in sign_ins:
        user = sign_ins[user].customer
    return user


def visitors_by_customer(sign_ins: SignIns) -> dict[str, list[str]]:
    visitors = defaultdict(list)
    for visitor in sign_ins:
        visitors[customer_of(visitor, sign_ins)].append(visitor)
    return dict(visitors)


def all_sign_ins(one: SignIns, other: SignIns) -> SignIns:
    """Those of both. Where two copies of a folder gave a visitor to different customers, the earlier holds."""
    if not other or one == other:
        return one
    joined: dict[str, SignIn] = {}
    for visitor, sign_in in sorted([*one.items(), *other.items()], key=lambda pair: pair[1].time):
        if visitor not in joined and customer_of(sign_in.customer, joined) != visitor:
            joined[visitor] = sign_in
    return joined


def with_sign_ins(corpus: Corpus, sign_ins: SignIns) -> Corpus:
    """With each visitor's events under the customer. Every customer is among its users, and no visitor is."""
    if not sign_ins:
        return replace(corpus, sign_ins={})
    names = Names("user", corpus.user_ids)
    customers = [customer_of(visitor, sign_ins) for visitor in sign_ins]
    lacking = [customers[place] for place in np.flatnonzero(names.find(customers) < 0).tolist()]
    names.extend([*dict.fromkeys(lacking)])

    visitors = names.find([*sign_ins])
    is_known = visitors >= 0
    owners = np.arange(len(names), dtype=np.int32)
    owners[visitors[is_known]] = names.find(customers)[is_known]
    corpus = replace(corpus, user_ids=names.ids, sign_ins=sign_ins)
    if not is_known.any():
        return corpus
    corpus = replace(corpus, events=replace(corpus.events, users=owners[corpus.events.users]))
    return corpus.with_users(np.flatnonzero(owners == np.arange(len(names))))
