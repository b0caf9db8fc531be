"""From rows to a corpus. `fit`, `update` and `POST /events` all come through `admit`, so a row means one thing."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from recbole_vq.corpus.attributes import missing_values
from recbole_vq.corpus.corpus import EXPORTED, Corpus, Provenance
from recbole_vq.corpus.erasure import Erasures, erased_until, outlives_erasure
from recbole_vq.corpus.events import Events
from recbole_vq.corpus.items import Items
from recbole_vq.corpus.readers.ids import basket_numbers, is_no_id
from recbole_vq.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

    from recbole_vq.corpus.readers.logs import Log

logger = logging.getLogger(__name__)

_DAY = 86_400
_YEAR_ONE = -62_135_596_800


class BadTime(DataError):
    """`row` is the place of the event among those that were given."""

    def __init__(self, row: int, message: str) -> None:
        super().__init__(message)
        self.row = row


def admit(rows: Corpus, erasures: Erasures, *, latest: float | None, is_local: np.ndarray | bool) -> Corpus:
    """The `rows` that may enter a folder: none of weight 0, of an id such as NULL, or from before an erasure.

    Args:
        rows: Events as they were given.
        erasures: Those of the folder.
        latest: The latest time in the folder. None for rows that begin a corpus.
        is_local: For all rows or for each, whether its time had no zone.

    Raises:
        BadTime: For a time that no event can have. One far ahead would stop the counts' clock for good.
    """
    events = rows.events
    if events.times is not None and len(events):
        _check_times(rows, events.times, events.times.min() if latest is None else latest)
    kept = np.ones(len(events), dtype=bool) if events.weights is None else events.weights != 0
    for ids, numbers in ((rows.user_ids, events.users), (rows.items.ids, events.items)):
        if any(map(is_no_id, ids)):
            kept &= ~np.array([*map(is_no_id, ids)])[numbers]
    until = erased_until(rows.user_ids, erasures)
    if not np.isnan(until).all():
        outliving = outlives_erasure(until[events.users], rows.known_times(), is_local)
        if dropped := np.count_nonzero(~outliving):
            logger.info(f"Dropped {dropped:,} rows: from before their user was erased")
        kept &= outliving
    if kept.all():
        return rows
    return rows.take(kept).without_idle_users()


def corpus_of_table(log: "Log", erasures: Erasures, *, latest: float | None = None, origin: int = EXPORTED) -> Corpus:
    """The admitted rows of a table. Users and items are numbered as they first occur, and other items follow."""
    table = log.events
    users, user_ids = _numbered(table["user_id"])
    items, item_ids = _numbered(table["item_id"])
    item_ids = [*dict.fromkeys([*item_ids, *log.items.index])]
    provenance = _provenance(log)
    rows = Corpus.of(user_ids, _items(log, item_ids), _events(table, users, items), provenance, origin)
    return replace(admit(rows, erasures, latest=latest, is_local=provenance.has_local_times), erasures=erasures)


def _check_times(rows: Corpus, times: np.ndarray, latest: float) -> None:
    tomorrow = time.time() + _DAY
    # A log that is ahead of the clock already has a unit of its own, such as milliseconds.
    if latest <= tomorrow < times.max():
        row, fault = int(times.argmax()), "lies more than a day ahead"
    elif times.min() < _YEAR_ONE:
        row, fault = int(times.argmin()), "lies before the year 1"
    else:
        return
    user = rows.user_ids[rows.events.users[row]]
    item = rows.items.ids[rows.events.items[row]]
    raise BadTime(
        row,
        f"The Unix time {times[row]:.16g}, of the user {user!r:.60} and the item {item!r:.60}, {fault}. "
        "Correct it, and give seconds, not milliseconds.",
    )


def _numbered(column: "pd.Series") -> tuple[np.ndarray, list[str]]:
    """int32 numbers, and the ids that they stand for. No Python object is made for a row."""
    ids = column.astype("category").array
    order = ids.unique().codes
    numbers = np.zeros(len(ids.categories), dtype=np.int32)
    numbers[order] = np.arange(len(order))
    return numbers[ids.codes], ids.categories[order].tolist()


def _events(table: "pd.DataFrame", users: np.ndarray, items: np.ndarray) -> Events:
    times = table["timestamp"].to_numpy(np.float64) if "timestamp" in table else None
    events = Events(users, items, times)
    if "basket_id" in table:
        events = replace(events, baskets=_baskets(table["basket_id"], times))
    if "event_kind" in table:
        kinds, names = _numbered(table["event_kind"])
        events = replace(events, kinds=kinds.astype(np.int16), kind_names=tuple(names))
    if "event_weight" in table:
        events = replace(events, weights=table["event_weight"].to_numpy(np.float32))
    return events


def _baskets(column: "pd.Series", times: np.ndarray | None) -> np.ndarray:
    places, ids = _numbered(column)
    numbers = basket_numbers(ids)[places]
    if "" in ids:
        unnamed = np.flatnonzero(places == ids.index(""))
        numbers[unnamed] = basket_numbers([""] * len(unnamed), None if times is None else times[unnamed])
    return numbers


def _items(log: "Log", ids: Sequence[str]) -> Items:
    texts = log.texts()
    attributes = {}
    for name, column in log.attributes().items():
        missing = missing_values(1, column.dtype)[0]
        attributes[str(name)] = column.reindex(ids, fill_value=missing).to_numpy()
    return Items(list(ids), [texts.get(item, "") for item in ids], tuple(log.text_fields), attributes, log.types)


def _provenance(log: "Log") -> Provenance:
    options = log.recipe
    in_order = not options.time and bool(options.in_order or options.basket)
    recipe: dict[str, Any] = {
        "options": options.to_json(),
        "text_fields": log.text_fields,
        "attributes": [*log.attributes()],
        "in_order": in_order,
    }
    return Provenance.new(recipe=recipe, ordered=bool(options.time) or in_order)
