"""New items from files: a table, and perhaps a matrix of vectors with a row for each of its rows."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from recbole_vq.corpus.attributes import values_in
from recbole_vq.corpus.readers.items import join_text
from recbole_vq.corpus.readers.logs import Log, read_log
from recbole_vq.errors import DataError
from recbole_vq.serving.changes.later_tables import open_items
from recbole_vq.store.state import State


class ItemFile(NamedTuple):
    """As `add_items` takes them."""

    texts: dict[str, str] | pd.Series
    vectors: np.ndarray | None
    attributes: dict[str, dict[str, Any]]


def read_new_items(state: State, path: Path, vectors: Path | None, given: Mapping[str, Any]) -> ItemFile:
    """`given` holds options of `prepare`. With vectors, text is optional and no row is merged or skipped."""
    table, options = open_items(state, path, given, text_needed=vectors is None, flag="--item")
    if vectors is None:
        log = read_log(None, options, table)
        return ItemFile(dict.fromkeys(log.items.index, "") | log.texts(), None, _attributes(log))
    try:
        matrix = np.lib.format.open_memmap(vectors.expanduser(), mode="r")
    except ValueError as error:
        raise DataError(f"{vectors}: cannot read vectors ({error}). Save a matrix with numpy.save.") from error
    ids, columns, others = options["items_id"], table.present(options["text"]), table.present(options["attributes"])
    rows = table.read([ids, *columns, *others])
    texts = pd.Series([*map(join_text, rows[columns].to_numpy())], index=rows[ids].tolist(), dtype=object)
    return ItemFile(texts, matrix, _attributes(read_log(None, options | {"text": []}, rows)) if others else {})


def _attributes(log: Log) -> dict[str, dict[str, Any]]:
    table = log.attributes()
    table = table.assign(**{name: table[name].map(values_in) for name, kind in log.types.items() if kind == "list"})
    return table.astype(object).where(table.notna(), None).to_dict("index") if len(table.columns) else {}
