"""What `fit` decides from a look at the log, and why."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from recbole_vq.data.whole_log import WholeLog

_GROUPED, _REPEATING = 0.1, 0.02
"""The shares of events from which a log counts as one of baskets, and of repeats."""
_ENOUGH_USERS = 200
_EVENTS_TO_TRAIN_ON, _MOST_EPOCHS = 800_000, 30
SAMPLED_USERS = 20_000
_EVENTS_LOOKED_AT = 2_000_000


class Choice(NamedTuple):
    """`settings` carry out `decision`."""

    decision: str
    reason: str
    settings: dict[str, Any]


def choose(rows: pd.DataFrame, *, in_order: bool, given: Collection[str]) -> dict[str, Choice]:
    """By subject, for the events of a `Log`. A subject that the user has `given` a setting for is left to them."""
    fields = [name for name in ("user_id", "item_id", "timestamp", "basket_id") if name in rows]
    codes, stride = rows["user_id"].cat.codes.to_numpy(), np.int32(len(rows) // _EVENTS_LOOKED_AT + 1)
    some_users = rows[codes % stride == codes[0] % stride]
    events = pd.DataFrame({name: pd.factorize(some_users[name])[0] for name in fields})
    together = next((name for name in ("basket_id", "timestamp") if name in fields), None)
    events["basket"] = events[together] if together else np.arange(len(events))
    choices = {}
    if not {"split_by", "eval_args"} & {*given}:
        choices["split"] = _split(events, ordered=in_order or together is not None)
    if not {"exclude_seen", "recommend_seen"} <= {*given}:
        choices["repeats"] = _repeats(events)
    if not {"epochs", "minutes"} & {*given}:
        choices["training"] = _training(len(events))
    if (users := np.count_nonzero(np.bincount(codes))) > SAMPLED_USERS:
        decision = f"score a random {SAMPLED_USERS:,} users"
        choices["scoring"] = Choice(decision, f"all {users:,} would say little more", {"valid_users": SAMPLED_USERS})
    return choices


def on_a_sample(whole: WholeLog, sample: int) -> dict[str, Choice]:
    """What is chosen for a log of more than `sample` events."""
    trained = f"train on {whole.trained_users:,} random users and their {whole.trained_items:,} commonest items"
    why = f"the log has more than --sample={sample} events; the counts and the ranker read all users and items"
    judged = f"hold out events of only {len(whole.user_ids) - whole.first_judged:,} random users"
    return {"sample": Choice(trained, why, {}), "scoring": Choice(judged, "the counts then lack next to nothing", {})}


def _split(events: pd.DataFrame, *, ordered: bool) -> Choice:
    if not ordered:
        reason = "the log has no times; --in_order says that its rows are oldest first"
        return Choice("hold out two random items of each user", reason, {})
    by_user = events.groupby("user_id")["basket"]
    grouped = events.duplicated(["user_id", "basket"], keep=False).mean()
    returning, active = (by_user.nunique() >= 3).sum(), (by_user.size() >= 3).sum()
    one_by_one = "hold out each user's last two events"
    if grouped < _GROUPED:
        return Choice(one_by_one, "events come one at a time, so a list is for the next one", {})
    if returning < min(_ENOUGH_USERS, max(active / 2, 1)):
        return Choice(one_by_one, f"only {returning:,} users have three baskets, so a list completes a basket", {})
    reason = f"{grouped:.0%} of the events come in baskets, and a list is made before the next one begins"
    return Choice("hold out each user's last two baskets", reason, {"split_by": "basket"})


def _repeats(events: pd.DataFrame) -> Choice:
    """An item twice in one basket is no repeat: no list is asked for in between."""
    distinct = events.drop_duplicates(["user_id", "item_id", "basket"])
    share = distinct.duplicated(["user_id", "item_id"]).mean()
    again = bool(share >= _REPEATING)
    decision = "list what a user already had" if again else "hide what a user already had"
    reason = f"{share:.1%} of the events repeat one of that user's earlier items"
    return Choice(decision, reason, {"exclude_seen": not again, "recommend_seen": again})


def _training(events: int) -> Choice:
    epochs = int(np.clip(round(_EVENTS_TO_TRAIN_ON / events), 1, _MOST_EPOCHS))
    reason = "under a ranker, more adds little; --epochs or --minutes allows more"
    return Choice(f"train for at most {epochs} epoch{'s' * (epochs > 1)}", reason, {"epochs": epochs})
