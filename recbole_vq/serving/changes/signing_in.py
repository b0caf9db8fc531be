"""Merging a visitor into the customer who has signed in."""

import math
import time

from recbole_vq.corpus.erasure import user_number
from recbole_vq.corpus.readers.ids import find_id, is_no_id
from recbole_vq.errors import DataError
from recbole_vq.serving.changes.draft import Draft
from recbole_vq.serving.changes.live_folder import LiveFolder
from recbole_vq.serving.ids import Id, check_new_ids, one_id
from recbole_vq.store.state import State


def merge_user(live: LiveFolder, visitor: Id, into: Id) -> int:
    """Give the visitor's events, past and future, to the customer `into`. Returns how many there were.

    Either may be unknown so far. It is one entry in the journal, and a repeat changes nothing.
    """
    visitor_id = _checked(visitor, "from")
    customer_id = _checked(into, "the customer")
    if user_number(visitor_id) == user_number(customer_id):
        raise DataError(f"from: {visitor_id!r:.60} is the customer's own id. Give the visitor's.")
    moved = 0

    def drafted(draft: Draft) -> None:
        nonlocal moved
        state = draft.state
        former, number = state.users.find([visitor_id, customer_id]).tolist()
        moved = 0
        if former == number >= 0:
            return
        spelt = find_id(visitor_id, state.users.places)
        if former >= 0 and state.users.ids[former] != spelt:
            raise DataError(
                f"from: {visitor_id!r:.60} was merged into another customer already. Give each visit a new id once "
                "its customer has signed out."
            )
        if former >= 0:
            moved = len(state.log.numbers_of(former))
        draft.numbered(state.users, [customer_id])
        customer = state.users.ids[number] if number >= 0 else customer_id
        draft.change.sign_ins = [(spelt, customer, _after_erasures(state, spelt, customer))]

    live.change(drafted)
    return moved


def _checked(value: Id, argument: str) -> str:
    user = one_id(value, argument)
    check_new_ids([user], argument)
    if is_no_id(user):
        raise DataError(f"{argument}: {user!r} stands for a missing id. Give the user's own.")
    return user


def _after_erasures(state: State, *users: str) -> float:
    """Now, unless an erasure of theirs is dated later. It would else be taken to end this sign-in."""
    erased = max(state.erasures.get(user_number(user), -math.inf) for user in users)
    return max(time.time(), math.nextafter(erased, math.inf))
