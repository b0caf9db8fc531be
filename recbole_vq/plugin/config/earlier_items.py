"""One rule on a user's earlier items: `exclude_seen` for the scores, and `recommend_seen` for the served lists."""

from collections.abc import Mapping
from typing import Any

from recbole.utils import ModelType


def settle_earlier_items(kind: Any, settings: dict[str, Any], given: Mapping[str, Any]) -> None:
    """Where only one of the two is set, the other follows it.

    With neither, a model that `chooses_repeats` leaves both open, for the data set to settle. Any other keeps its
    published protocol, and its lists hide earlier items.
    """
    if given.get("recommend_seen") is not None:
        hidden = not given["recommend_seen"]
        if "exclude_seen" not in given and hidden != hides_in_scores(kind, settings):
            settings["exclude_seen"] = hidden
    elif settings["exclude_seen"] is not None:
        settings["recommend_seen"] = not settings["exclude_seen"]
    elif getattr(kind, "chooses_repeats", False):
        settings["recommend_seen"] = None
    else:
        settings["recommend_seen"] = bool(settings["recommend_seen"])


def hides_in_scores(kind: Any, settings: Mapping[str, Any]) -> bool:
    """Unless `exclude_seen` is set, as in RecBole: a general model hides them, and a sequential one ranks them."""
    if settings["exclude_seen"] is not None:
        return settings["exclude_seen"]
    return not (settings["repeatable"] or kind.type == ModelType.SEQUENTIAL)
