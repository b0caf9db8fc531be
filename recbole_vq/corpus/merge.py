"""Where two corpora meet: a new export and a live folder, a copy and its original, a rollback and the present."""

import time
from dataclasses import replace

import numpy as np

from recbole_vq.corpus.attributes import BAR, empty_column, is_missing
from recbole_vq.corpus.columns import KindUsage, with_columns
from recbole_vq.corpus.corpus import (
    EXPORTED,
    LIVE,
    REMEMBERED_EVENT_IDS,
    UPDATED,
    Corpus,
    Edit,
    description_number,
    occurring,
)
from recbole_vq.corpus.corrections import Corrections
from recbole_vq.corpus.events import Events
from recbole_vq.corpus.items import Items
from recbole_vq.corpus.names import Names
from recbole_vq.corpus.pairing import UNPAIRED, Side, pair_events


def merge(base: Corpus, other: Corpus) -> Corpus:
    """`base`, with all that was done to `other` after its export: corrections, events, edits and retirements.

    The users, items and events of `base` keep their order, and those that it lacked follow them.
    """
    corrections = Corrections.of(base) | Corrections.of(other)
    base = corrections.applied_to(base)
    other = corrections.applied_to(other)
    later_rows = np.flatnonzero(other.origins != EXPORTED)
    needed = occurring(other.events.items[later_rows], len(other.items))
    needed[[*other.edits, *other.offer_times]] = True
    merged, item_numbers = _with_items(base, other, needed)
    merged = _with_retirements(merged, other, item_numbers)
    if len(later_rows):
        merged = _with_events(merged, other, later_rows, item_numbers)
    new_ids = other.event_ids[~np.isin(other.event_ids, base.event_ids)]
    return replace(merged, event_ids=np.append(base.event_ids, new_ids)[-REMEMBERED_EVENT_IDS:])


def superseded_by(export: Corpus, corpus: Corpus) -> Corpus:
    """`corpus`, in which the rows of `update` that are no later than the end of `export` count as its old export's.

    An export is the truth about its own period, and says nothing of what came after.
    """
    if export.events.times is None:
        return corpus
    is_covered = corpus.known_times() <= export.events.times.max(initial=-np.inf)
    is_covered &= (corpus.origins & UPDATED) > 0
    return replace(corpus, origins=np.where(is_covered, (corpus.origins & LIVE) | EXPORTED, corpus.origins))


def _with_items(base: Corpus, other: Corpus, needed: np.ndarray) -> tuple[Corpus, np.ndarray]:
    """With the `needed` items of `other` and its edits. Also, by each item of `other`, its number there or -1."""
    numbers = Names("item", base.items.ids).find(other.items.ids)
    lacking = np.flatnonzero(needed & (numbers < 0)).tolist()
    later = [name for name in other.items.attributes if name not in other.provenance.exported_attributes]
    if not (lacking or other.edits or later):
        return base, numbers
    numbers[lacking] = len(base.items) + np.arange(len(lacking))
    items = base.items.extended([other.items.ids[item] for item in lacking])
    items = _with_later_attributes(items, other.items, later, numbers)
    for item in lacking:
        _describe(items, int(numbers[item]), other.items, item, only_gaps=False)

    edits = dict(base.edits)
    blank = other.items.take(np.zeros(0, dtype=np.int64)).extended([""])
    unknown = description_number(blank.texts, blank.attributes, 0, other.provenance)
    for item, edit in other.edits.items():
        number = int(numbers[item])
        wins = number >= len(base.items) or _edit_wins(edit, base, number)
        if wins and number < len(base.items) and number not in edits and edit.before == unknown:
            # The item came live, and here is an export's first word on it. A later one is compared with that.
            edits[number] = Edit(edit.time, _description(base, number))
        elif wins:
            edits[number] = edit
        _describe(items, number, other.items, item, only_gaps=not wins)
    retired = np.append(base.retired, np.zeros(len(lacking), dtype=bool))
    return replace(base, items=items, retired=retired, edits=edits), numbers


def _with_later_attributes(items: Items, source: Items, later: list[str], numbers: np.ndarray) -> Items:
    """With the attributes that were added to `source` after its export, and the lists that its texts became."""
    attributes = dict(items.attributes)
    types = dict(items.attribute_types)
    is_shared = numbers >= 0
    for name, kind in source.attribute_types.items():
        if name in later and name not in attributes:
            attributes[name] = empty_column(len(items), kind)
            attributes[name][numbers[is_shared]] = source.attributes[name][is_shared]
            types[name] = kind
        # A text with bars in it was named a text, or it would be a list already.
        elif kind == "list" and types.get(name) == "text" and BAR not in "".join(attributes[name].tolist()):
            types[name] = kind
    return replace(items, attributes=attributes, named_types=types)


def _edit_wins(edit: Edit, base: Corpus, item: int) -> bool:
    """The later word on an item holds. An export that says what the one before it said is no later word."""
    if item in base.edits:
        return edit.time > base.edits[item].time
    if edit.time > base.provenance.imported_at:
        return True
    return edit.before == _description(base, item)


def _description(corpus: Corpus, item: int) -> int:
    return description_number(corpus.items.texts, corpus.items.attributes, item, corpus.provenance)


def _describe(items: Items, number: int, source: Items, item: int, *, only_gaps: bool) -> None:
    """Copy what `source` says of `item` into the new `items`."""
    if source.texts[item] and not (only_gaps and items.texts[number]):
        items.texts[number] = source.texts[item]
    for name, column in source.attributes.items():
        if not items.can_hold(name, source.attribute_types[name]) or is_missing(column[item]):
            continue
        target = items.attributes[name]
        if not only_gaps or is_missing(target[number]):
            target[number] = column[item]


def _with_retirements(base: Corpus, other: Corpus, item_numbers: np.ndarray) -> Corpus:
    """The later of a retirement and its undoing holds. Where that is not known, the retirement does."""
    retired = base.retired.copy()
    times = dict(base.offer_times)
    for item, moment in other.offer_times.items():
        number = int(item_numbers[item])
        if (moment, other.retired[item]) > (times.get(number, -np.inf), retired[number]):
            times[number] = moment
            retired[number] = other.retired[item]
    return replace(base, retired=retired, offer_times=times)


def _with_events(base: Corpus, other: Corpus, later_rows: np.ndarray, item_numbers: np.ndarray) -> Corpus:
    """A user's exported events are compared too: without times, only their number tells a repeat from the first."""
    active = occurring(other.events.users[later_rows], len(other.user_ids))
    other = other.take(active[other.events.users] & (item_numbers >= 0)[other.events.items])
    other = other.with_users(np.flatnonzero(active))
    user_numbers = Names("user", base.user_ids).find(other.user_ids)
    new_users = np.flatnonzero(user_numbers < 0)
    user_numbers[new_users] = len(base.user_ids) + np.arange(len(new_users))
    base = replace(base, user_ids=base.user_ids + [other.user_ids[user] for user in new_users.tolist()])
    if base.events.weights is None and len(other.events.disliked_items()):
        base = replace(base, events=replace(base.events, weights=np.ones(len(base.events), dtype=np.float32)))

    given = replace(
        other.events,
        users=user_numbers[other.events.users],
        items=item_numbers[other.events.items],
        times=other.known_times(),
    )
    now = max(time.time(), np.fmax.reduce(base.known_times(), initial=-np.inf))
    given = with_columns(given, base.events.columns(), base.events.kind_names, KindUsage(base.events), now)
    partners = _partners(base, other, given)

    origins = base.origins.copy()
    doors = other.origins & (UPDATED | LIVE)
    is_paired = partners != UNPAIRED
    origins[partners[is_paired]] |= doors[is_paired]
    is_new = ~is_paired & (doors > 0)
    return _appended(replace(base, origins=origins), given.take(is_new), doors[is_new])


def _partners(base: Corpus, other: Corpus, given: Events) -> np.ndarray:
    """For each of `given`, which are the events of `other` in the columns of `base`, its row in `base`."""
    rows = np.flatnonzero(occurring(given.users, len(base.user_ids))[base.events.users])
    held = replace(base.events.take(rows), times=base.known_times()[rows])
    # What was only filled in is no evidence.
    filled_in: dict = dict.fromkeys(given.columns().keys() - other.events.columns().keys())
    compared = replace(replace(given, **filled_in), times=other.known_times())
    by_time = base.events.times is not None and other.events.times is not None
    partners = pair_events(Side(held, base.origins[rows]), Side(compared, other.origins), by_time=by_time)
    return np.append(rows, UNPAIRED)[partners]


def _appended(corpus: Corpus, events: Events, origins: np.ndarray) -> Corpus:
    if not len(events):
        return corpus
    columns: dict = {
        name: np.concatenate([column, getattr(events, name)], dtype=column.dtype)
        for name, column in corpus.events.columns().items()
    }
    loose_times = None
    if corpus.events.times is None and events.times is not None:
        loose_times = np.append(corpus.known_times(), events.times)
    return replace(
        corpus,
        events=Events(**columns, kind_names=events.kind_names),
        origins=np.append(corpus.origins, origins),
        loose_times=loose_times,
        added=corpus.added + len(events),
    )
