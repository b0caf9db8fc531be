"""Training again on what a folder has gathered, and keeping its changes when the new model takes its place."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from recbole_vq.families.registry import family_of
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
    if not _is_from_own_tables(new) or new.info.get("recipe") == old.info.get("recipe"):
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
    old_wins = _is_from_own_tables(new)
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
    _add_items(draft, old, old_wins=old_wins)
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


def _is_from_own_tables(content: ModelFolder) -> bool:
    return ((content.info.get("recipe") or {}).get("options") or {}).get("user") == _USER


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


def _add_items(draft: Draft, old: ModelFolder, *, old_wins: bool) -> None:
    """Items that the new model lacks are added if they were added or edited, or if an event needs them.

    An edit stays for as long as training's data says what it said before the edit. Once the data has changed too, it
    is taken to be the newer, and the edit only fills its gaps.
    """
    state, items, edits = draft.state, old.items, old.later.edits()
    touched = {*edits, *range(old.info["dataset"]["items"], len(items))}
    draft.numbered(state.items, [items.ids[item] for item in sorted(touched)])
    numbers = draft.known(state.items, items.ids)
    draft.set_offered(numbers[old.retired & (numbers >= 0)], False)

    lacking = set(np.flatnonzero(numbers >= len(state.items)).tolist())
    pairs = {item: int(numbers[item]) for item in sorted(touched | lacking)}
    kept = lacking | {
        item for item in touched - lacking if old_wins or edits.get(item) == state.description_number(pairs[item])
    }
    chosen = (item for item in pairs if item in kept or not draft.text_of(pairs[item]))
    texts = draft.set_texts({pairs[item]: items.texts[item] for item in chosen})
    for name, column in items.attributes.items():
        if name in state.attributes and state.attributes[name].dtype == column.dtype:
            for item, number in pairs.items():
                draft.set_attribute(name, {number: column[item : item + 1].item()}, only_missing=item not in kept)
    if state.info["text_encoder"]:
        draft.encode_if_possible(texts)
    else:
        _carry_codes(draft, old, {item: pairs[item] for item in sorted(kept)})


def _carry_codes(draft: Draft, old: ModelFolder, pairs: dict[int, int]) -> None:
    """The vectors that came with added items are not stored, but a code stands for one."""
    state, old_family = draft.state, family_of(old.info["kind"])
    width = family_of(state.info["kind"]).text_width(state.arrays)
    if not (width and old_family.text_width(old.arrays)):
        return
    stored = old.arrays["items"]
    coded = np.flatnonzero(stored.get("encoded", np.ones(len(stored["training_counts"]), dtype=bool)))
    if not len(items := np.intersect1d(coded, np.fromiter(pairs, np.int64))):
        return
    ids, vectors = [old.items.ids[item] for item in items], old_family.text_vectors_of(old.arrays, items)
    if vectors is None or vectors.shape[1] != width or old.info["text_encoder"]:
        logger.warning(f"The new model cannot take over the codes of {some(ids)}. Add them again with their vectors.")
    else:
        draft.encode(np.array([pairs[item] for item in items]), ids, [], vectors)
