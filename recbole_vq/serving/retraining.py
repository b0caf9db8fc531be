"""Training again on what a folder has gathered, and keeping its changes when the new model takes its place."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from recbole_vq.serving.arrivals import Arrivals, held_by, surplus
from recbole_vq.serving.catalogue import numbers_of, some
from recbole_vq.serving.draft import Draft
from recbole_vq.store.content import ModelFolder
from recbole_vq.store.erasing import erased
from recbole_vq.store.folder import read_folder, write_folder
from recbole_vq.store.names import Names
from recbole_vq.store.state import State

if TYPE_CHECKING:
    import pandas as pd

logger = logging.getLogger(__name__)

# No shop's export has these, so a recipe that names them was made from `own_tables`.
_USER, _ITEM, _TEXT = "stored_user", "stored_item", "stored_text"


class OwnTables(NamedTuple):
    """For `recbole_vq.prepare(events, items=items, output=..., **options)`."""

    events: "pd.DataFrame"
    items: "pd.DataFrame | None"
    options: dict[str, Any]


def own_tables(folder: str | Path) -> OwnTables:
    """Every event of the folder, and the text and attributes of its items."""
    import pandas as pd

    content = read_folder(Path(folder))
    events, items = content.events, content.items
    columns: dict[str, Any] = {
        _USER: np.array(content.user_ids, dtype=object)[events.users],
        _ITEM: np.array(items.ids, dtype=object)[events.items],
    }
    options: dict[str, Any] = {"user": _USER, "item": _ITEM}
    kinds = None if events.kinds is None else np.array(events.kind_names, dtype=object)[events.kinds]
    optional = {"time": events.times, "basket": events.baskets, "kind": kinds, "weight": events.weights}
    for option, values in optional.items():
        if values is not None:
            columns[option], options[option] = values, option
    if kinds is not None and events.weights is not None:
        pairs = pd.DataFrame(columns)[["kind", "weight"]].drop_duplicates()
        if pairs["kind"].is_unique:
            del columns["weight"], options["weight"]
            options["weights"] = dict(zip(pairs["kind"], pairs["weight"].tolist(), strict=True))

    if events.times is None:
        options["in_order"] = True

    described: dict[str, Any] = dict(items.attributes)
    if described:
        options["attributes"] = [*described]
    if any(items.texts):
        described[_TEXT], options["text"] = items.texts, [_TEXT]
    table = pd.DataFrame({_ITEM: items.ids} | described) if described else None
    return OwnTables(pd.DataFrame(columns), table, options)


def replace_model(folder: str | Path, content: ModelFolder, *, keep_changes: bool) -> None:
    """Write `content` in one step. With `keep_changes`, what was changed in the model there stays changed."""
    write_folder(Path(folder), content, merge=with_changes_of if keep_changes else None)


def with_columns_of(new: ModelFolder, old: ModelFolder) -> ModelFolder:
    """A model that was trained on the `own_tables` of another goes on reading the files that the other read."""
    options = (new.info.get("recipe") or {}).get("options") or {}
    if options.get("user") != _USER or new.info.get("recipe") == old.info.get("recipe"):
        return new
    items = replace(new.items, text_fields=old.items.text_fields)
    return replace(new, info=new.info | {"recipe": old.info.get("recipe")}, items=items)


def with_changes_of(new: ModelFolder, old: ModelFolder) -> ModelFolder:
    """`new` with the erasures, items and events that came to `old` after its training; itself if it lacks none."""
    shared = np.count_nonzero(numbers_of(Names("item", new.items.ids), old.items.ids) >= 0)
    if 2 * shared < min(len(new.items), len(old.items)):
        if old.changed:
            logger.warning("The new model has other items, so the changes to the one before it are not carried over.")
        return new
    new = with_columns_of(new, old)
    if not old.changed:
        return new

    ours, theirs = new.later.erasures(), old.later.erasures()
    if lacking := {user: until for user, until in theirs.items() if ours.get(user, -np.inf) < until}:
        new = erased(new, lacking)
    if unseen := {user: until for user, until in ours.items() if theirs.get(user, -np.inf) < until}:
        old = erased(old, unseen)
    if new.events.weights is None and len(old.events.disliked_items()):
        new = replace(new, events=replace(new.events, weights=np.ones(len(new.events), dtype=np.float32)))

    draft = Draft(State(new))
    count = _add_events(draft, old)
    _add_items(draft, old)
    ids = old.later.event_ids
    draft.change.event_ids = ids[~np.isin(ids, new.later.event_ids)].tolist()
    if not draft.change:
        return new
    change = draft.change
    logger.info(
        f"Kept from the model before: {count:,} events, {len(change.new_items):,} added items, "
        f"{len(change.retired):,} retired ones"
    )
    draft.state.apply([change])
    return draft.state.content()


def _add_events(draft: Draft, old: ModelFolder) -> int:
    """A user's older events are compared too: without times, only their number tells a repeat from the original."""
    events, trained = old.events, len(old.events) - len(old.later.times)
    if events.times is None:
        events = replace(events, times=np.append(np.full(trained, np.nan), old.later.times))
    rows = np.flatnonzero(np.isin(events.users, events.users[trained:]))
    arrivals = Arrivals(old.user_ids, old.items.ids, events.take(rows))
    given = draft.as_known(arrivals)
    held, _ = held_by(draft.state, given.users)
    if old.events.baskets is None:
        held, given = replace(held, baskets=None), replace(given, baskets=None)
    by_time = draft.state.log.timed and old.events.times is not None
    return draft.add_events(arrivals, surplus(held, given, by_time=by_time) & (rows >= trained))


def _add_items(draft: Draft, old: ModelFolder) -> None:
    """Items that the new model lacks are added if they were added or edited, or if an event needs them."""
    state, items = draft.state, old.items
    edited = np.zeros(len(items), dtype=bool)
    edited[old.later.edited_items] = edited[old.info["dataset"]["items"] :] = True
    draft.numbered(state.items, [items.ids[item] for item in np.flatnonzero(edited)])
    numbers = draft.known(state.items, items.ids)
    is_new = numbers >= len(state.items)
    pairs = [(item, int(numbers[item])) for item in np.flatnonzero(edited | is_new)]

    texts = draft.set_texts({number: items.texts[item] for item, number in pairs})
    draft.encode_if_possible(texts)
    for name, values in items.attributes.items():
        if name in state.attributes and state.attributes[name].dtype == values.dtype:
            draft.set_attribute(name, {number: values[item : item + 1].item() for item, number in pairs})
    draft.set_offered(numbers[old.retired & (numbers >= 0)], False)
    if draft.change.new_items and "quantiser" in state.arrays and not state.info["text_encoder"]:
        logger.warning(
            f"The added items {some(draft.change.new_items)} are kept, but have no code in the new model. "
            "Add them again with their vectors."
        )
