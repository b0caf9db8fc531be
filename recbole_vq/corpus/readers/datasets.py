"""Filtering interactions and writing them as a RecBole data set, for `prepare` and the dataset_prep scripts."""

import json
import logging
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from recbole_vq.corpus.readers.atomic import write_atomic
from recbole_vq.errors import DataError
from recbole_vq.files import finish_replacing, replacing_together, write_json

logger = logging.getLogger(__name__)

INTER_TYPES = {
    "user_id": "token",
    "item_id": "token",
    "timestamp": "float",
    "basket_id": "token",
    "event_kind": "token",
    "event_weight": "float",
}
RECIPE_SUFFIX = "recipe.json"
_RECIPE_TYPES: dict[str, Any] = {"options": dict | None, "text_fields": list, "attributes": list, "in_order": bool}


def in_core(events: pd.DataFrame, *, per_user: int, per_item: int) -> np.ndarray:
    """Mark the largest set of rows in which each user has `per_user` rows and each item `per_item`."""
    users, items = pd.factorize(events["user_id"])[0], pd.factorize(events["item_id"])[0]
    rows = np.arange(len(events))
    while not (enough := (np.bincount(users)[users] >= per_user) & (np.bincount(items)[items] >= per_item)).all():
        rows, users, items = rows[enough], users[enough], items[enough]
    marked = np.zeros(len(events), dtype=bool)
    marked[rows] = True
    return marked


def dataset_files(output: Path) -> tuple[Path, Path, Path]:
    """The .inter, .item and recipe files of the data set folder DIR/NAME."""
    name = Path(os.path.abspath(output)).name
    return output / f"{name}.inter", output / f"{name}.item", output / f"{name}.{RECIPE_SUFFIX}"


def write_dataset(
    output: Path,
    events: pd.DataFrame,
    texts: pd.DataFrame | None = None,
    *,
    attributes: pd.DataFrame | None = None,
    attribute_types: Mapping[str, str] | None = None,
    in_order: bool = False,
    options: Mapping[str, Any] | None = None,
) -> None:
    """Write `events`, whose columns are among `INTER_TYPES`, and the `texts` and `attributes` indexed by item id.

    Every item in `events` gets a row in the item file, with empty cells where nothing is known, and no other item does.
    """
    if events.empty:
        raise DataError("No interactions are left to write. Loosen the filters.")
    inter_path, item_path, recipe_path = dataset_files(output)
    items = pd.Index(events["item_id"].unique(), dtype=object)
    texts = pd.DataFrame(index=items) if texts is None else texts.reindex(items).fillna("")
    texts = texts.map(lambda text: " ".join(text.split()))
    attributes = pd.DataFrame(index=items) if attributes is None else attributes.reindex(items)
    types = dict.fromkeys(texts, "token_seq")
    types |= {name: "float" if attributes[name].dtype == float else "token" for name in attributes}
    recipe = {"options": options, "text_fields": list(texts), "attributes": list(attributes), "in_order": in_order}
    if attribute_types:
        recipe["attribute_types"] = attribute_types
    finish_replacing(output)
    set_aside = not types and item_path.exists()

    with replacing_together(output) as draft:
        inter_types = {name: kind for name, kind in INTER_TYPES.items() if name in events}
        write_atomic(draft.file(inter_path.name), events, inter_types)
        if types:
            described = texts.join(attributes).assign(item_id=items)
            write_atomic(draft.file(item_path.name), described, {"item_id": "token"} | types)
        elif set_aside:
            shutil.copy(item_path, draft.file(f"{item_path.name}.old"))
            draft.remove(item_path.name)
        write_json(draft.file(recipe_path.name), recipe)
    if set_aside:
        logger.warning(f"The item file already there belongs to other data, and is now {item_path}.old.")
    if len(texts.columns) and (without := int((texts == "").all(axis="columns").sum())):
        logger.warning(f"{without:,} items have no text. They are kept, with empty cells in {item_path}.")
    users = events["user_id"].nunique()
    logger.info(f"Wrote {output}: {users:,} users, {len(items):,} items, {len(events):,} interactions.")


def read_recipe(path: Path) -> dict[str, Any] | None:
    """What `write_dataset` recorded, or None for a data set that was made in another way."""
    if not path.is_file():
        return None
    try:
        recipe = json.loads(path.read_text(encoding="utf-8-sig"))
        if wrong := [key for key, kind in _RECIPE_TYPES.items() if not isinstance(recipe[key], kind)]:
            raise ValueError(f"{wrong[0]} has the wrong type")
    except (ValueError, KeyError, TypeError) as error:
        raise DataError(f"{path} is damaged ({error!r}). Prepare the data set again, or delete that file.") from error
    return recipe
