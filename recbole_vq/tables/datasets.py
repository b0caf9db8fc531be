"""Filtering interactions and writing them as a RecBole data set, for `prepare` and the dataset_prep scripts."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from recbole_vq.errors import DataError
from recbole_vq.files import replacing
from recbole_vq.tables.atomic import write_atomic

logger = logging.getLogger(__name__)

INTER_TYPES = {"user_id": "token", "item_id": "token", "timestamp": "float"}


def in_core(events: pd.DataFrame, *, per_user: int, per_item: int) -> np.ndarray:
    """Mark the largest set of rows in which each user has `per_user` rows and each item `per_item`."""
    users, items = pd.factorize(events["user_id"])[0], pd.factorize(events["item_id"])[0]
    rows = np.arange(len(events))
    while not (enough := (np.bincount(users)[users] >= per_user) & (np.bincount(items)[items] >= per_item)).all():
        rows, users, items = rows[enough], users[enough], items[enough]
    marked = np.zeros(len(events), dtype=bool)
    marked[rows] = True
    return marked


def dataset_files(output: Path) -> tuple[Path, Path]:
    """The .inter and .item files of the data set folder DIR/NAME."""
    name = output.absolute().name
    return output / f"{name}.inter", output / f"{name}.item"


def write_dataset(output: Path, events: pd.DataFrame, texts: pd.DataFrame | None = None) -> None:
    """Write `events` (user_id, item_id and maybe timestamp) and `texts` (indexed by item id, a column per field).

    Every item in `events` gets a row in the item file, with empty text if `texts` has none, and no other item does.
    """
    if events.empty:
        raise DataError("No interactions are left to write. Loosen the filters.")
    inter_path, item_path = dataset_files(output)
    items = events["item_id"].unique()
    # The .inter file is the first to go and the last to arrive, so no reader pairs it with another run's .item file.
    with replacing(inter_path) as inter_draft:
        write_atomic(inter_draft, events, {name: kind for name, kind in INTER_TYPES.items() if name in events})
        if texts is None:
            inter_path.unlink(missing_ok=True)
            if item_path.exists():
                moved = item_path.replace(item_path.with_suffix(".item.old"))
                logger.warning(f"The item file already there belongs to other data, and is now {moved}.")
        else:
            texts = texts.reindex(items).fillna("").map(lambda text: " ".join(text.split()))
            types = {"item_id": "token"} | dict.fromkeys(texts.columns, "token_seq")
            with replacing(item_path) as item_draft:
                write_atomic(item_draft, texts.assign(item_id=items), types)
                inter_path.unlink(missing_ok=True)
            if without := int((texts == "").all(axis="columns").sum()):
                logger.warning(f"{without:,} items have no text. They are kept, with empty cells in {item_path}.")
    logger.info(
        f"Wrote {output}: {events['user_id'].nunique():,} users, {len(items):,} items, {len(events):,} interactions."
    )
