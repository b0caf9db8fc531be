"""A model folder that is held in memory, and follows and extends its journal."""

import errno
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from recbole_vq.store.change import Change
from recbole_vq.store.content import ModelFolder
from recbole_vq.store.journal import append_change, journal_path, read_changes
from recbole_vq.store.locks import Rank, thread_lock
from recbole_vq.store.manifest import MANIFEST, Manifest, damaged, read_manifest
from recbole_vq.store.snapshot import read_snapshot, sweep, write_snapshot
from recbole_vq.store.state import State

logger = logging.getLogger(__name__)

FOLD_ABOVE = 100_000
"""The work of replaying a journal, in events, above which it is folded. A tenth of the log is allowed besides."""


class Opened:
    """One snapshot with its journal. Hold `lock` to read `state`, unless yours is the one thread that calls here.

    `append` and `rewrite` are for the folder's only writer, once it has caught up.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self.lock = folder, thread_lock(Rank.STATE)
        self._stamp, self.manifest, snapshot, changes = read_stored(folder)
        self.state = State(snapshot)
        self._changes = self._work = 0
        self._swept = False
        self._apply(changes)

    def __getstate__(self) -> dict[str, Any]:
        with self.lock:
            return vars(self) | {"lock": None, "state": self.state.content()}

    def __setstate__(self, values: dict[str, Any]) -> None:
        vars(self).update(values, lock=thread_lock(Rank.STATE), state=State(values["state"]))

    def is_current(self) -> bool:
        """False once the folder has another snapshot, or none."""
        return self._stamp is not None and self._stamp == _stamp(self.folder)

    def is_heir_of(self, other: "Opened") -> bool:
        """Whether this was written in the place of `other`, by a writer who saw it, and was not moved or copied in."""
        in_place = other.manifest.lineage in (None, self.manifest.lineage)
        return in_place and self._stamp is not None and other._stamp is not None and self._stamp[0] == other._stamp[0]

    def catch_up(self) -> bool:
        """Apply the changes that others have made, and say whether there were any."""
        if not self.manifest.journal:
            return False
        changes = read_changes(journal_path(self.folder, self.manifest.journal), self._changes)
        if changes:
            self._require_current()
            self._apply(changes)
        return bool(changes)

    def append(self, change: Change) -> None:
        """On the disk first, and then in memory. A folder of format 1 is migrated with it, and must be opened again."""
        if not self.manifest.journal:
            migrated = State(self.state.content())
            migrated.apply([change])
            self.rewrite(migrated.content())
            return
        self._require_current()
        append_change(journal_path(self.folder, self.manifest.journal), self._changes, change)
        self._apply([change])
        try:
            self._tidy()
        except OSError as error:
            logger.warning(f"The change is stored, but the journal could not be folded into the snapshot: {error}")

    def rewrite(self, content: ModelFolder) -> Manifest:
        """Make `content` the folder's snapshot, after which this object is not current."""
        return write_snapshot(self.folder, content, whole=self.manifest.parts, before_swap=self._require_current)

    def _tidy(self) -> None:
        if self._work > FOLD_ABOVE + len(self.state.log) // 10:
            # After a failure, the next try comes no sooner than it would after a success.
            self._work = 0
            manifest = self.rewrite(self.state.content())
            stamp = _stamp(self.folder)
            if read_manifest(self.folder).journal == manifest.journal:
                with self.lock:
                    self.manifest, self._stamp, self._changes = manifest, stamp, 0
        elif not self._swept:
            sweep(self.folder)
        self._swept = True

    def _apply(self, changes: Sequence[Change]) -> None:
        with self.lock:
            # If this is interrupted, the state is no longer current, and so it is read again.
            stamp, self._stamp = self._stamp, self._stamp and self._stamp[:1]
            self.state.apply(changes)
            self._changes += len(changes)
            self._stamp = stamp
        self._work += sum(_work(change, len(self.state.items)) for change in changes)

    def _require_current(self) -> None:
        if not self.is_current():
            raise OSError(errno.ESTALE, "The folder was replaced meanwhile", str(self.folder))


def read_stored(folder: Path) -> tuple[tuple[int, ...] | None, Manifest, ModelFolder, list[Change]]:
    """One consistent state. Takes no lock, so a read-only folder opens too."""
    while True:
        stamp, manifest = _stamp(folder), read_manifest(folder)
        try:
            snapshot = read_snapshot(folder, manifest)
            changes = read_changes(journal_path(folder, manifest.journal), 0) if manifest.journal else []
        except FileNotFoundError as error:
            if _stamp(folder) == stamp:
                raise damaged(Path(error.filename), "is missing") from error
            # A writer replaced the file after the manifest was read.
        else:
            return stamp, manifest, snapshot, changes


def _stamp(folder: Path) -> tuple[int, ...] | None:
    """Differs once the folder, which comes first, or its manifest is another."""
    try:
        manifest = os.stat(folder / MANIFEST)
        return os.stat(folder).st_ino, manifest.st_ino, manifest.st_mtime_ns, manifest.st_size
    except (FileNotFoundError, NotADirectoryError):
        return None


def _work(change: Change, items: int) -> int:
    """Roughly what replaying it costs, with one event as the unit. A change to the items copies their arrays."""
    rows = len(change.events.get("items", ())) + len(change.texts) + len(change.retired) + len(change.restored)
    copied = items // 200 if change.alters_items else items // 10_000 * bool(change.retired or change.restored)
    return 8 + rows + copied + sum(array.nbytes for array in change.patch.values()) // 200
