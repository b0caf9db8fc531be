"""Reading and writing a whole model folder: a snapshot, and a journal of the changes since."""

import logging
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from recbole_vq.errors import ModelFolderError
from recbole_vq.store.content import ModelFolder
from recbole_vq.store.journal import has_changes, journal_path
from recbole_vq.store.locks import only_writer
from recbole_vq.store.manifest import MANIFEST, read_manifest
from recbole_vq.store.opened import read_stored
from recbole_vq.store.snapshot import our_files, write_snapshot
from recbole_vq.store.state import State

logger = logging.getLogger(__name__)

_ASIDE = "unreadable-"


def read_info(folder: Path) -> dict[str, Any]:
    return read_manifest(folder.expanduser()).info


def read_folder(folder: Path) -> ModelFolder:
    _, _, snapshot, changes = read_stored(folder.expanduser())
    if not changes:
        return snapshot
    state = State(snapshot)
    state.apply(changes)
    return state.content()


def is_changed(folder: Path) -> bool:
    """Whether the items or the events differ from those of training. False if there is no model."""
    folder = folder.expanduser()
    if not (folder / MANIFEST).is_file():
        return False
    manifest = read_manifest(folder)
    try:
        if manifest.journal:
            return manifest.changed or has_changes(journal_path(folder, manifest.journal))
    except FileNotFoundError:
        pass
    return read_folder(folder).changed


def write_folder(
    folder: Path, content: ModelFolder, *, merge: Callable[[ModelFolder, ModelFolder], ModelFolder] | None = None
) -> None:
    """Replace any model there in one step, while others read it.

    Its changes go with it, unless `merge` takes them over: given `content` and the model there, it says what to write.
    """
    folder = folder.expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    with only_writer(folder):
        if merge and (folder / MANIFEST).is_file() and (earlier := _read_or_set_aside(folder)):
            content = merge(content, earlier)
        write_snapshot(folder, content, whole={})


def _read_or_set_aside(folder: Path) -> ModelFolder | None:
    """Training again is the cure for a damaged folder, so it must succeed, but the files may hold events."""
    try:
        return read_folder(folder)
    except ModelFolderError as error:
        aside = Path(tempfile.mkdtemp(prefix=_ASIDE, dir=folder))
        for path in our_files(folder):
            shutil.copy2(path, aside)
        fault = str(error).partition(". ")[0]
        logger.warning(f"{fault}, so no changes are carried over from that model. Its files are kept in {aside}.")
        return None


def set_aside(folder: Path) -> list[Path]:
    """The copies of damaged models in `folder`."""
    return sorted(folder.glob(f"{_ASIDE}*"))


def remove_folder(folder: Path) -> None:
    """Delete a model's own files, and then its folder unless something else is in it."""
    folder = folder.expanduser()
    if not (folder / MANIFEST).is_file():
        return
    with only_writer(folder):
        for path in [folder / MANIFEST, *our_files(folder)]:
            path.unlink(missing_ok=True)
    with suppress(OSError):
        (folder / ".lock").unlink()
        folder.rmdir()


def change_folder(folder: Path, change: Callable[[ModelFolder], ModelFolder]) -> ModelFolder:
    """Apply `change` to the latest state and store its result, if that is another object, while other writers wait."""
    folder = folder.expanduser()
    read_manifest(folder)
    with only_writer(folder):
        before = read_folder(folder)
        if (content := change(before)) is not before:
            write_snapshot(folder, content, whole=read_manifest(folder).parts)
    return content
