"""Writing a folder to one file, and bringing it back. A server goes on meanwhile."""

import logging
from pathlib import Path
from typing import NamedTuple

from recbole_vq.corpus.corrections import corrected
from recbole_vq.corpus.erasure import newer_erasures
from recbole_vq.errors import ModelFolderError, SettingsError
from recbole_vq.serving.changes.live_folder import merge_copies
from recbole_vq.serving.changes.placing import merged_content, placed
from recbole_vq.serving.changes.publishing import readable
from recbole_vq.store.archive import no_backup, unpacked, write_archive
from recbole_vq.store.backend import Backend
from recbole_vq.store.content import ModelFolder
from recbole_vq.store.folder import read_corrections, read_erasures, start_folder
from recbole_vq.store.opened import Opened, Writers, read_stored
from recbole_vq.store.reading import PartReader, holds_model
from recbole_vq.store.replica import backend_of, shared_records
from recbole_vq.store.shown import ShownFile
from recbole_vq.store.versions import restored, scrubbed, with_content
from recbole_vq.store.writing import NewVersion, Snapshot

logger = logging.getLogger(__name__)


def back_up(folder: Path, file: Path) -> None:
    """The file holds every version, and every change that was acknowledged before the call."""
    folder = folder.expanduser()
    file = file.expanduser()
    if file.is_dir() or folder.resolve() in file.resolve().parents:
        raise SettingsError(f"--output cannot be {file}. Name a file outside the model folder, such as shop.zip.")
    backend_of(folder).pull()
    merge_copies(folder)
    if shared := shared_records(folder):
        shared.exchange(ShownFile(folder))
    manifest = write_archive(folder, file)
    logger.info(f"Written to {file}, with version {manifest.serving} in service.")


def restore(file: Path, folder: Path) -> int:
    """Put the backup's version and export in service in `folder`, and return the version's number.

    What was done to a model that is there since its own export is merged in, as in a rollback.
    """
    folder = folder.expanduser()
    if folder.is_file() or (not holds_model(folder) and holds_model(folder / "model")):
        raise SettingsError(f"--output cannot be {folder}. Name a model folder, such as shop/model, or a new one.")
    file = file.expanduser()
    if file.is_dir():
        raise SettingsError(f"{file} is a folder. Give the file that recbole-vq backup wrote, and then --output.")
    with unpacked(file) as source:
        backup = _Backup.read(source, file)
        _restore_model(backup, folder)
        _restore_shown(source, folder)
    logger.info(f"Version {backup.snapshot.serving} of {file} is in service in {folder}.")
    return backup.snapshot.serving


def _restore_model(backup: "_Backup", folder: Path) -> None:
    def write(opened: Opened) -> None:
        outgoing = opened.state.content()
        snapshot = backup.serving(merged_content(backup.content, outgoing), folder)
        opened.rewrite(restored(opened.manifest, outgoing, snapshot), backup.writers)

    if live := readable(folder):
        live.as_only_writer(write, follow=False)
    else:
        corpus = corrected(backup.content.corpus, read_corrections(folder))
        version = backup.content.version.without_users(newer_erasures(corpus.erasures, backup.content.corpus.erasures))
        start_folder(folder, backup.serving(placed(version, corpus), folder), backup.writers)


def _restore_shown(source: Path, folder: Path) -> None:
    """The backup's records of shown lists join the folder's, but for those of users who were erased since."""
    shown = ShownFile(folder)
    shown.erase(read_erasures(folder))
    shown.absorb(ShownFile(source))
    if shared := shared_records(folder):
        shared.exchange(shown)


class _Backup(NamedTuple):
    """All of one, in memory."""

    content: ModelFolder
    snapshot: Snapshot
    writers: Writers

    @classmethod
    def read(cls, folder: Path, file: Path) -> "_Backup":
        """From the `folder` that the `file` was unpacked to."""
        try:
            opened = Opened(Backend(folder), read_stored(folder))
            content = opened.state.content()
            manifest = opened.manifest
            reader = PartReader(folder)
            versions = []
            for each in manifest.versions:
                version = content.version if each.number == manifest.serving else reader.version(each)
                versions.append(NewVersion(each.number, each.previous, each.export, version, each.aside))
            replaced = [*map(reader.corpus, manifest.replaced)]
        except ModelFolderError as error:
            raise no_backup(file, "its files do not fit together") from error
        return cls(content, Snapshot(content.corpus, replaced, versions, manifest.serving), opened.writers)

    def serving(self, content: ModelFolder, folder: Path) -> Snapshot:
        """Its snapshot with `content` in service, and without the users who were erased since."""
        erasures = newer_erasures(content.corpus.erasures, self.content.corpus.erasures)
        return with_content(scrubbed(self.snapshot, erasures, PartReader(folder)), content)
