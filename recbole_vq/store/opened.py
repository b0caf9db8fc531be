"""A snapshot that is held in memory, and follows and extends its journal."""

import errno
import logging
import os
import secrets
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from recbole_vq.corpus.corpus import occurring
from recbole_vq.corpus.erasure import newer_erasures
from recbole_vq.errors import ModelFolderError
from recbole_vq.store.backend import Backend
from recbole_vq.store.change import Change
from recbole_vq.store.content import ModelFolder
from recbole_vq.store.journal import Place, append_change, read_changes, replaced_meanwhile
from recbole_vq.store.locks import Rank, thread_lock
from recbole_vq.store.manifest import FORMAT_VERSION, MANIFEST, Manifest, damaged
from recbole_vq.store.reading import PartReader, read_manifest
from recbole_vq.store.sqlite import SqliteJournal
from recbole_vq.store.state import State
from recbole_vq.store.versions import same_version, scrubbed
from recbole_vq.store.writing import Snapshot, other_twins, sweep, write_snapshot

logger = logging.getLogger(__name__)

FOLD_ABOVE = 100_000
"""The work of replaying a journal, in events, above which it is folded. A tenth of the log is allowed besides."""
_REMEMBERED_WRITERS = 256

Writers = Mapping[str, int]
"""How many writes of each writer a state holds, the latest writer last."""


class Stamp(NamedTuple):
    """Differs once a folder, or its manifest, is another. A copy can set `modified` back, but not `changed`."""

    folder: int
    manifest: int
    modified: int
    changed: int


class OnDisk(NamedTuple):
    """One consistent state of a folder, as its files hold it."""

    stamp: Stamp | None
    manifest: Manifest
    snapshot: ModelFolder
    changes: list[Change]
    place: Place


class Opened:
    """One snapshot with its journal. Hold `lock` to read `state`, unless yours is the one thread that calls here.

    `append` and `rewrite` are for whoever is `writing` to the backend, once it has caught up. `listeners` get the
    changes that have just been applied, under `lock`.
    """

    def __init__(self, backend: Backend, stored: OnDisk) -> None:
        self.backend = backend
        self.folder = backend.folder
        self.lock = thread_lock(Rank.STATE)
        self.manifest = stored.manifest
        self.state = State(stored.snapshot)
        self.stamp = stored.stamp
        self.writers = writers_of(stored.manifest, [])
        self.listeners: list[Callable[[Sequence[Change]], None]] = []
        self._writer = (0, "")
        self._work = 0
        self._swept = False
        self._is_current = True
        self._apply(stored.changes, stored.place)

    def __getstate__(self) -> dict[str, Any]:
        with self.lock:
            return vars(self) | {"lock": None, "state": self.state.content(), "_writer": (0, ""), "listeners": []}

    def __setstate__(self, values: dict[str, Any]) -> None:
        vars(self).update(values, lock=thread_lock(Rank.STATE), state=State(values["state"]))

    def is_current(self) -> bool:
        """False once the folder has another snapshot or journal, or none."""
        return self._is_current and self.stamp is not None and self.stamp == stamp_of(self.folder)

    def holds(self, writers: Writers) -> bool:
        return has_writes(self.writers, writers)

    def catch_up(self) -> bool:
        """Apply the changes that others have made, and say whether there were any."""
        if not self.manifest.journal:
            return False
        try:
            changes, place = read_changes(self.backend.journal(self.manifest.journal), self._place)
        except Exception as error:
            self._doubt_journal(error)
            raise
        if changes:
            self._require_current()
            self._apply(changes, place)
        return bool(changes)

    def append(self, change: Change, superseded: np.ndarray | None = None) -> None:
        """On the disk first, and then in memory.

        A journal takes neither a change to an earlier format nor one by which events are `superseded`. Those make a
        new snapshot, which must be opened again.
        """
        writer = self._own_name()
        change = replace(change, time=time.time(), writer=writer, write=self.writers.get(writer, 0) + 1)
        going = np.zeros(0, dtype=np.int64) if superseded is None else superseded
        if len(going) or self.manifest.format_version < FORMAT_VERSION:
            changed = State(self.state.content())
            changed.apply([change])
            content = changed.content()
            corpus = content.corpus.take(~occurring(going, len(content.events)))
            self.rewrite(same_version(self.manifest, ModelFolder(corpus, content.version)))
            return
        assert self.manifest.journal
        self._require_current()
        try:
            place = append_change(self.backend.journal(self.manifest.journal), self._place, change)
        except Exception as error:
            self._doubt_journal(error)
            raise
        self._apply([change], place)
        try:
            self._tidy()
        except OSError as error:
            logger.warning(f"The change is stored, but the journal could not be folded into the snapshot: {error}")

    def rewrite(self, snapshot: Snapshot, absorbed: Writers | None = None) -> Manifest:
        """Make `snapshot` the folder's, after which this object is not current.

        An erasure that is new in its corpus reaches every version. `absorbed` are the writers of a state that was
        merged into it.
        """
        erasures = newer_erasures(snapshot.corpus.erasures, self.state.erasures)
        snapshot = scrubbed(snapshot, erasures, PartReader(self.folder))
        writers = dict(self.writers)
        for writer, count in (absorbed or {}).items():
            _count_write(writers, writer, max(count, writers.get(writer, 0)))
        _count_write(writers, self._own_name(), writers.get(self._own_name(), 0) + 1)
        # Only the files in service have been read, and so checked.
        in_service = self.manifest.model_copy(
            update={"replaced": [], "versions": [self.manifest.version(self.manifest.serving)]}
        )
        return write_snapshot(
            self.folder,
            snapshot,
            writers=writers,
            whole=in_service.files(),
            commit=self._commit,
            before_swap=self._require_current,
        )

    def _commit(self, manifest: Manifest) -> None:
        self._require_current()
        self.backend.commit(manifest, self.manifest.journal, self._place)

    def _own_name(self) -> str:
        """A forked process is another writer."""
        if self._writer[0] != os.getpid():
            self._writer = (os.getpid(), secrets.token_hex(6))
        return self._writer[1]

    def _tidy(self) -> None:
        if self._work > FOLD_ABOVE + len(self.state.log) // 10:
            # After a failure, the next try comes no sooner than it would after a success.
            self._work = 0
            manifest = self.rewrite(same_version(self.manifest, self.state.content()))
            stamp = stamp_of(self.folder)
            if read_manifest(self.folder).journal == manifest.journal:
                with self.lock:
                    self.manifest = manifest
                    self.writers = dict(manifest.writers)
                    self.stamp = stamp
                    self._place = Place()
        elif not self._swept and not other_twins(self.folder, self.manifest):
            sweep(self.folder, self.manifest)
        self._swept = True

    def _apply(self, changes: Sequence[Change], place: Place) -> None:
        with self.lock:
            # If this is interrupted, the state stays out of date, and so it is read again.
            self._is_current = False
            self.state.apply(changes)
            for listener in self.listeners:
                listener(changes)
            _count_changes(self.writers, self.manifest, changes)
            self._place = place
            self._is_current = True
        self._work += sum(_work(change, len(self.state.items)) for change in changes)

    def _doubt_journal(self, error: Exception) -> None:
        """A journal that is damaged, or is another, has to be read again from its start."""
        if not isinstance(error, OSError) or error.errno == errno.ESTALE:
            self._is_current = False

    def _require_current(self) -> None:
        if not self.is_current():
            raise replaced_meanwhile(self.folder)


def read_stored(folder: Path, name: str = MANIFEST, mirror: Path | None = None, *, journal: bool = True) -> OnDisk:
    """The state under the manifest of this `name`. It takes no lock, so a read-only folder opens too."""
    while True:
        stamp = stamp_of(folder)
        manifest = read_manifest(folder, name)
        try:
            snapshot = PartReader(folder, mirror).in_service(manifest)
            changes, place = journal_of(folder, manifest) if journal else ([], Place())
        except FileNotFoundError as error:
            if stamp_of(folder) == stamp:
                raise damaged(Path(error.filename), "is missing") from error
            # A writer replaced the file after the manifest was read.
        else:
            return OnDisk(stamp, manifest, snapshot, changes, place)


def journal_of(folder: Path, manifest: Manifest) -> tuple[list[Change], Place]:
    if not manifest.journal:
        return [], Place()
    return read_changes(SqliteJournal.named(folder, manifest.journal), Place())


def has_writes(state: Writers, other: Writers) -> bool:
    """Whether a state has all the writes of another. Each write was made on top of those before it."""
    return all(state.get(writer, 0) >= other[writer] for writer in [*other][-1:])


def stored_writers(folder: Path, manifest: Manifest) -> Writers:
    return writers_of(manifest, journal_of(folder, manifest)[0])


def overwritten_twins(folder: Path, manifest: Manifest, writers: Writers) -> Iterator[str]:
    """The manifests of folders that this one was copied over, as far as they hold writes that `writers` lacks."""
    for name in other_twins(folder, manifest):
        with suppress(ModelFolderError, FileNotFoundError):
            twin = read_manifest(folder, name)
            if not has_writes(writers, stored_writers(folder, twin)):
                PartReader(folder).check_files(twin)
                yield name


def writers_of(manifest: Manifest, changes: Sequence[Change]) -> dict[str, int]:
    writers = dict(manifest.writers) or {_first_writer(manifest): 1}
    _count_changes(writers, manifest, changes)
    return writers


def stamp_of(folder: Path) -> Stamp | None:
    try:
        manifest = os.stat(folder / MANIFEST)
        return Stamp(os.stat(folder).st_ino, manifest.st_ino, manifest.st_mtime_ns, manifest.st_ctime_ns)
    except (FileNotFoundError, NotADirectoryError):
        return None


def _first_writer(manifest: Manifest) -> str:
    """Stands for whoever made a snapshot that names no writer, as a new folder and those of earlier formats do."""
    return manifest.journal or manifest.version(manifest.serving).parts.get("items.safetensors", "")[:16]


def _count_changes(writers: dict[str, int], manifest: Manifest, changes: Sequence[Change]) -> None:
    for change in changes:
        writer = change.writer or _first_writer(manifest)
        _count_write(writers, writer, change.write or writers[writer] + 1)


def _count_write(writers: dict[str, int], writer: str, count: int) -> None:
    writers.pop(writer, None)
    writers[writer] = count
    if len(writers) > _REMEMBERED_WRITERS:
        del writers[next(iter(writers))]


def _work(change: Change, items: int) -> int:
    """Roughly what replaying it costs, with one event as the unit. A change to the items copies their arrays."""
    rows = len(change.events.get("items", ())) + len(change.texts) + len(change.retired) + len(change.restored)
    copied = items // 200 if change.alters_items else items // 10_000 * bool(change.retired or change.restored)
    return 8 + rows + copied + sum(array.nbytes for array in change.patch.values()) // 200
