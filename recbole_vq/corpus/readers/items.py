"""Items' text, from an atomic file or a user's own table."""

import logging
from collections.abc import Iterable, Sequence

import pandas as pd

from recbole_vq.corpus.readers.formats import AtomicTable, TableLike, open_table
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
    table.refuse_lists(item)
    if (nameless := rows[item] == "").any():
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


def usual_texts(ids: pd.Series, fields: pd.DataFrame, *, quiet: bool = False) -> pd.DataFrame:
    """Each item's most frequent text in each field, the earliest among equals, with its white space tidied."""
    codes, items = pd.factorize(ids)
    chosen, disputed = {}, set()
    for name in fields:
        text_codes, texts = pd.factorize(fields[name])
        counts = pd.DataFrame({"item": codes, "text": text_codes}).groupby(["item", "text"], sort=False).size()
        pairs = counts.reset_index(name="rows")
        pairs["text"] = pd.Index([*map(tidy, texts)], dtype=object)[pairs["text"]]
        votes = pairs[pairs["text"] != ""].groupby(["item", "text"], sort=False, as_index=False)["rows"].sum()
        disputed.update(votes["item"][votes["item"].duplicated()])
        best = votes.sort_values("rows", ascending=False, kind="stable").drop_duplicates("item")
        chosen[name] = best.set_index("item")["text"].reindex(range(len(items)), fill_value="").to_numpy()
    if disputed and not quiet:
        logger.warning(
            f"{len(disputed):,} items, such as {items[min(disputed)]!r}, have several texts. "
            "Each gets its most frequent, or the first among equals."
        )
    return pd.DataFrame(chosen, index=items.astype(object))
