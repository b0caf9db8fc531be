"""Each item's text, from the `.item` file. It is read beside RecBole's features, so it changes no model's data."""

import logging

import numpy as np
import pandas as pd

from recbole_vq.data.dataset import InteractionDataset
from recbole_vq.data.loading import first_rows
from recbole_vq.errors import DataError
from recbole_vq.schema.items import Items
from recbole_vq.tables.items import join_text

logger = logging.getLogger(__name__)

_LINK = r"(?i)^(?:https?://|www\.)\S+$"
_WORD = r"(?:^|\s)\W*[^\W\d_]{2,}(?:\W|$)|[^\x00-\x7f]"


def item_table(dataset: InteractionDataset) -> pd.DataFrame | None:
    """The `.item` file's ids and text fields, a row per item in the file's order."""
    path = dataset.atomic_file("item")
    if not path.is_file():
        return None
    fields = dataset.config["text_fields"]
    recipe = dataset.recipe() or {"text_fields": [], "attributes": []}
    if fields is None:
        others = [dataset.iid_field, *recipe["attributes"]]
        header = dataset.read_header(path)
        fields = [name for name, kind in header.items() if kind.startswith("token") and name not in others]
    table = dataset.read_table(path, [dataset.iid_field, *map(str, fields)])
    if dataset.config["text_fields"] is None:
        fields = [field for field in fields if field in recipe["text_fields"] or _holds_words(table[field])]
    table = first_rows(table[table[dataset.iid_field] != ""], dataset.iid_field, path)
    return table.set_index(dataset.iid_field, drop=False)[[*map(str, fields)]]


def item_texts(dataset: InteractionDataset, *, required: bool) -> list[str]:
    """A text per item, in the order of their ids, and "" where there is none."""
    path, tokens = dataset.atomic_file("item"), dataset.tokens(dataset.iid_field)
    table = item_table(dataset)
    texts = _joined(table, tokens)
    if not required:
        return texts
    if table is None or not any(texts):
        raise DataError(
            f"{dataset.config['model']} needs item text, and {path} "
            f"{'does not exist' if table is None else 'has none for the items with interactions'}. Give it the fields "
            f"{dataset.iid_field}:token and title:token_seq, name its fields with --text_fields, pass --item_vectors, "
            "or use a model that needs no text, such as DLPRPlus."
        )
    logger.info("Item text comes from the fields %s of %s", ", ".join(table.columns), path)
    if lacking := [token for token, text in zip(tokens, texts, strict=True) if not text]:
        logger.warning(
            f"{len(lacking)} items have no text, such as {', '.join(lacking[:3])}. Their ids stand in for it, which "
            f"tells them apart but means nothing. Add their text to {path}."
        )
    return texts


def items_of(dataset: InteractionDataset) -> Items:
    tokens = dataset.tokens(dataset.iid_field)
    if domains := getattr(dataset, "domains", ()):
        return Items(tokens, [text for domain in domains for text in item_texts(domain, required=False)])
    table = item_table(dataset)
    fields = () if table is None else tuple(table.columns)
    return Items(tokens, _joined(table, tokens), fields, _attributes(dataset, tokens))


def _joined(table: pd.DataFrame | None, tokens: list[str]) -> list[str]:
    if table is None or not len(table.columns):
        return [""] * len(tokens)
    cells = table.map(lambda cell: cell if isinstance(cell, str) else "" if pd.isna(cell) else f"{cell:g}")
    return [join_text(row) for row in cells.reindex(tokens, fill_value="").to_numpy()]


def _attributes(dataset: InteractionDataset, tokens: list[str]) -> dict[str, np.ndarray]:
    """Those that `prepare` recorded, and that the `.item` file still has."""
    path, recipe = dataset.atomic_file("item"), dataset.recipe()
    if not (recipe and recipe["attributes"] and path.is_file()):
        return {}
    names = [name for name in recipe["attributes"] if name in dataset.read_header(path)]
    table = dataset.read_table(path, [dataset.iid_field, *names]).drop_duplicates(dataset.iid_field)
    table = table.set_index(dataset.iid_field)
    missing = {name: np.nan if table[name].dtype == float else "" for name in names}
    return {name: table[name].reindex(tokens, fill_value=missing[name]).to_numpy() for name in names}


def _holds_words(cells: pd.Series) -> bool:
    """Numbers, codes such as B00X4, and links say nothing to a language model."""
    sample = cells[cells != ""].head(2000)
    return len(sample) > 0 and (sample.str.contains(_WORD) & ~sample.str.contains(_LINK)).mean() > 0.5
