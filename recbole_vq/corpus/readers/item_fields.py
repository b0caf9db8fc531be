"""The items' text fields and attributes, from a table of items or from beside the events."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from recbole_vq.corpus.readers.coded import among, as_text
from recbole_vq.corpus.readers.events import EventReader
from recbole_vq.corpus.readers.items import item_rows, usual_texts
from recbole_vq.corpus.readers.numbers import distinct_cells, holds_numbers, parse_numbers, spread
from recbole_vq.corpus.readers.recipe import ROLES, Recipe
from recbole_vq.corpus.readers.table import Table
from recbole_vq.corpus.readers.text import tidy


class ItemFields:
    """Turns cells into a row per item. Where an item's rows disagree, the most frequent value counts.

    `columns` map the recipe's names to the table's. Afterwards, `numeric` names the attributes that are numbers, and
    `settled` holds the options that they have settled.
    """

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self.numeric = list(recipe.numeric or ())
        self.settled: dict[str, str] = {}

    def of_items(self, table: Table, ids: str, columns: Mapping[str, str]) -> pd.DataFrame:
        rows = item_rows(table, ids, list(columns.values()))
        return self._usual(rows, ids, columns, table)

    def of_events(self, reader: EventReader, columns: Mapping[str, str]) -> pd.DataFrame:
        """From the rows that are kept, since returns and corrections often hold notes such as "damaged"."""
        rows, item = reader.rows, reader.columns["item_id"]
        ids, kept = rows[item], reader.kept
        texts = [column for name, column in columns.items() if name in self._recipe.text] or columns.values()
        described = kept & np.any([(rows[column] != "").to_numpy(dtype=bool) for column in texts], axis=0)
        useful = kept | (among(ids, kept) & ~among(ids, described))
        return self._usual(rows if useful.all() else rows[useful], item, columns, reader.table)

    def _usual(self, rows: pd.DataFrame, ids: str, columns: Mapping[str, str], table: Table) -> pd.DataFrame:
        texts, attributes = field_names(self._recipe)
        words = {field: rows[columns[name]] for name, field in texts.items() if name in columns}
        usual = usual_texts(rows[ids], pd.DataFrame(words))
        for name, field in attributes.items():
            if name not in columns:
                continue
            cells = rows[columns[name]]
            places, distinct = distinct_cells(cells)
            distinct = as_text(distinct)
            if self._recipe.numeric is None and holds_numbers(distinct, table):
                self.numeric.append(name)
            if name in self.numeric:
                values = parse_numbers(distinct, table, decimal=self._recipe.decimal)
                self.settled |= values.attrs
                usual[field] = _most_frequent(rows[ids], spread(values, places)).reindex(usual.index)
            else:
                usual[field] = usual_texts(rows[ids], cells.to_frame(field), quiet=True)[field]
        return usual


def _most_frequent(ids: pd.Series, values: pd.Series) -> pd.Series:
    counts = pd.DataFrame({"id": ids, "value": values}).groupby(["id", "value"], sort=False, observed=True).size()
    best = counts.sort_values(ascending=False, kind="stable").reset_index().drop_duplicates("id")
    return pd.Series(best["value"].to_numpy(dtype=float), index=best["id"].astype(object))


def field_names(recipe: Recipe) -> tuple[dict[str, str], dict[str, str]]:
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
