"""Reading a log of events and a table of items by a recipe: the first time for `prepare`, and later for `update`."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from recbole_vq.errors import DataError, SettingsError
from recbole_vq.tables.events import PAIR, EventReader, among
from recbole_vq.tables.formats import TableLike, open_table
from recbole_vq.tables.ids import find_id
from recbole_vq.tables.items import ID_COLUMNS, TEXT_COLUMNS, id_column, item_rows, join_text, text_columns, usual_texts
from recbole_vq.tables.numbers import holds_numbers, parse_numbers
from recbole_vq.tables.recipe import ROLES, Recipe
from recbole_vq.tables.report import Report
from recbole_vq.tables.table import Table
from recbole_vq.tables.text import tidy

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Log:
    """`events` has the columns user_id and item_id, and those others among `ROLES` that the recipe gives.

    `items` is indexed by id. It has those of the recipe's text fields and attributes that the input had.
    """

    events: pd.DataFrame
    items: pd.DataFrame
    report: Report
    recipe: Recipe

    @property
    def text_fields(self) -> list[str]:
        return [name for name in _field_names(self.recipe)[0].values() if name in self.items]

    def texts(self) -> dict[str, str]:
        """The text that is encoded, for each item that has some."""
        joined = {key: join_text(parts) for key, *parts in self.items[self.text_fields].itertuples()}
        return {key: text for key, text in joined.items() if text}

    def attributes(self) -> pd.DataFrame:
        return self.items.drop(columns=self.text_fields)


def read_log(events: TableLike | None, options: Mapping[str, Any], items: TableLike | None = None) -> Log:
    """Read later events or items by the `options` that `prepare` recorded, with its row filters but no k-core."""
    log = read_tables(events, items, replace(Recipe.of(options), k_core=1), first=False)
    texts = [name for name in log.events if name not in ("timestamp", "event_weight")]
    return replace(log, events=log.events.astype(dict.fromkeys(texts, object)).reset_index(drop=True))


def read_tables(events: TableLike | None, items: TableLike | None, recipe: Recipe, *, first: bool) -> Log:
    """The `first` time, every column must be there. The log's recipe then has what the tables settled."""
    if isinstance(events, str) and isinstance(items, str) and events == items == "-":
        raise SettingsError("Only one of the events and the items can come from standard input.")
    reader = None if events is None else EventReader(open_events(events, recipe), recipe)
    listing = None if items is None else open_items(items, recipe)
    listed: dict[str, str] = {}
    if listing is not None:
        ids = _items_id(listing, recipe, first)
        if first and not recipe.text and (not recipe.attributes or listing.present(TEXT_COLUMNS)):
            recipe = replace(recipe, text=tuple(text_columns(listing, None, ids)))
        listed = _listed_columns(listing, recipe, first)
    inline = {} if reader is None else _inline_columns(reader.table, recipe, listed, first)
    if first:
        # Text fields are named after the columns as the table spells them.
        found = listed | inline
        recipe = replace(recipe, text=tuple(dict.fromkeys(found[name] for name in recipe.text)))
        listed, inline = ({**part, **{column: column for column in part.values()}} for part in (listed, inline))

    fields = _ItemFields(recipe)
    parts = [] if listing is None else [fields.of_items(listing, ids, listed)]
    rows, report = pd.DataFrame(columns=PAIR), Report(read=0)
    if reader is not None:
        rows, report = reader.read(list(inline.values()))
        known = set(rows["item_id"].unique())
        parts = [_spelt_like(part, known) for part in parts]
        parts += [fields.of_events(reader, rows, inline)] if inline else []
        if first and listing is not None and known and not known & set(parts[0].index):
            raise DataError(
                f"{listing.name} has none of the items in {reader.table.name}: its ids look like "
                f"{parts[0].index[0]!r}, not {rows['item_id'].iloc[0]!r}. "
                "Name its id column with --items_id, and spell ids alike in both files."
            )
        if first and rows.empty:
            reasons = "".join(f", {count:,} dropped as {reason!r}" for reason, count in report.dropped.items())
            raise DataError(
                f"{reader.table.name}: no rows are left ({report.read:,} read{reasons}). "
                "Check the columns and loosen the filters."
            )
        if first:
            settled = {key: getattr(recipe, key) or value for key, value in (fields.settled | reader.settled).items()}
            recipe = replace(recipe, inline=tuple(inline), numeric=tuple(fields.numeric), **settled)
    described = pd.concat(parts, axis="columns") if parts else pd.DataFrame(index=pd.Index([], dtype=object))
    described = described.fillna({name: "" for name in described if described[name].dtype == object})
    return Log(rows, described, report, recipe)


class _ItemFields:
    """Turns cells into a row per item. Where an item's rows disagree, the most frequent value counts."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self.numeric = list(recipe.numeric or ())
        self.settled: dict[str, str] = {}

    def of_items(self, table: Table, ids: str, columns: Mapping[str, str]) -> pd.DataFrame:
        rows = item_rows(table, ids, list(columns.values()))
        return self._usual(rows, ids, columns, table)

    def of_events(self, reader: EventReader, events: pd.DataFrame, columns: Mapping[str, str]) -> pd.DataFrame:
        """From the rows that are kept, since returns and corrections often hold notes such as "damaged"."""
        rows, item = reader.rows, reader.columns["item_id"]
        ids, kept = rows[item], rows.index.isin(events.index)
        texts = [column for name, column in columns.items() if name in self._recipe.text] or columns.values()
        described = kept & np.any([(rows[column] != "").to_numpy(dtype=bool) for column in texts], axis=0)
        useful = kept | (among(ids, events["item_id"]) & ~among(ids, ids[described]))
        return self._usual(rows[useful], item, columns, reader.table)

    def _usual(self, rows: pd.DataFrame, ids: str, columns: Mapping[str, str], table: Table) -> pd.DataFrame:
        texts, attributes = _field_names(self._recipe)
        words = {field: rows[columns[name]] for name, field in texts.items() if name in columns}
        usual = usual_texts(rows[ids], pd.DataFrame(words))
        for name, field in attributes.items():
            if name not in columns:
                continue
            cells = rows[columns[name]]
            if self._recipe.numeric is None and holds_numbers(cells, table):
                self.numeric.append(name)
            if name in self.numeric:
                values = parse_numbers(cells, table, decimal=self._recipe.decimal)
                self.settled |= values.attrs
                usual[field] = _most_frequent(rows[ids], values).reindex(usual.index)
            else:
                usual[field] = usual_texts(rows[ids], cells.to_frame(field), quiet=True)[field]
        return usual


def _most_frequent(ids: pd.Series, values: pd.Series) -> pd.Series:
    counts = pd.DataFrame({"id": ids, "value": values}).groupby(["id", "value"], sort=False).size()
    best = counts.sort_values(ascending=False, kind="stable").reset_index().drop_duplicates("id")
    return pd.Series(best["value"].to_numpy(dtype=float), index=best["id"].astype(object))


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


def _items_id(table: Table, recipe: Recipe, first: bool) -> str:
    if recipe.items_id and (first or table.present([recipe.items_id])):
        return table.find(recipe.items_id, "--items_id")
    return id_column(table, "--items_id", [recipe.item])


def _listed_columns(table: Table, recipe: Recipe, first: bool) -> dict[str, str]:
    """The column of the items' table for each text and attribute that it has."""
    found = {name: table.find(name, "--text") for name in recipe.text if first or table.present([name])}
    if found and (lacking := [name for name in recipe.text if name not in found]):
        logger.warning(f"{table.name} has no column {lacking[0]!r}, so its items' text goes without it.")
    found |= {name: table.find(name, "--attributes") for name in recipe.attributes if table.present([name])}
    if not found and (wanted := [*recipe.text, *recipe.attributes]):
        raise DataError(f"{table.name} has none of the columns {wanted}, only {table.listing()}. Rename its columns.")
    return found


def _inline_columns(table: Table, recipe: Recipe, listed: Mapping[str, str], first: bool) -> dict[str, str]:
    """The column of the events' table for each text and attribute that the items' table lacks."""
    options = dict.fromkeys(recipe.text, "--text") | dict.fromkeys(recipe.attributes, "--attributes")
    wanted: Sequence[str] = [name for name in options if name not in listed]
    if not first:
        wanted = [name for name in wanted if table.present([name]) and (recipe.inline is None or name in recipe.inline)]
    return {name: table.find(name, options[name]) for name in wanted}


def _spelt_like(items: pd.DataFrame, known: set[str]) -> pd.DataFrame:
    own = set(items.index)
    ids = [key if (other := find_id(key, known)) in own else other for key in items.index]
    return items.set_axis(pd.Index(ids, dtype=object))


def _field_names(recipe: Recipe) -> tuple[dict[str, str], dict[str, str]]:
    """For the texts and for the attributes, distinct names that an atomic header can hold."""
    taken = list(ROLES.values())

    def free(name: str, ending: str) -> str:
        while name in taken:
            name += ending
        taken.append(name)
        return name

    attributes = {name: free(tidy(re.sub('[:"]', " ", name)) or "value", "_value") for name in recipe.attributes}
    texts = {name: free(re.sub(r"\W+", "_", name.lower()).strip("_") or "text", "_text") for name in recipe.text}
    return texts, attributes
