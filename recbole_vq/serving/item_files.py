"""New items from files: a table, and perhaps a matrix of vectors with a row for each of its rows."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from recbole_vq.errors import DataError
from recbole_vq.tables.formats import open_table
from recbole_vq.tables.items import ID_COLUMNS, TEXT_COLUMNS, id_column, join_text, read_item_texts


def read_new_items(
    path: Path, vectors: Path | None, item: str | None, text: Sequence[str] | None, encoding: str
) -> tuple[dict[str, str] | pd.Series, np.ndarray | None]:
    """Each id's text, and the vectors. With vectors, text is optional and no row is merged or skipped."""
    if vectors is None:
        return read_item_texts(path, item=item, text=text, encoding=encoding), None
    try:
        matrix = np.lib.format.open_memmap(vectors, mode="r")
    except ValueError as error:
        raise DataError(f"{vectors}: cannot read vectors ({error}). Save a matrix with numpy.save.") from error
    table = open_table(path, expected=[*([item] if item else ID_COLUMNS), *(text or TEXT_COLUMNS)], encoding=encoding)
    ids = table.find(item, "--item") if item else id_column(table, "--item")
    columns = [table.find(name, "--text") for name in text] if text else table.present(TEXT_COLUMNS)
    rows = table.read([ids, *columns])
    return pd.Series([*map(join_text, rows[columns].to_numpy())], index=rows[ids].tolist(), dtype=object), matrix
