"""Reading a model folder once, and making a new one."""

import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from recbole_vq.corpus.corpus import SignIn
from recbole_vq.corpus.corrections import Corrections
from recbole_vq.corpus.erasure import Erasures
from recbole_vq.errors import ModelFolderError
from recbole_vq.store.content import ModelFolder
from recbole_vq.store.journal import Place
from recbole_vq.store.manifest import MANIFEST
from recbole_vq.store.opened import Writers, journal_of, read_stored, stamp_of
from recbole_vq.store.parts import CORRECTION_PARTS, corrections_from
from recbole_vq.store.reading import PartReader, read_info, read_manifest
from recbole_vq.store.replica import backend_of
from recbole_vq.store.state import State
from recbole_vq.store.versions import first_snapshot
from recbole_vq.store.writing import ASIDE, Snapshot, write_snapshot

__all__ = [
    "copies_set_aside",
    "read_corrections",
    "read_erasures",
    "read_folder",
    "read_info",
    "set_aside",
    "start_folder",
    "write_folder",
]


def read_folder(folder: Path) -> ModelFolder:
    stored = read_stored(folder.expanduser())
    if not stored.changes:
        return stored.snapshot
    state = State(stored.snapshot)
    state.apply(stored.changes)
    return state.content()


def read_erasures(folder: Path) -> Erasures:
    return read_corrections(folder).erasures


def read_corrections(folder: Path) -> Corrections:
    """All that the folder still shows, even if it is damaged or was copied over. It reads no event."""
    backend_of(folder).pull()
    while True:
        stamp = stamp_of(folder)
        corrections = Corrections()
        for name in [MANIFEST, *(path.name for path in folder.glob("manifest-*.json"))]:
            with suppress(ModelFolderError, FileNotFoundError):
                for found in _corrections_under(folder, name):
                    corrections |= found
        if stamp == stamp_of(folder):
            return corrections


def write_folder(folder: Path, content: ModelFolder) -> None:
    """Make a folder whose one version is that of `content`. Nothing is kept of a model that was there."""
    start_folder(folder, first_snapshot(content), {})


def start_folder(folder: Path, snapshot: Snapshot, writers: Writers) -> None:
    """A store that the folder follows must be empty."""
    folder = folder.expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    backend = backend_of(folder)
    with backend.writing():
        write_snapshot(folder, snapshot, writers=writers, commit=lambda new: backend.commit(new, None, Place()))


def set_aside(folder: Path, files: Iterable[Path]) -> Path:
    """Copy damaged `files`, which may hold events, to a new folder within `folder`."""
    aside = Path(tempfile.mkdtemp(prefix=ASIDE, dir=folder))
    for path in files:
        shutil.copy2(path, aside)
    return aside


def copies_set_aside(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"{ASIDE}*"))


def _corrections_under(folder: Path, name: str) -> Iterable[Corrections]:
    """Those of each file that can be read."""
    manifest = read_manifest(folder, name)
    for part in manifest.corpus.parts.keys() & CORRECTION_PARTS:
        with suppress(ModelFolderError, FileNotFoundError):
            yield corrections_from({part: PartReader(folder).part(part, manifest.corpus.parts[part])})
    changes = journal_of(folder, manifest)[0]
    erasures = {user: until for change in changes for user, until in change.erased}
    sign_ins = [sign_in for change in changes for sign_in in change.sign_ins]
    yield Corrections(erasures, {}, {visitor: SignIn(customer, moment) for visitor, customer, moment in sign_ins})
