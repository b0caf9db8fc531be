"""A backup: one state of a model folder, as a zip file of the folder's files."""

import hashlib
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, BinaryIO, NamedTuple

from recbole_vq.errors import ModelFolderError
from recbole_vq.files import replacing, sync_folder
from recbole_vq.store.folder import read_erasures
from recbole_vq.store.journal import Entry, Place, read_entries
from recbole_vq.store.manifest import MANIFEST, Manifest, damaged
from recbole_vq.store.opened import stamp_of
from recbole_vq.store.reading import NewerFormat, PartReader, parse_manifest, read_manifest
from recbole_vq.store.shown import SHOWN, ShownFile
from recbole_vq.store.sqlite import SqliteJournal
from recbole_vq.store.writing import strictest_mode

_BLOCK_BYTES = 2**20
_FAULTS_OF_A_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError)


class _Held(NamedTuple):
    """One state of a folder. A file that is open can still be read after a writer has deleted it."""

    manifest: Manifest
    manifest_bytes: bytes
    parts: dict[str, BinaryIO]
    entries: list[Entry]
    mode: int


def write_archive(folder: Path, path: Path) -> Manifest:
    """No writer waits for it. Each part is checked on its way, so a damaged folder replaces no good backup."""
    with _held(folder) as held, replacing(path) as draft, draft.open("wb") as file:
        if draft.is_file():
            with suppress(PermissionError):  # Some file systems have no modes.
                draft.chmod(held.mode)
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr(MANIFEST, held.manifest_bytes)
            for name, (_, digest) in held.manifest.files().items():
                if _add(archive, name, held.parts[name]) != digest:
                    raise damaged(folder / name)
            if held.manifest.journal:
                _add_journal(archive, held.manifest.journal, held.entries)
            _add_shown(archive, folder)
    if path.is_file():
        sync_folder(path.parent)
    return held.manifest


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """A temporary model folder whose parts have been checked. No file is unpacked that a model folder lacks."""
    with tempfile.TemporaryDirectory(prefix="recbole-vq-backup-") as scratch:
        folder = Path(scratch)
        with path.open("rb") as file:
            _unpack(file, folder, path)
        yield folder


def no_backup(path: Path, fault: str) -> ModelFolderError:
    return ModelFolderError(
        f"{path} is damaged, or is no backup: {fault}. Nothing was changed. Give a file that recbole-vq backup wrote."
    )


@contextmanager
def _held(folder: Path) -> Iterator[_Held]:
    while True:
        stamp = stamp_of(folder)
        manifest = read_manifest(folder)
        with ExitStack() as files:
            try:
                manifest_bytes = (folder / MANIFEST).read_bytes()
                if stamp_of(folder) != stamp:
                    continue
                parts: dict = {name: files.enter_context((folder / name).open("rb")) for name in manifest.files()}
                mode = strictest_mode((folder / name).stat() for name in parts)
                journal = SqliteJournal.named(folder, manifest.journal or "")
                entries = read_entries(journal, Place()) if manifest.journal else []
            except FileNotFoundError as error:
                if stamp_of(folder) == stamp:
                    raise damaged(error.filename, "is missing") from error
                # A writer replaced the file after the manifest was read.
            else:
                yield _Held(manifest, manifest_bytes, parts, entries, mode)
                return


def _add(archive: zipfile.ZipFile, name: str, file: BinaryIO) -> str:
    """Returns the file's SHA-256."""
    digest = hashlib.sha256()
    with archive.open(name, "w", force_zip64=True) as member:
        while block := file.read(_BLOCK_BYTES):
            digest.update(block)
            member.write(block)
    return digest.hexdigest()


def _add_journal(archive: zipfile.ZipFile, name: str, entries: list[Entry]) -> None:
    with tempfile.TemporaryDirectory(prefix="recbole-vq-backup-") as scratch:
        journal = SqliteJournal.named(Path(scratch), name)
        journal.path.touch()
        journal.start(entries)
        with journal.path.open("rb") as file:
            _add(archive, journal.path.name, file)


def _add_shown(archive: zipfile.ZipFile, folder: Path) -> None:
    """A page at a time, so that servers go on recording."""
    if not (folder / SHOWN).exists():
        return
    with tempfile.TemporaryDirectory(prefix="recbole-vq-backup-") as scratch:
        copy = ShownFile(Path(scratch))
        copy.absorb(ShownFile(folder))
        copy.erase(read_erasures(folder))
        if copy.path.exists():
            with copy.path.open("rb") as file:
                _add(archive, SHOWN, file)


def _unpack(file: BinaryIO, folder: Path, path: Path) -> None:
    try:
        with zipfile.ZipFile(file) as archive:
            manifest = parse_manifest(_member(archive, MANIFEST).read(), path)
            names = [MANIFEST, *manifest.files()]
            if manifest.journal:
                names.append(SqliteJournal.named(folder, manifest.journal).path.name)
            if SHOWN in archive.namelist():
                names.append(SHOWN)
            for name in names:
                with _member(archive, name) as member, (folder / name).open("wb") as copy:
                    shutil.copyfileobj(member, copy, _BLOCK_BYTES)
        PartReader(folder).check_files(manifest)
    except NewerFormat:
        raise
    except KeyError as error:
        raise no_backup(path, f"it lacks {error.args[0]}") from error
    except ModelFolderError as error:
        raise no_backup(path, "its files do not fit their digests") from error
    except _FAULTS_OF_A_ZIP as error:
        raise no_backup(path, "it is no whole zip file") from error


def _member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    if name not in archive.namelist():
        raise KeyError(name)
    try:
        return archive.open(name)
    except OSError as error:
        # A damaged offset makes the reader seek to before the file's start.
        raise zipfile.BadZipFile from error
