"""Reading a log of events and a table of items by a recipe: the first time for `prepare`, and later for `update`."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from recbole_vq.corpus.attributes import AttributeType
from recbole_vq.corpus.readers.attributes import Column
from recbole_vq.corpus.readers.coded import among
from recbole_vq.corpus.readers.events import PAIR, EventReader
from recbole_vq.corpus.readers.formats import TableLike, open_table
from recbole_vq.corpus.readers.ids import find_id
from recbole_vq.corpus.readers.items import (
    ID_COLUMNS,
    TEXT_COLUMNS,
    field_names,
    id_column,
    item_fields,
    item_rows,
    join_text,
)
from recbole_vq.corpus.readers.recipe import ROLES, Recipe
from recbole_vq.corpus.readers.report import Report
from recbole_vq.corpus.readers.table import Table
from recbole_vq.errors import DataError, SettingsError

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Log:
    """`events` has the columns user_id and item_id, and those others among `ROLES` that the recipe gives.

    `items` is indexed by id. It has those of the recipe's text fields and attributes that the input had.
    `recipe` also holds what the tables have settled, such as the order of day and month.
    """

    events: pd.DataFrame
    items: pd.DataFrame
    report: Report
    recipe: Recipe
    listed: pd.Index
    """The ids in the table of items."""
    types: Mapping[str, AttributeType]
    """Of the attributes, by their names in `items`."""

    @property
    def text_fields(self) -> list[str]:
        return [name for name in field_names(self.recipe)[0].values() if name in self.items]

    def texts(self) -> dict[str, str]:
        """The text that is encoded, for each item that has some."""
        joined = {key: join_text(parts) for key, *parts in self.items[self.text_fields].itertuples()}
        return {key: text for key, text in joined.items() if text}

    def attributes(self) -> pd.DataFrame:
        return self.items.drop(columns=self.text_fields)


def read_log(
    events: TableLike | None, options: Mapping[str, Any], items: TableLike | None = None, *, max_rows: int | None = None
) -> Log:
    """Read later events or items by the `options` that `prepare` recorded, with its row filters but no k-core.

    Reading stops with an error as soon as a table has more than `max_rows`.
    """
    recipe = replace(Recipe.of(options), k_core=1)
    tables = open_tables(events, items, recipe)
    for table in filter(None, tables):
        table.max_rows = max_rows or table.max_rows
    log = read_tables(*tables, recipe, later=True)
    texts = [name for name in log.events if name not in ("timestamp", "event_weight")]
    return replace(log, events=log.events.astype(dict.fromkeys(texts, object)).reset_index(drop=True))


def open_tables(events: TableLike | None, items: TableLike | None, recipe: Recipe) -> tuple[Table | None, Table | None]:
    if all(isinstance(given, str) and given == "-" for given in (events, items)):
        raise SettingsError("Only one of the events and the items can come from standard input.")
    return None if events is None else open_events(events, recipe), None if items is None else open_items(items, recipe)


def open_events(events: TableLike, recipe: Recipe) -> Table:
    expected = [name for option in ROLES if (name := getattr(recipe, option))]
    spelling: dict[str, Any] = {"encoding": recipe.encoding, "separator": recipe.separator, "like": recipe.format}
    return open_table(events, expected=expected, columns=recipe.columns, sheet=recipe.sheet, **spelling)


def open_items(items: TableLike, recipe: Recipe) -> Table:
    expected = [recipe.items_id or recipe.item, *ID_COLUMNS, *(recipe.text or TEXT_COLUMNS), *recipe.attributes]
    spelling: dict[str, Any] = {"encoding": recipe.encoding, "separator": recipe.separator, "like": recipe.format}
    table = open_table(items, expected=expected, columns=recipe.items_columns, **spelling)
    table.advice = table.advice.replace("--columns", "--items_columns")
    return table


def read_tables(events: Table | None, items: Table | None, recipe: Recipe, *, later: bool) -> Log:
    """Text and attributes come from `items`, and else from `events`. Those that neither has are left out."""
    reader = None if events is None else EventReader(events, recipe, later=later)
    wanted = [*recipe.text, *recipe.attributes]
    listed = _columns_of(items, wanted)
    inline = _columns_of(events, wanted if recipe.inline is None else recipe.inline)
    inline = {name: column for name, column in inline.items() if name not in listed}
    if items is not None and wanted and not (listed or inline):
        raise DataError(f"{items.name} has none of the columns {wanted}, only {items.listing()}. Rename its columns.")
    lacking = [name for name in recipe.text if name not in listed | inline]
    if 0 < len(lacking) < len(recipe.text):
        logger.warning(f"There is no column {lacking[0]!r}, so these items' text goes without it.")

    parts = []
    attributes: dict[str, Column] = {}
    if items is not None:
        ids = id_column(items, "--items_id", [recipe.items_id or recipe.item, recipe.item])
        part, attributes = item_fields(item_rows(items, ids, list(listed.values())), ids, listed, items, recipe)
        parts.append(part)
    rows = pd.DataFrame(columns=PAIR)
    report = Report(read=0)
    if reader is not None:
        rows, report = reader.read(list(inline.values()))
        parts = [_spelt_like(part, set(rows["item_id"].unique().astype(object))) for part in parts]
        if inline:
            texts = [inline[name] for name in recipe.text if name in inline]
            describing = _describing_rows(reader, texts or inline.values())
            part, of_events = item_fields(describing, reader.columns["item_id"], inline, reader.table, recipe)
            parts.append(part)
            attributes |= of_events
    marks = [column.decimal for column in attributes.values() if column.decimal]
    settled: dict[str, Any] = {"decimal": marks[-1]} if marks else {}
    if reader is not None:
        settled |= reader.settled
    listed_ids = pd.Index([], dtype=object) if items is None else parts[0].index
    described = pd.concat(parts, axis="columns") if parts else pd.DataFrame(index=listed_ids)
    described = described.fillna({name: "" for name in described if described[name].dtype == object})
    # What the user has said stays. But one table's times may have a zone where an earlier one's had none.
    learnt = {key: value for key, value in settled.items() if key == "times_are" or getattr(recipe, key) is None}
    if recipe.rating == "auto":
        learnt["rating"] = settled.get("rating")
    if recipe.numeric is None:
        learnt |= _learnt_of_attributes(attributes)
    fields = field_names(recipe)[1]
    types = {fields[name]: column.type for name, column in attributes.items()}
    return Log(rows, described, report, replace(recipe, **learnt), listed_ids, types)


def _learnt_of_attributes(attributes: Mapping[str, Column]) -> dict[str, Any]:
    return {
        "numeric": tuple(name for name, column in attributes.items() if column.type == "number"),
        "spellings": {name: column.spelling for name, column in attributes.items() if column.spelling},
    }


def _describing_rows(reader: EventReader, texts: Iterable[str]) -> pd.DataFrame:
    """An item's dropped rows count only if no kept one has text, since returns often hold notes such as "damaged"."""
    rows = reader.rows
    ids = rows[reader.columns["item_id"]]
    described = reader.kept & np.any([(rows[name] != "").to_numpy(dtype=bool) for name in texts], axis=0)
    useful = reader.kept | (among(ids, reader.kept) & ~among(ids, described))
    return rows if useful.all() else rows[useful]


def _columns_of(table: Table | None, names: Iterable[str]) -> dict[str, str]:
    if table is None:
        return {}
    return {name: table.find(name, "--text or --attributes") for name in names if table.present([name])}


def _spelt_like(items: pd.DataFrame, known: set[str]) -> pd.DataFrame:
    own = set(items.index)
    ids = [key if (other := find_id(key, known)) in own else other for key in items.index]
    return items.set_axis(pd.Index(ids, dtype=object))
