"""Reading a model folder once, and making a new one."""

import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from recbole_vq.corpus.erasure import Erasures, newer_erasures
from recbole_vq.errors import ModelFolderError
from recbole_vq.files import locked
from recbole_vq.store.content import ModelFolder
from recbole_vq.store.manifest import MANIFEST
from recbole_vq.store.opened import journal_of, read_stored, stamp_of
from recbole_vq.store.parts import erasures_from
from recbole_vq.store.reading import PartReader, read_info, read_manifest
from recbole_vq.store.state import State
from recbole_vq.store.versions import first_snapshot
from recbole_vq.store.writing import write_snapshot

__all__ = ["copies_set_aside", "read_erasures", "read_folder", "read_info", "set_aside", "write_folder"]
_ASIDE = "unreadable-"


def read_folder(folder: Path) -> ModelFolder:
    stored = read_stored(folder.expanduser())
    if not stored.changes:
        return stored.snapshot
    state = State(stored.snapshot)
    state.apply(stored.changes)
    return state.content()


def read_erasures(folder: Path) -> Erasures:
    """All that the folder still shows, even if it is damaged or was copied over. It reads no event."""
    while True:
        stamp = stamp_of(folder)
        erasures: dict[int, float] = {}
        for name in [MANIFEST, *(path.name for path in folder.glob("manifest-*.json"))]:
            with suppress(ModelFolderError, FileNotFoundError):
                for found in _erasures_under(folder, name):
                    erasures |= newer_erasures(found, erasures)
        if stamp == stamp_of(folder):
            return erasures


def write_folder(folder: Path, content: ModelFolder) -> None:
    """Make a folder whose one version is that of `content`. Nothing is kept of a model that was there."""
    folder = folder.expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        write_snapshot(folder, first_snapshot(content), writers={})


def set_aside(folder: Path, files: Iterable[Path]) -> Path:
    """Copy damaged `files`, which may hold events, to a new folder within `folder`."""
    aside = Path(tempfile.mkdtemp(prefix=_ASIDE, dir=folder))
    for path in files:
        shutil.copy2(path, aside)
    return aside


def copies_set_aside(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"{_ASIDE}*"))


def _erasures_under(folder: Path, name: str) -> Iterable[Erasures]:
    manifest = read_manifest(folder, name)
    # Format 2 has them in a part of another name.
    for part in manifest.corpus.parts.keys() & {"ledger.safetensors", "later.safetensors"}:
        yield erasures_from(PartReader(folder).part(part, manifest.corpus.parts[part]))
    for change in journal_of(folder, manifest)[0]:
        yield dict(change.erased)
