"""A model's ids, codes or vectors, and a faiss index, as files that need nothing of this package."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from recbole_vq.codes.bits import pack
from recbole_vq.errors import SettingsError
from recbole_vq.search.bit_index import BitIndex
from recbole_vq.serving.catalogue import Catalogue
from recbole_vq.serving.scorer import Scorer

_ROWS_PER_BLOCK = 1024


def export(catalogue: Catalogue, scorer: Scorer, folder: Path, *, vectors: bool) -> None:
    """Write the items on offer and all users to a new folder, which appears only when it is whole."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise SettingsError(f"{folder} already exists and is not an empty folder. Export to a new one.")
    if not catalogue.offered.any():
        raise SettingsError("Every item is retired, so there is nothing to export. Restore some, or add items.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        draft = Path(scratch, "export")
        draft.mkdir()
        _write(catalogue, scorer, draft, vectors)
        if folder.exists():
            folder.rmdir()
        draft.rename(folder)


def _write(catalogue: Catalogue, scorer: Scorer, folder: Path, vectors: bool) -> None:
    def user_vectors(users: np.ndarray) -> np.ndarray:
        return scorer.user_vectors([catalogue.history(user) for user in users], users)

    items, users = np.flatnonzero(catalogue.offered), np.arange(len(catalogue.users.ids))
    for kind, ids in (("item", catalogue.items.ids[items]), ("user", catalogue.users.ids)):
        (folder / f"{kind}_ids.json").write_text(json.dumps(ids.tolist()), encoding="utf-8")
    binary = isinstance(scorer.index, BitIndex)
    if vectors:
        _save(folder / "item_vectors.npy", scorer.item_vectors, items)
    else:
        _save(folder / "item_codes.npy", scorer.index.codes, items)
    if binary and not vectors:
        _save(folder / "user_codes.npy", lambda block: pack(user_vectors(block)), users, scorer.batch_size)
    else:
        _save(folder / "user_vectors.npy", user_vectors, users, scorer.batch_size)

    # No faiss index of item codes divides by the item's norm, so theirs holds vectors.
    packed = binary and not vectors
    rows_of = scorer.index.codes if packed else scorer.item_vectors
    width = rows_of(items[:1]).shape[1]
    index: Any = faiss.IndexBinaryFlat(8 * width) if packed else faiss.IndexFlatIP(width)
    for start in range(0, len(items), _ROWS_PER_BLOCK):
        index.add(rows_of(items[start : start + _ROWS_PER_BLOCK]))
    # Through Python's file, so that a full disk is an OSError.
    with (folder / "items.faiss").open("wb") as file:
        writer = faiss.PyCallbackIOWriter(file.write)  # type: ignore[attr-defined]
        (faiss.write_index_binary if packed else faiss.write_index)(index, writer)


def _save(
    path: Path, rows_of: Callable[[np.ndarray], np.ndarray], numbers: np.ndarray, block: int = _ROWS_PER_BLOCK
) -> None:
    """Write a `.npy` matrix a block at a time."""
    header = np.lib.format.header_data_from_array_1_0(np.ascontiguousarray(rows_of(numbers[:1])))
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header | {"shape": (len(numbers), header["shape"][1])})
        for start in range(0, len(numbers), block):
            file.write(rows_of(numbers[start : start + block]).tobytes())
