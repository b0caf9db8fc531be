"""Adding the rows of tables that a folder does not have yet."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from recbole_vq.errors import DataError, SettingsError
from recbole_vq.schema.events import Events
from recbole_vq.serving import limits
from recbole_vq.serving.arrivals import Arrivals, first_of_pairs, held_by, latest_allowed, surplus
from recbole_vq.serving.catalogue import check_new_ids, numbers_of
from recbole_vq.serving.draft import Draft
from recbole_vq.serving.later_tables import read_events, read_items
from recbole_vq.serving.source import Source
from recbole_vq.store.erasing import user_number
from recbole_vq.store.names import Names
from recbole_vq.store.state import State
from recbole_vq.tables.formats import TableLike
from recbole_vq.tables.ids import basket_numbers, respellings
from recbole_vq.tables.logs import Log

logger = logging.getLogger(__name__)

_MOST_OF_TRAINING = 0.9
_TRAINING_FILTERS = ("val_interval", "threshold")
_IDS_LOOKED_AT = 1000


def update(
    source: Source, events: TableLike | None, items: TableLike | None, columns: Mapping[str, Any]
) -> dict[str, int]:
    """One change for both tables. Returns the counts that `Recommender.update` describes."""
    counts = dict.fromkeys(("events", "users", "items", "changed_items", "known_events"), 0)
    if events is None and items is None:
        return counts
    if isinstance(events, str) and isinstance(items, str) and events == items == "-":
        raise SettingsError("Only one of the events and the items can come from standard input.")
    source.refresh()
    state = source.served.state
    log = None if events is None else _checked(read_events(state, events, columns))
    listing = None if items is None else _checked(read_items(state, items, columns))
    if log and (unapplied := [key for key in _TRAINING_FILTERS if state.info["settings"].get(key)]):
        logger.warning(
            f"Training filtered its rows by {unapplied[0]}, and update does not. Send only rows that pass it."
        )
    arrivals = log and _arrivals(log.events, state)
    if arrivals:
        _warn_of_respelt(state.users, arrivals.user_ids)
    _warn_of_respelt(state.items, [*(arrivals.item_ids if arrivals else ()), *(listing.items.index if listing else ())])
    texts = (log.texts() if log else {}) | (listing.texts() if listing else {})
    if long := [item for item, text in texts.items() if len(text) > limits.MAX_TEXT_LENGTH]:
        raise DataError(
            f"The text of the item {long[0]!r} is longer than {limits.MAX_TEXT_LENGTH:,} characters. Cut it."
        )
    numbers = numbers_of(state.items, [*texts]).tolist()
    source.read_ahead([text for text, number in zip(texts.values(), numbers, strict=True) if number < 0])

    def drafted(draft: Draft) -> None:
        if log and arrivals:
            permitted = _not_erased(draft.state, arrivals)
            counts["events"] = draft.add_events(arrivals, _new_rows(draft, arrivals, log) & permitted)
            counts["known_events"] = int(permitted.sum()) - counts["events"]
        if listing:
            draft.numbered(draft.state.items, [*listing.items.index])
        _describe(draft, log, listing)

    change = source.change(drafted)
    first_new = len(source.served.state.items) - len(change.new_items)
    described = {item for pairs in (change.texts, *change.attributes.values()) for item, _ in pairs}
    counts |= {"users": len(change.new_users), "items": len(change.new_items)}
    counts["changed_items"] = sum(item < first_new for item in described)
    logger.info(
        "Added {events:,} events, {users:,} users and {items:,} items, and changed {changed_items:,} items. "
        "{known_events:,} events were there already.".format(**counts)
    )
    return counts


def _checked(log: Log) -> Log:
    if max(len(log.events), len(log.items)) > limits.MAX_UPDATE_ROWS:
        raise DataError(f"An update holds at most {limits.MAX_UPDATE_ROWS:,} rows. Split the table, or train again.")
    check_new_ids([*log.items.index, *log.events["item_id"].unique(), *log.events["user_id"].unique()], "update")
    for reason, count in log.report.dropped.items():
        logger.info(f"Dropped {count:,} rows: {reason}")
    return log


def _warn_of_respelt(names: Names, ids: Sequence[str]) -> None:
    """A table that went through a spreadsheet would else give known users or items a second id, unnoticed."""
    given = set(ids)
    for place in np.flatnonzero(numbers_of(names, ids) < 0)[:_IDS_LOOKED_AT]:
        if known := [other for other in respellings(ids[place]) if other in names.places and other not in given]:
            logger.warning(
                f"The {names.kind} {ids[place]!r} is added as a new one, though the model has {known[0]!r}. If a "
                f"spreadsheet has respelt the ids, undo this with remove-{names.kind}s and export them as text."
            )
            return


def _arrivals(rows: pd.DataFrame, state: State) -> Arrivals:
    """In order of time, since a log without times keeps events as they come."""
    if "timestamp" in rows:
        rows = rows.sort_values("timestamp", kind="stable")
        if len(rows) and rows["timestamp"].iloc[-1] > latest_allowed(state.log):
            last = rows.iloc[-1]
            raise DataError(
                f"The user {last['user_id']!r} has an event with the item {last['item_id']!r} at the Unix time "
                f"{last['timestamp']:.0f}, more than a day ahead. Correct the row, or say how to read its time."
            )
    (users, user_ids), (items, item_ids) = (pd.factorize(rows[name]) for name in ("user_id", "item_id"))
    times = rows["timestamp"].to_numpy(np.float64) if "timestamp" in rows else None
    baskets = basket_numbers(rows["basket_id"], times) if "basket_id" in rows else None
    kinds, kind_names = pd.factorize(rows["event_kind"]) if "event_kind" in rows else (None, ())
    weights = rows["event_weight"].to_numpy(np.float32) if "event_weight" in rows else None
    return Arrivals([*user_ids], [*item_ids], Events(users, items, times, baskets, kinds, weights, (*kind_names,)))


def _not_erased(state: State, arrivals: Arrivals) -> np.ndarray:
    """[events] of bool. An old file must not bring an erased user back."""
    events = arrivals.events
    if not state.erased:
        return np.ones(len(events), dtype=bool)
    until = np.array([state.erased.get(user_number(user), np.nan) for user in arrivals.user_ids])[events.users]
    permitted = np.isnan(until) if events.times is None else np.isnan(until) | (events.times > until)
    if not permitted.all():
        logger.info(f"Dropped {np.count_nonzero(~permitted):,} rows: from before their user was erased")
    return permitted


def _new_rows(draft: Draft, arrivals: Arrivals, log: Log) -> np.ndarray:
    """[events] of bool."""
    state, timed = draft.state, arrivals.events.times is not None
    given = draft.as_known(arrivals)
    held, numbers = held_by(state, given.users)
    if log.recipe.duplicates in ("first", "last") or state.info["settings"].get("rm_dup_inter"):
        return first_of_pairs(held, given)
    new = surplus(held, given, by_time=timed)
    if timed and not state.log.timed and new.any():
        # Training's events have no times to be known by. A table that has nearly all of them is the log itself.
        others = surplus(held.take(numbers < state.trained_events), given.take(new), by_time=False)
        if np.count_nonzero(~others) >= _MOST_OF_TRAINING * state.trained_events:
            new[new] = others
        else:
            logger.warning(
                "This folder has no times for the events of its training, so it cannot tell whether a row was among "
                "them. Send only later rows, or train again to store the times."
            )
    return new


def _describe(draft: Draft, log: Log | None, listing: Log | None) -> None:
    """A table of items replaces what is stored, but what stands beside the events only fills gaps.

    One day's rows are a poor vote on an item's usual text, and sending training's rows again must change nothing.
    """
    state, texts = draft.state, {}
    for table, only_missing in ((log, True), (listing, False)):
        if table is None:
            continue
        ids = [*table.items.index]
        pairs = zip(ids, draft.known(state.items, ids).tolist(), strict=True)
        numbers = {item: number for item, number in pairs if number >= 0}
        for item, text in table.texts().items():
            if item in numbers and not (only_missing and draft.text_of(numbers[item])):
                texts[numbers[item]] = text
        for name, column in table.attributes().items():
            if name in state.attributes:
                values = {numbers[item]: value for item, value in column.to_dict().items() if item in numbers}
                draft.set_attribute(name, values, only_missing=only_missing)
    draft.encode_if_possible(draft.set_texts(texts))
