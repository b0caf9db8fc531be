"""Reasons as a caller gets them: in English, and as evidence that a shop can translate and link."""

import re
from typing import Any

from recbole_vq.families.scorer import Reason
from recbole_vq.store.state import State

PINNED = Reason("pinned")
BOOSTED = Reason("boosted")

_LONGEST_NAME = 80
_RETIRED = "an earlier choice"
"""What a reason calls an item of the history that is no longer offered."""
_OWN_EVENTS = re.compile(r"(?P<verb>.+) (?:before|(?P<count>\d+) times)")


def worded(state: State, reason: Reason) -> str:
    if reason.item is None:
        return reason.phrase
    return reason.phrase.replace("{}", _name(state, reason.item))


def as_evidence(state: State, reason: Reason, listed: int) -> dict[str, Any]:
    """The type is the phrase's own words, so "often bought with {}" is `bought_with`, and a new phrase needs no entry.

    The item is the one that the reason names, if that is on offer. For the user's own events it is the `listed` one.
    """
    if own := _OWN_EVENTS.fullmatch(reason.phrase):
        evidence = {"type": _type(f"{own['verb']} before"), "item_id": state.items.ids[listed]}
        return evidence | ({"count": int(own["count"])} if own["count"] else {})
    item_id = None
    if reason.item is not None and state.offered[reason.item]:
        item_id = state.items.ids[reason.item]
    return {"type": _type(reason.phrase), "item_id": item_id}


def _type(phrase: str) -> str:
    return "_".join(re.findall(r"\w+", phrase.casefold().removeprefix("often ")))


def _name(state: State, item: int) -> str:
    if not state.offered[item]:
        return _RETIRED
    name = state.texts[item] or state.items.ids[item]
    if len(name) <= _LONGEST_NAME:
        return name
    return name[: _LONGEST_NAME - 1].rstrip() + "…"
