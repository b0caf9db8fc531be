"""Adding the rows of tables that a folder does not have yet."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from recbole_vq.corpus.attributes import is_missing
from recbole_vq.corpus.corpus import UPDATED, Corpus
from recbole_vq.corpus.names import Names
from recbole_vq.corpus.pairing import UNPAIRED, Side, first_of_their_kind, last_of_their_kind, pair_events
from recbole_vq.corpus.readers.formats import TableLike
from recbole_vq.corpus.readers.ids import respellings
from recbole_vq.corpus.readers.logs import Log
from recbole_vq.corpus.readers.sql import queried, without_queries
from recbole_vq.corpus.rows import corpus_of_table
from recbole_vq.errors import DataError, SettingsError
from recbole_vq.serving import limits
from recbole_vq.serving.changes.attribute_values import set_column
from recbole_vq.serving.changes.draft import Draft
from recbole_vq.serving.changes.later_tables import read_events, read_items
from recbole_vq.serving.ids import check_new_ids
from recbole_vq.serving.served_folder import ServedFolder
from recbole_vq.store.state import State

logger = logging.getLogger(__name__)

_MOST_OF_THE_EXPORT = 0.9
_IDS_LOOKED_AT = 1000


def update(
    source: ServedFolder, events: TableLike | None, items: TableLike | None, columns: Mapping[str, Any]
) -> dict[str, int]:
    """One change for both tables. Returns the counts that `Recommender.update` describes."""
    counts = dict.fromkeys(("events", "users", "items", "changed_items", "known_events"), 0)
    if events is None and items is None:
        return counts
    if isinstance(events, str) and isinstance(items, str) and events == items == "-":
        raise SettingsError("Only one of the events and the items can come from standard input.")
    source.refresh()
    state = source.served.state
    options = without_queries(columns)
    with queried(events, items, columns) as (events, items):
        log = None if events is None else _checked(read_events(state, events, options), state)
        listing = None if items is None else _checked(read_items(state, items, options), state)
    texts = (log.texts() if log else {}) | (listing.texts() if listing else {})
    if long := [item for item, text in texts.items() if len(text) > limits.MAX_TEXT_LENGTH]:
        raise DataError(
            f"The text of the item {long[0]!r} is longer than {limits.MAX_TEXT_LENGTH:,} characters. Cut it."
        )
    numbers = state.items.find([*texts]).tolist()
    source.read_ahead([text for text, number in zip(texts.values(), numbers, strict=True) if number < 0])

    def drafted(draft: Draft) -> None:
        if log:
            rows = corpus_of_table(log, draft.state.erasures, latest=draft.state.log.latest, origin=UPDATED)
            rows = _in_order_of_time(rows)
            counts["events"] = draft.add_events(rows, _new_rows(draft, rows, log.recipe.duplicates))
            counts["known_events"] = len(rows.events) - counts["events"]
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


def _checked(log: Log, state: State) -> Log:
    users = [*log.events["user_id"].unique()]
    items = [*dict.fromkeys([*log.events["item_id"].unique(), *log.items.index])]
    check_new_ids([*items, *users], "update")
    _refuse_respelt(state.users, users)
    _refuse_respelt(state.items, items)
    for reason, count in log.report.dropped.items():
        logger.info(f"Dropped {count:,} rows: {reason}")
    return log


def _refuse_respelt(names: Names, ids: Sequence[str]) -> None:
    """A table that went through a spreadsheet would else give known users or items a second id, unnoticed."""
    given = set(ids)
    for place in np.flatnonzero(names.find(ids) < 0)[:_IDS_LOOKED_AT]:
        if known := [other for other in respellings(ids[place]) if other in names.places and other not in given]:
            raise DataError(
                f"update: the {names.kind} {ids[place]!r} may be the model's {known[0]!r}, respelt by a spreadsheet. "
                "Export the ids as text. If it is another one, send a row of each in one table."
            )


def _in_order_of_time(rows: Corpus) -> Corpus:
    """A log without times keeps events as they come."""
    times = rows.events.times
    return rows if times is None else rows.take(np.argsort(times, kind="stable"))


def _new_rows(draft: Draft, rows: Corpus, duplicates: str) -> np.ndarray:
    """[events] of bool."""
    state = draft.state
    given = Side(draft.as_known(rows), rows.origins)
    numbers = state.events_of(given.events.users)
    held = state.side_of(numbers)
    kept = state.provenance.file_settings.get("rm_dup_inter") or duplicates
    if kept == "first":
        return first_of_their_kind(held.events, given.events)
    if kept == "last":
        is_superseded, is_new = last_of_their_kind(held.events, given.events)
        draft.superseded = numbers[is_superseded]
        return is_new
    has_times = rows.events.times is not None
    is_new = pair_events(held, given, by_time=has_times) == UNPAIRED
    if has_times and not state.log.timed and is_new.any():
        # The export's events have no times to be known by. A table that has nearly all of them is the log itself.
        assert held.events.times is not None
        is_other = pair_events(held.take(np.isnan(held.events.times)), given.take(is_new), by_time=False) == UNPAIRED
        if np.count_nonzero(~is_other) >= _MOST_OF_THE_EXPORT * state.count_untimed():
            is_new[is_new] = is_other
        else:
            logger.warning(
                "This folder has no times for the events of its training, so it cannot tell whether a row was among "
                "them. Send only later rows, or train again to store the times."
            )
    return is_new


def _describe(draft: Draft, log: Log | None, listing: Log | None) -> None:
    """A table of items replaces what is stored, but what stands beside the events only fills gaps.

    One day's rows are a poor vote on an item's usual text, and sending training's rows again must change nothing.
    """
    state = draft.state
    texts = {}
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
                known = {item: value for item, value in column.to_dict().items() if not is_missing(value)}
                values = {numbers[item]: (item, value) for item, value in known.items() if item in numbers}
                set_column(draft, name, values, only_missing=only_missing, listed=table.types[name] == "list")
    draft.encode_if_possible(draft.set_texts(texts))
