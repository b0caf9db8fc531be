"""A folder's path, followed through other processes' changes, new versions, and copies that are put in its place."""

import errno
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from recbole_vq.corpus.erasure import Erasures
from recbole_vq.errors import ModelFolderError, RecboleVQError, StoreError
from recbole_vq.serving.changes.draft import Draft
from recbole_vq.serving.changes.placing import merged_content
from recbole_vq.store.change import Change
from recbole_vq.store.folder import set_aside
from recbole_vq.store.journal import replaced_meanwhile
from recbole_vq.store.locks import Rank, thread_lock
from recbole_vq.store.manifest import damaged
from recbole_vq.store.opened import Opened, journal_of, overwritten_twins, read_stored
from recbole_vq.store.reading import NewerFormat, PartReader, holds_model, read_manifest
from recbole_vq.store.replica import Replica, backend_of
from recbole_vq.store.shown import ShownFile
from recbole_vq.store.sqlite import SqliteJournal
from recbole_vq.store.versions import same_version
from recbole_vq.store.writing import other_twins, our_files

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

SECONDS_TO_WAIT_FOR_A_FOLDER = 5.0
"""Between the two renames that put a folder in another's place, there is none."""
SECONDS_OF_QUIET = 0.5
"""A folder in which no file has changed for this long is no longer being copied into."""


class LiveFolder:
    """A folder that is copied or moved into this one's place lacks its latest changes, so they are merged in.

    `opened` is swapped whole, so a call that took it goes on with one snapshot. `mirror` is as for `read_array`.
    A folder that follows a store is brought up to date from it first.
    """

    def __init__(self, folder: str | Path, mirror: Path | None = None) -> None:
        given = Path(folder).expanduser()
        # Links stay unresolved, so that one which is pointed at another folder is followed.
        self.folder = given.absolute()
        self._mirror = mirror
        self._changing = thread_lock(Rank.CHANGE)
        self._complaint = ""
        self.shown = ShownFile(self.folder)
        self._erased_from_shown: Erasures | None = None
        self._backend = backend_of(self.folder)
        if holds_model(self.folder):
            self._backend.pull_if_possible()
        else:
            self._backend.pull()
        self._take_up(self._merged_with_earlier(self._open_or_mend(given), None))
        try:
            self._erase_from_shown()
        except (ModelFolderError, OSError) as error:
            logger.warning(f"{self.shown.path} may still hold the lists of erased users: {error}")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_changing": None, "_mirror": None}

    def __setstate__(self, values: dict[str, Any]) -> None:
        vars(self).update(values, _changing=thread_lock(Rank.CHANGE))

    def refresh(self) -> bool:
        """Whether anything was new. A folder that cannot be read gets one warning, and what was loaded stays."""
        with self._changing:
            self._backend.pull_if_possible()
            try:
                news = self._follow_and_catch_up()
                self._erase_from_shown()
            except (RecboleVQError, OSError) as error:
                is_passing = isinstance(error, OSError) and error.errno in (errno.ENOENT, errno.ESTALE)
                if str(error) != self._complaint and not (is_passing and not self.opened.is_current()):
                    logger.warning(f"Going on with the model as it was loaded: {error}")
                self._complaint = str(error)
                return False
            self._complaint = ""
            return news

    def check_files(self) -> None:
        """Loading reads only those of the version in service."""
        try:
            PartReader(self.folder).check_files(self.opened.manifest)
        except FileNotFoundError as error:
            if self.opened.is_current():
                raise damaged(Path(error.filename), "is missing") from error

    def change(self, drafted: Callable[[Draft], object]) -> Change:
        """Store what `drafted` makes of the latest state. It is called again if the folder is replaced under it."""

        def write(opened: Opened) -> Change:
            draft = Draft(opened.state)
            drafted(draft)
            if draft.change:
                opened.append(draft.change, draft.superseded)
            return draft.change

        return self.as_only_writer(write)

    def as_only_writer(self, write: Callable[[Opened], Result], *, follow: bool = True) -> Result:
        """Call `write` on the latest state while other writers wait, and then `follow` what it wrote."""
        with self._changing:
            deadline = time.monotonic() + SECONDS_TO_WAIT_FOR_A_FOLDER
            while True:
                is_writing = False
                try:
                    self._backend.pull()
                    self._follow()
                    opened = self.opened
                    with self._backend.writing():
                        if opened.is_current():
                            opened.catch_up()
                            is_writing = True
                            result = write(opened)
                            break
                except StoreError:
                    # The store may have committed the write.
                    raise
                except (ModelFolderError, OSError) as error:
                    number = getattr(error, "errno", None)
                    # A write that failed after it swapped the manifest must not be made twice.
                    is_own_fault = is_writing and number not in (None, errno.ESTALE, errno.ENOENT)
                    is_full = number in (errno.ENOSPC, errno.EDQUOT)
                    if is_own_fault or is_full or self.opened.is_current() or time.monotonic() > deadline:
                        raise
                    time.sleep(0.02)
            if follow and not opened.is_current():
                self.refresh()
            return result

    def _take_up(self, opened: Opened) -> None:
        self.opened = opened
        if self._mirror:
            current = opened.manifest.files()
            for path in self._mirror.glob("*.npy"):
                if path.name not in current:
                    with suppress(OSError):
                        path.unlink()

    def _erase_from_shown(self) -> None:
        """Erasures come from other processes and machines too, and a copy may bring older records back."""
        erasures = self.opened.state.erasures
        if erasures is not self._erased_from_shown:
            self.shown.erase(erasures)
            self._erased_from_shown = erasures

    def _follow_and_catch_up(self) -> bool:
        followed = self._follow()
        try:
            return self.opened.catch_up() or followed
        except (ModelFolderError, OSError):
            if self.opened.is_current():
                raise
            return self._follow()

    def _follow(self) -> bool:
        """Take up the folder's snapshot if it is another, and say whether it was."""
        old = self.opened
        if old.is_current():
            return False
        if not isinstance(self._backend, Replica):
            # Another process may have joined the folder to a store.
            self._backend = backend_of(self.folder)
        self._take_up(self._merged_with_earlier(self._open_or_mend(self.folder, old), old))
        return True

    def _open_or_mend(self, spelt: Path, in_memory: Opened | None = None) -> Opened:
        """`spelt` is the folder, as a message is to name it."""
        try:
            return Opened(self._backend, read_stored(spelt, mirror=self._mirror))
        except NewerFormat:
            raise
        except ModelFolderError:
            if not (self._backend.mend() or (in_memory and self._mend_journal(in_memory))):
                raise
        return self._open()

    def _open(self) -> Opened:
        return Opened(self._backend, read_stored(self.folder, mirror=self._mirror))

    def _merged_with_earlier(self, opened: Opened, in_memory: Opened | None) -> Opened:
        """`opened`, or its successor if it lacks writes that were made here before it came."""
        lacks_memory = in_memory is not None and not opened.holds(in_memory.writers)
        if not lacks_memory and not any(self._overwritten(opened)):
            return opened
        if not (in_memory and in_memory.stamp and opened.stamp and in_memory.stamp.folder != opened.stamp.folder):
            self._wait_for_quiet()
        try:
            with self._backend.writing():
                opened = self._open()
                earlier = [Opened(self._backend, read_stored(self.folder, name)) for name in self._overwritten(opened)]
                return self._absorb(opened, [in_memory, *earlier] if in_memory else earlier)
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EROFS):
                raise
            logger.warning(f"{self.folder} is read-only, so the changes to the folder before it are not carried over.")
            return opened

    def _overwritten(self, opened: Opened) -> Iterator[str]:
        return overwritten_twins(self.folder, opened.manifest, opened.writers)

    def _absorb(self, opened: Opened, others: list[Opened]) -> Opened:
        """For the holder of the lock."""
        others = [other for other in others if not opened.holds(other.writers)]
        if not others:
            return opened
        # Until its last file is whole, a copy may still be on its way.
        PartReader(self.folder).check_files(opened.manifest)
        content = opened.state.content()
        writers: dict[str, int] = {}
        for other in others:
            theirs = other.state.content()
            content = merged_content(content, theirs)
            writers |= {writer: max(count, writers.get(writer, 0)) for writer, count in other.writers.items()}
        opened.rewrite(same_version(opened.manifest, content), writers)
        logger.info(f"{self.folder} was replaced by a copy. Its later events, edits and erasures are merged in.")
        return self._open()

    def _mend_journal(self, old: Opened) -> bool:
        """A copy that overwrites the journal in the middle of a transaction ruins it. Its changes are in memory."""
        manifest = read_manifest(self.folder)
        if not manifest.journal or manifest.journal != old.manifest.journal:
            return False
        self._wait_for_quiet()
        with self._backend.writing():
            stored = read_stored(self.folder, journal=False)
            if stored.manifest.journal != manifest.journal:
                return True
            with suppress(ModelFolderError, FileNotFoundError):
                journal_of(self.folder, manifest)
                return True
            path = SqliteJournal.named(self.folder, manifest.journal).path
            aside = set_aside(self.folder, [path] if path.exists() else [])
            logger.warning(f"{path} is damaged, and is written anew from memory. It is kept in {aside}.")
            Opened(self._backend, stored).rewrite(same_version(manifest, old.state.content()), old.writers)
        return True

    def _wait_for_quiet(self) -> None:
        """Writing under a copy that is still going on would leave a mix of the two."""
        deadline = time.monotonic() + SECONDS_TO_WAIT_FOR_A_FOLDER
        while time.monotonic() < deadline:
            before = self._file_times()
            time.sleep(SECONDS_OF_QUIET)
            if self._file_times() == before:
                return
        raise replaced_meanwhile(self.folder)

    def _file_times(self) -> dict[str, tuple[int, int]]:
        """But for journals, which other writers keep changing."""
        states = {path.name: path.stat() for path in our_files(self.folder) if ".sqlite" not in path.name}
        return {name: (state.st_mtime_ns, state.st_ctime_ns) for name, state in states.items()}


def merge_copies(folder: Path) -> None:
    """For those who read a folder's files themselves: if it was copied over another, merge that one in first."""
    if holds_model(folder) and other_twins(folder, read_manifest(folder)):
        LiveFolder(folder)
