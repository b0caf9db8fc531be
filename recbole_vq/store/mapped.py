"""The parts of a large log: its arrays as they lie in memory, which a reader takes instead of linking the events."""

import hashlib
import io
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from recbole_vq.corpus.corpus import LARGE_LOG_ABOVE
from recbole_vq.corpus.events import Events
from recbole_vq.corpus.links import AFTER, BEFORE, FIELDS, NONE, OLDER
from recbole_vq.files import locked, replacing
from recbole_vq.store.log import COLUMN_TYPES, HEADS, EventLog, LinkedEvents

MAPPED_ABOVE = LARGE_LOG_ABOVE
"""A log of more events is stored in this form."""
HEADS_PART = "log"
_LONGEST_HEADER = 4096


def event_parts(events: Events, users: int, items: int) -> dict[str, Any]:
    if len(events) <= MAPPED_ABOVE:
        return {"events.safetensors": events.columns()}
    log = EventLog(events, users, items)
    arrays = log.arrays()
    small = {name: arrays.pop(name) for name in HEADS}
    small |= {"size": np.array([len(log)]), "given": np.array([name in events.columns() for name in COLUMN_TYPES])}
    return {f"{HEADS_PART}.safetensors": small} | {f"log_{name}.npy": rows[: len(log)] for name, rows in arrays.items()}


def npy_pieces(array: np.ndarray) -> list[Any]:
    """The bytes of a `.npy` file with spare rows of zeros, for the events that come before the next snapshot."""
    spare = np.zeros((len(array) // 8, *array.shape[1:]), dtype=array.dtype)
    header, facts = io.BytesIO(), np.lib.format.header_data_from_array_1_0(array)
    np.lib.format.write_array_header_1_0(header, facts | {"shape": (len(array) + len(spare), *array.shape[1:])})
    return [header.getvalue(), array.data, spare.data]


def read_array(path: Path, digest: str, mirror: Path | None) -> np.ndarray | None:
    """The array in a `.npy` file, or None if the file does not fit its SHA-256 `digest`.

    The file itself is never mapped: copying a backup over it would take the pages from under the reader. Processes
    that name one private folder as their `mirror` map a copy there, and share its pages.
    """
    data = np.fromfile(path, dtype=np.uint8) if mirror is None else _mapped_copy(path, mirror)
    if hashlib.sha256(data.data).hexdigest() != digest:
        if mirror:
            (mirror / path.name).unlink(missing_ok=True)
        return None
    header = io.BytesIO(data[:_LONGEST_HEADER].tobytes())
    np.lib.format.read_magic(header)
    shape, _, dtype = np.lib.format.read_array_header_1_0(header)
    return data[header.tell() :].view(dtype).reshape(shape)


def _mapped_copy(path: Path, mirror: Path) -> np.ndarray:
    """What a process writes to the array stays its own. Where there is no room for the copy, all of it is its own."""
    copy, size = mirror / path.name, path.stat().st_size
    with locked(mirror):
        if not copy.exists() and 0 < 2 * size < shutil.disk_usage(mirror).free:
            with replacing(copy) as draft:
                shutil.copyfile(path, draft)
        if copy.exists() and copy.stat().st_size:
            return np.asarray(np.memmap(copy, dtype=np.uint8, mode="c"))
    return np.fromfile(path, dtype=np.uint8)


def stored_events(small: Mapping[str, np.ndarray], parts: Mapping[str, Any], kind_names: tuple[str, ...]) -> Events:
    """Raises `ValueError` for arrays that would lead a kernel out of bounds."""
    [size] = small["size"].tolist()
    given = tuple(name for name, is_given in zip(COLUMN_TYPES, small["given"], strict=True) if is_given)
    nodes, heads = parts["log_nodes.npy"], {name: small[name] for name in HEADS}
    columns = {name: parts[f"log_{name}.npy"] for name in {*given, "times", "weights"}}
    if not 0 < size <= len(nodes) or nodes.shape[1:] != (FIELDS,):
        raise ValueError("The log has another size.")
    if any(column.shape != nodes.shape[:1] or column.dtype != COLUMN_TYPES[name] for name, column in columns.items()):
        raise ValueError("The log's columns differ.")
    for links in (nodes[:size, BEFORE], nodes[:size, AFTER], nodes[:size, OLDER], *(heads[name] for name in HEADS[:2])):
        if links.dtype != np.int32 or not NONE <= links.min() <= links.max() < size:
            raise ValueError("A link leads to no event.")
    return LinkedEvents.of({"nodes": nodes, **columns, **heads}, size, given, kind_names)
