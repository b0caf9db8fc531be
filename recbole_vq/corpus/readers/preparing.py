"""From a user's log of events to a data set, with an account of every row."""

import inspect
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from recbole_vq.corpus.readers.datasets import dataset_files, write_dataset
from recbole_vq.corpus.readers.formats import TableLike
from recbole_vq.corpus.readers.items import id_column, text_columns
from recbole_vq.corpus.readers.logs import Log, open_tables, read_tables
from recbole_vq.corpus.readers.recipe import Recipe
from recbole_vq.corpus.readers.report import Report
from recbole_vq.corpus.readers.sql import queried, without_queries
from recbole_vq.corpus.readers.table import Table
from recbole_vq.corpus.readers.urls import is_url
from recbole_vq.errors import DataError, SettingsError

Names = str | Sequence[str] | None
Numbers = str | Mapping[str, float] | Sequence[str | tuple[str, float]] | None

_TIMES = {
    "dates": "dates, taken as UTC",
    "zoned": "dates with a zone",
    "unix": "Unix times",
    "positions": "only as an order",
}
_ATTRIBUTES = {
    "text": "a text",
    "number": "a number",
    "date": "a date",
    "boolean": "true or false",
    "list": "several values",
}


def prepare(
    events: TableLike,
    *,
    user: str,
    item: str,
    output: str | Path,
    sql: str | None = None,
    time: str | None = None,
    basket: str | None = None,
    kind: str | None = None,
    weights: Numbers = None,
    weight: str | None = None,
    rating: str | None = None,
    liked_from: float | None = None,
    guests: Names = None,
    in_order: bool = False,
    text: Names = None,
    attributes: Names = None,
    attribute_types: str | Mapping[str, str] | None = None,
    items: TableLike | None = None,
    items_sql: str | None = None,
    items_id: str | None = None,
    at_least: Numbers = None,
    at_most: Numbers = None,
    duplicates: str = "keep",
    k_core: int = 1,
    columns: Names = None,
    items_columns: Names = None,
    sheet: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    time_format: str | None = None,
    time_unit: str | None = None,
) -> Report:
    """Turn a table of events into a data set, and report what became of every row. An error changes nothing.

    Args:
        events: A DataFrame, a path, or "-" for standard input. With `sql`, a database's SQLAlchemy URL.
        user: The column of who acted.
        item: The column of what they acted on.
        output: The data set folder to write, DIR/NAME.
        sql: The query that gives the events. Neither it nor the URL is stored.
        time: The column of dates or numbers.
        basket: The column that one user's events share if they happened together, such as an order number.
        kind: The column of what was done, such as view or buy.
        weights: Each kind's weight, as {"view": 1, "dislike": -1}. A negative one is a dislike, and 0 drops the row.
        weight: Instead of `weights`, the column of each row's weight.
        rating: The column of the users' own ratings, of which low ones are dislikes. "auto" finds it, as `fit` does
            unless this is "none".
        liked_from: The lowest rating that is no dislike. By default 3 of 5, or 6 of 10.
        guests: The user ids that stand for all guests, whose rows are dropped, or "none". By default they are found.
        in_order: For a table with no times, that each user's rows are oldest first. `basket` implies it.
        text: The columns of the items' text, in `items` or in `events`.
        attributes: The columns by which lists can be filtered, such as brand and price, in `items` or in `events`.
        attribute_types: Where a column's values would mislead, its type, as {"size": "text"}. The others are "number",
            "date", "boolean" and "list".
        items: A DataFrame or a path, with a row per item. With `items_sql`, a database's URL.
        items_sql: The query that gives the items, from `items` or else from the events' database.
        items_id: Its id column. By default it is named like `item`, or item_id, sku, id and the like.
        at_least: Keep the rows in which each of these columns reaches its number, as {"Quantity": 1}.
        at_most: Keep the rows in which none of these columns passes its number.
        duplicates: Of a user's rows for one item and kind: "keep" all, one per "same_time", the "first" or the "last".
        k_core: Drop users and items until each has this many rows.
        columns: The names of all the columns, for a file with no header.
        items_columns: The same for `items`.
        sheet: The events' sheet, where several in a workbook would fit.
        format: The suffix that the file would have, such as "jsonl.gz", for a pipe or a name that shows none.
        encoding: For text that is not UTF-8 or UTF-16, such as "cp1252".
        separator: Between cells, if not a tab, comma, semicolon, "|" or "::".
        decimal: The decimal mark, "." or ",", where a column does not show it.
        date_order: "dmy", "mdy" or "ymd", where no row shows how to read 01/02/03.
        time_format: A strptime format, for any other spelling of times.
        time_unit: For numbers whose size does not show it: "s", "ms", "us", "ns", or "sheet" for a spreadsheet's days.
    """
    given = locals()
    log = read_to_prepare(events, output, {name: given[name] for name in OPTIONS}, to_serve=False)
    _write_prepared(Path(output).expanduser(), log)
    return log.report


OPTIONS = frozenset(inspect.signature(prepare).parameters) - {"events", "output"}


def read_to_prepare(events: TableLike, output: str | Path, options: Mapping[str, Any], *, to_serve: bool = True) -> Log:
    """By the `options` of `prepare`. The log's `items` are those of its events, in the order of their first.

    For a model `to_serve`, ratings are looked for, withdrawn likings are dropped, and the listed items that have no
    event follow the others. A data set for experiments does none of this, as published protocols do not.
    """
    items = options.get("items")
    recipe = Recipe.of({key: value for key, value in without_queries(options).items() if key != "items"})
    if to_serve:
        recipe = replace(recipe, rating=recipe.rating or "auto", drop_withdrawn=True)
    if not isinstance(output, str | os.PathLike):
        raise SettingsError(f"output cannot be {output!r}. Name a folder, such as dataset/shop.")
    if items is None and options.get("items_sql") is None and (recipe.items_id or recipe.items_columns):
        raise SettingsError("--items_id and --items_columns describe the --items file. Pass that file too.")
    _check_output(Path(output).expanduser(), [events, items])

    with queried(events, items, options) as sources:
        table, listing = open_tables(*sources, recipe)
        if table is None:
            raise SettingsError("Pass the events as a path, a pandas DataFrame, or a database's URL with --sql.")
        log = read_tables(table, listing, _with_item_columns(recipe, table, listing), later=False)
    ids = pd.Index(log.events["item_id"].unique(), dtype=object, name="item_id")
    _check_log(log, ids, table, listing)
    if to_serve:
        ids = ids.append(log.listed.difference(ids, sort=False))
    log = replace(log, items=log.items.reindex(ids).fillna(dict.fromkeys(log.text_fields, "")))
    if log.text_fields:
        log.report.items_without_text = int((log.items[log.text_fields] == "").all(axis="columns").sum())
    if to_serve:
        log.report.notes[:0] = _roles(log)
    return log


def _roles(log: Log) -> list[str]:
    """A line for each column that an option names."""
    recipe = log.recipe
    meanings = [
        (recipe.user, "the users"),
        (recipe.item, "the items"),
        (recipe.time, ", ".join(filter(None, ["the times", _TIMES.get(recipe.times_are or ""), recipe.date_order]))),
        (recipe.basket, "the baskets"),
        (recipe.kind, "what was done"),
        (recipe.weight, "the events' weights"),
        *((name, "the items' text") for name in recipe.text),
        *((name, f"{_ATTRIBUTES[kind]} to filter by") for name, kind in log.types.items()),
    ]
    return [f"{name}: {meaning}." for name, meaning in meanings if name]


def _write_prepared(folder: Path, log: Log) -> None:
    recipe = log.recipe
    write_dataset(
        folder,
        log.events,
        log.items[log.text_fields] if log.text_fields else None,
        attributes=log.attributes(),
        attribute_types=log.types,
        in_order=not recipe.time and bool(recipe.in_order or recipe.basket),
        options=recipe.to_json(),
    )


def _check_output(folder: Path, inputs: Sequence[object]) -> None:
    outputs = {path.resolve() for path in dataset_files(folder)}
    for path in inputs:
        is_file = isinstance(path, str | os.PathLike) and not is_url(path)
        if is_file and Path(str(path)).expanduser().resolve() in outputs:
            raise SettingsError(f"--output={folder} would overwrite {path}. Choose another folder.")
    if folder.is_file():
        raise SettingsError(f"--output={folder} is a file. Name a folder, such as dataset/shop.")


def _with_item_columns(recipe: Recipe, table: Table, listing: Table | None) -> Recipe:
    """Settle which table each text and attribute comes from. Unlike in a later file, all of them must be there."""
    for option in ("user", "item"):
        table.find(getattr(recipe, option), f"--{option}")

    def source_of(name: str) -> Table:
        return listing if listing and (listing.present([name]) or not table.present([name])) else table

    text = [source_of(name).find(name, "--text") for name in recipe.text]
    if listing is not None:
        named = recipe.items_id and listing.find(recipe.items_id, "--items_id")
        ids = named or id_column(listing, "--items_id", [recipe.item])
        others = listing.present(recipe.attributes)
        text = text or text_columns(listing, None, ids, others=others, needed=not others)
    inline = [name for name in recipe.attributes if not (listing and listing.present([name]))]
    for name in inline:
        table.find(name, "--attributes")
    text = list(dict.fromkeys(text))
    inline = [name for name in text if source_of(name) is table] + inline
    return replace(recipe, text=tuple(text), inline=tuple(inline))


def _check_log(log: Log, items: pd.Index, table: Table, listing: Table | None) -> None:
    if log.events.empty:
        reasons = "".join(f", {count:,} dropped as {reason!r}" for reason, count in log.report.dropped.items())
        raise DataError(
            f"{table.name}: no rows are left ({log.report.read:,} read{reasons}). "
            "Check the columns and loosen the filters."
        )
    if listing is not None and not log.listed.isin(items).any():
        raise DataError(
            f"{listing.name} has none of the items in {table.name}: its ids look like {log.listed[0]!r}, "
            f"not {items[0]!r}. Name its id column with --items_id, and spell ids alike in both files."
        )
