"""The items' text and attributes, from a table of items or from beside the events."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from recbole_vq.corpus.readers.atomic import AtomicTable
from recbole_vq.corpus.readers.attributes import Column, read_attribute
from recbole_vq.corpus.readers.formats import TableLike, open_table
from recbole_vq.corpus.readers.ids import NO_IDS
from recbole_vq.corpus.readers.recipe import ROLES, Recipe
from recbole_vq.corpus.readers.table import Table
from recbole_vq.corpus.readers.text import UNICODE, tidy
from recbole_vq.errors import DataError

logger = logging.getLogger(__name__)

ID_COLUMNS = ("item_id", "item", "product_id", "sku", "stock_code", "parent_asin", "asin", "id")
TEXT_COLUMNS = ("text", "title", "name", "product_name", "item_name", "categories", "category", "brand", "description")


def join_text(parts: Iterable[str]) -> str:
    """An item's fields as the one text that is encoded, the same in training and in serving."""
    return ". ".join(filter(None, map(str.strip, parts)))


def read_item_texts(
    path: TableLike, *, item: str | None = None, text: Sequence[str] | None = None, encoding: str = UNICODE
) -> dict[str, str]:
    """Map each item id in a table or an atomic file to its text, which is "" if its cells are empty.

    `item` and `text` name columns. Left out, they are the usual ones: see `ID_COLUMNS` and `text_columns`.
    """
    expected = [*([item] if item else ID_COLUMNS), *(text or TEXT_COLUMNS)]
    table = open_table(path, expected=expected, encoding=encoding)
    ids = table.find(item, "--item") if item else id_column(table, "--item")
    columns = text_columns(table, text, ids)
    rows = item_rows(table, ids, columns)
    fields = usual_texts(rows[ids], rows[columns])
    return {key: join_text(parts) for key, *parts in fields.itertuples()}


def item_rows(table: Table, item: str, columns: Sequence[str]) -> pd.DataFrame:
    """The rows that have an id in the column `item`."""
    rows = table.read([item, *columns])
    table.refuse_unfit([item])
    if (nameless := rows[item].str.lower().isin(NO_IDS)).any():
        logger.warning(
            f"{table.name}: {nameless.sum():,} rows have no {item} and are skipped "
            f"(the first on {table.unit} {nameless.idxmax()})."
        )
    rows = rows[~nameless]
    if rows.empty:
        raise DataError(f"{table.name} has no items. It needs a row for each, with an id in {item!r}.")
    return rows


def id_column(table: Table, option: str, preferred: Sequence[str] = ()) -> str:
    if found := table.present([*preferred, *ID_COLUMNS]):
        return found[0]
    raise DataError(f"{table.name}: which column holds the item ids? Set {option} to one of {table.listing()}.")


def text_columns(
    table: Table, text: Sequence[str] | None, item: str, *, others: Sequence[str] = (), needed: bool = True
) -> list[str]:
    """The columns named by `text`, else an atomic file's token_seq fields, else those among `TEXT_COLUMNS`.

    Unless `text` names them, the ids and the `others` are not text.
    """
    if text:
        return list(dict.fromkeys(table.find(name, "--text") for name in text))
    types = table.types if isinstance(table, AtomicTable) else {}
    found = [name for name, kind in types.items() if kind == "token_seq"] or table.present(TEXT_COLUMNS)
    found = [name for name in found if name != item and name not in others]
    if not found and needed:
        raise DataError(f"{table.name}: which columns hold the items' text? Set --text to some of {table.listing()}.")
    if found:
        logger.info(f"{table.name}: ids come from {item!r}, and text from {', '.join(map(repr, found))}.")
    return found


def usual_texts(ids: pd.Series, fields: pd.DataFrame) -> pd.DataFrame:
    """Each item's most frequent text in each field, with its white space tidied."""
    chosen = pd.DataFrame(index=pd.Index(ids.unique(), dtype=object))
    disputed: set[str] = set()
    for name, cells in fields.items():
        places, distinct = _distinct(cells)
        votes = _votes(ids, places, [tidy(text) or None for text in distinct])
        disputed.update(votes.index[votes.index.duplicated()])
        chosen[name] = votes[~votes.index.duplicated()].reindex(chosen.index, fill_value="")
    if disputed:
        logger.warning(
            f"{len(disputed):,} items, such as {min(disputed)!r}, have several texts. "
            "Each gets its most frequent, or the first among equals."
        )
    return chosen


def item_fields(
    rows: pd.DataFrame, ids: str, columns: Mapping[str, str], table: Table, recipe: Recipe
) -> tuple[pd.DataFrame, dict[str, Column]]:
    """A row per item, and how each attribute was read. `columns` map the recipe's names to the table's."""
    texts, attributes = field_names(recipe)
    words = {field: rows[columns[name]] for name, field in texts.items() if name in columns}
    usual = usual_texts(rows[ids], pd.DataFrame(words))
    read = {}
    for name in filter(columns.__contains__, attributes):
        places, distinct = _distinct(rows[columns[name]])
        read[name] = read_attribute(name, distinct, table, recipe)
        votes = _votes(rows[ids], places, read[name].values)
        best = votes[~votes.index.duplicated()].reindex(usual.index)
        usual[attributes[name]] = best.astype(float) if read[name].type == "number" else best.where(best.notna(), "")
    return usual, read


def _distinct(cells: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Each cell's place among the distinct texts, and the first cell with each."""
    places = pd.factorize(cells)[0]
    is_first = np.diff(np.maximum.accumulate(places), prepend=-1) > 0
    return places, cells[is_first].astype("string[pyarrow]")


def _votes(ids: pd.Series, places: np.ndarray, values: Sequence[object] | pd.Series) -> pd.Series:
    """By id, the `values` at the `places` of each item's rows. The most frequent come first, then the earliest."""
    codes, items = pd.factorize(ids)
    pairs = pd.DataFrame({"item": codes, "place": places}).groupby(["item", "place"], sort=False, as_index=False).size()
    value_codes, distinct = pd.factorize(np.array(values, dtype=object))
    pairs["value"] = value_codes[pairs["place"]]
    votes = pairs[pairs["value"] >= 0].groupby(["item", "value"], sort=False, as_index=False)["size"].sum()
    votes = votes.sort_values("size", ascending=False, kind="stable")
    return pd.Series(distinct[votes["value"]], index=items.astype(object)[votes["item"]], dtype=object)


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
