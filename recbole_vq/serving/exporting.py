"""A model's ids, codes or vectors, and a faiss index, as files that need nothing of this package."""

import json
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from recbole_vq.codes.faiss_process import with_faiss
from recbole_vq.errors import SettingsError
from recbole_vq.families.learned import Histories, LearnedScorer
from recbole_vq.families.query import Query
from recbole_vq.families.registry import build_scorer
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.store.log import EventLog

_ROWS_PER_BLOCK = 1024

RowsOf = Callable[[np.ndarray], Any]
"""A matrix with a row for each of some items or users."""


def export(inputs: ScorerInputs, folder: Path, *, offered: np.ndarray, user_ids: Sequence[str], vectors: bool) -> None:
    """Write the items on offer and the users to a new folder, which appears only when it is whole.

    Items without a code are left out, and so are users whose history has no other.
    """
    folder = folder.expanduser()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise SettingsError(f"{folder} already exists and is not an empty folder. Export to a new one.")
    scorer = build_scorer(inputs)
    if not isinstance(scorer, LearnedScorer):
        raise SettingsError(f"{inputs.model} has no codes or vectors to export. Write its lists with recommend.")
    items, users = np.flatnonzero(offered & scorer.encoded), _readable_users(inputs.log, scorer.encoded)
    if not len(items):
        raise SettingsError("Every item is retired, so there is nothing to export. Restore some, or add items.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        draft = Path(scratch, "export")
        draft.mkdir()
        for kind, ids, numbers in (("item", inputs.items.ids, items), ("user", user_ids, users)):
            chosen = [ids[number] for number in numbers.tolist()]
            (draft / f"{kind}_ids.json").write_text(json.dumps(chosen), encoding="utf-8")
        _write(scorer, inputs.log, items, users, draft, vectors)
        if folder.exists():
            folder.rmdir()
        draft.rename(folder)


def _readable_users(log: EventLog, encoded: np.ndarray) -> np.ndarray:
    events = log.events().liked()
    return np.unique(events.users[encoded[events.items]])


def _write(
    scorer: LearnedScorer, log: EventLog, items: np.ndarray, users: np.ndarray, folder: Path, vectors: bool
) -> None:
    """`folder` lies in a scratch folder."""

    def of_users(rows_of: Callable[[Histories, np.ndarray], Any]) -> RowsOf:
        return lambda block: rows_of([scorer.readable(Query(log.history(user))) for user in block], block)

    # Any history shows what a user's row looks like, even where there is no user.
    some_history = [items[:1]], np.array([-1])
    packed = not vectors and scorer.user_codes(*some_history) is not None
    user_rows = scorer.user_codes if packed else scorer.user_vectors
    name = "user_codes.npy" if packed else "user_vectors.npy"
    _save(folder / name, of_users(user_rows), users, user_rows(*some_history), scorer.batch_size)

    coded = not vectors and scorer.item_codes(items[:1]) is not None
    item_rows = scorer.item_codes if coded else scorer.item_vectors
    name = "item_codes.npy" if coded else "item_vectors.npy"
    _save(folder / name, item_rows, items, item_rows(items[:1]), _ROWS_PER_BLOCK)

    indexed = folder / name
    if coded and not packed:
        # No faiss index of item codes divides by the item's norm, so theirs holds vectors.
        indexed = folder.parent / "vectors.npy"
        _save(indexed, scorer.item_vectors, items, scorer.item_vectors(items[:1]), _ROWS_PER_BLOCK)
    with_faiss(_save_index, folder / "items.faiss", indexed, packed)


def _save_index(path: Path, source: Path, packed: bool) -> None:
    import faiss

    rows = np.load(source, mmap_mode="r")
    index: Any = faiss.IndexBinaryFlat(8 * rows.shape[1]) if packed else faiss.IndexFlatIP(rows.shape[1])
    index.add(rows)
    # Through Python's file, so that a full disk is an OSError.
    with path.open("wb") as file:
        writer = faiss.PyCallbackIOWriter(file.write)  # type: ignore[attr-defined]
        (faiss.write_index_binary if packed else faiss.write_index)(index, writer)


def _save(path: Path, rows_of: RowsOf, numbers: np.ndarray, example: Any, block: int) -> None:
    """Write a `.npy` matrix of rows like the `example` [1, width], a block at a time."""
    header = np.lib.format.header_data_from_array_1_0(np.ascontiguousarray(example))
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header | {"shape": (len(numbers), example.shape[1])})
        for start in range(0, len(numbers), block):
            file.write(rows_of(numbers[start : start + block]).tobytes())
