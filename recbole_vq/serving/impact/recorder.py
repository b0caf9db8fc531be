"""A worker's shown lists on their way: to a buffer, from there to the folder, and from there to a store."""

import logging
import os
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from recbole_vq.serving.impact.records import ShownList, Viewer
from recbole_vq.store.replica import shared_records
from recbole_vq.store.shown import DamagedRecords, Record, ShownFile, UserReader

if TYPE_CHECKING:
    from recbole_vq.store.postgres.shown import SharedRecords

logger = logging.getLogger(__name__)

MOST_WAITING_BYTES = 2**24
_BYTES_BESIDE_ITEMS = 600
_SECONDS_BETWEEN_EXPIRIES = 3600

Showing = tuple[Viewer, str, float, str, ShownList]
"""The arguments of `Viewer.record`. Making a record of them is left to the thread that writes."""


class Recorder:
    """`add` waits for nothing. `flush` and `latest` are for one thread, and `tidy`, which may be slow, for another."""

    def __init__(self, file: ShownFile) -> None:
        self._file = file
        self._reader = UserReader(file)
        self._folder = file.path.parent
        self._lock = threading.Lock()
        self._waiting: list[Showing] = []
        self._waiting_bytes = 0
        self._shared: SharedRecords | None = None
        self._next_expiry = 0.0
        self._held: BinaryIO | None = None
        self._held_folder = 0

    def add(self, showing: Showing) -> bool:
        """False if the buffer is full, as it gets when the folder cannot be written."""
        with self._lock:
            if self._waiting_bytes >= MOST_WAITING_BYTES:
                return False
            self._waiting.append(showing)
            self._waiting_bytes += _size(showing)
        return True

    def flush(self) -> None:
        """If the write fails, the records wait for the next."""
        self._reader.close()
        taken = self._waiting.copy()
        self._file.add([Viewer.record(*showing) for showing in taken])
        size = sum(map(_size, taken))
        with self._lock:
            del self._waiting[: len(taken)]
            self._waiting_bytes -= size

    def latest(self, users: Sequence[int], placement: str, since: float, most: int) -> list[Record]:
        """As `UserReader.latest`, with those that are waiting."""
        records = {*self._reader.latest(users, placement, since, most)}
        theirs = (Viewer.record(*showing) for showing in self._waiting.copy() if showing[0].number in users)
        records.update(record for record in theirs if record.placement == placement and record.time >= since)
        return sorted(records, key=lambda record: record.time, reverse=True)[:most]

    def tidy(self) -> None:
        """Follow a folder that was replaced, exchange records with any store, and delete those that have expired."""
        self._carry_over()
        is_due = time.monotonic() >= self._next_expiry
        if is_due:
            self._file.expire()
        self._shared = self._shared or shared_records(self._folder)
        if self._shared:
            self._shared.exchange(self._file)
            if is_due:
                self._shared.expire()
        if is_due:
            self._next_expiry = time.monotonic() + _SECONDS_BETWEEN_EXPIRIES

    def close(self) -> None:
        if self._held:
            self._held.close()
            self._held = None

    def _carry_over(self) -> None:
        """The file is held open, so that it can still be read once another folder has taken this one's place."""
        if sys.platform == "win32":
            return  # There, an open file would keep the folder from being renamed.
        folder = self._folder.stat().st_ino
        path = self._file.path
        if self._held and path.exists() and os.path.samestat(path.stat(), os.fstat(self._held.fileno())):
            return
        if self._held and folder != self._held_folder:
            self._absorb(self._held)
        self.close()
        if path.exists():
            self._held = path.open("rb")
            self._held_folder = folder

    def _absorb(self, held: BinaryIO) -> None:
        with tempfile.TemporaryDirectory(prefix="recbole-vq-shown-") as scratch:
            old = ShownFile(Path(scratch))
            held.seek(0)
            with old.path.open("wb") as copy:
                shutil.copyfileobj(held, copy)
            try:
                self._file.absorb(old)
            except DamagedRecords:
                logger.warning(f"Not all the shown lists of the folder before {self._folder} could be read.")


def _size(showing: Showing) -> int:
    """The items' ids are the model's own strings, so each takes a pointer."""
    return _BYTES_BESIDE_ITEMS + 8 * len(showing[-1].items)
