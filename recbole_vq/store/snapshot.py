"""A folder's snapshot: parts that never change, under a manifest that a writer swaps last."""

import hashlib
import json
import os
import re
import secrets
import stat
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from operator import and_
from pathlib import Path
from typing import Any

import safetensors.numpy

from recbole_vq.errors import ModelFolderError
from recbole_vq.store.change import pack_arrays
from recbole_vq.store.content import ModelFolder
from recbole_vq.store.journal import journal_path, start_journal
from recbole_vq.store.manifest import FORMAT_VERSION, MANIFEST, Manifest, damaged, read_manifest
from recbole_vq.store.mapped import mapped, npy_pieces
from recbole_vq.store.parts import assembled

_NAMES = r"manifest\.json|[a-z0-9_]+-[0-9a-f]{16}\.(json|safetensors|npy|sqlite|sqlite-journal)"
_OUR_FILE = re.compile(rf"(\.[0-9a-f]{{8}}\.)?({_NAMES})")


def read_snapshot(folder: Path, manifest: Manifest) -> ModelFolder:
    """Raises `FileNotFoundError` for a part that is gone, which a writer may have replaced meanwhile."""
    parts = {name: _read_part(folder, name, digest) for name, digest in manifest.parts.items()}
    return assembled(folder, manifest, parts)


def write_snapshot(
    folder: Path, content: ModelFolder, *, whole: Mapping[str, str], before_swap: Callable[[], None] = lambda: None
) -> Manifest:
    """Make `content` the folder's state, with an empty journal. The caller must be its only writer.

    `whole` holds the digests of stored parts that are known to be undamaged, and need not be written again.
    """
    earlier, access = _manifest_if_any(folder), _Access(folder)
    try:
        digests = {}
        for name, value in content.parts.items():
            pieces, digest = _pieces(name, value), hashlib.sha256()
            for piece in pieces:
                digest.update(piece)
            digests[name] = digest.hexdigest()
            if digests[name] != whole.get(name):
                _write_file(_part_path(folder, name, digests[name]), pieces, access)
        journal = secrets.token_hex(8)
        _write_file(journal_path(folder, journal), [], access)
        start_journal(journal_path(folder, journal))
        manifest = Manifest(
            format_version=FORMAT_VERSION,
            info=content.info,
            parts=digests,
            text_fields=[*content.items.text_fields],
            kind_names=[*content.events.kind_names],
            changed=content.changed,
            journal=journal,
            lineage=(earlier and earlier.lineage) or journal,
        )
        _flush(folder)
        _write_file(folder / MANIFEST, [manifest.sealed()], access, before_swap)
        _flush(folder)
    finally:
        sweep(folder)
    return manifest


def sweep(folder: Path) -> None:
    """Delete the parts and journals that the manifest does not name, and the drafts of a killed writer."""
    if not (manifest := _manifest_if_any(folder)):
        return
    current = {MANIFEST, *(_part_path(folder, name, digest).name for name, digest in manifest.parts.items())}
    journal = journal_path(folder, manifest.journal or "").name
    for path in our_files(folder):
        if path.name not in current and not path.name.startswith(journal):
            path.unlink(missing_ok=True)


class _Access:
    """Who may use a folder's files. A part inherits from the one it replaces, and any other file from the strictest."""

    def __init__(self, folder: Path) -> None:
        self._states = {_stem(path): path.stat() for path in our_files(folder) if not path.name.startswith(".")}

    def grant(self, draft: Path, path: Path) -> None:
        if not self._states:
            return
        is_journal = path.suffix == ".sqlite"
        inherits = _stem(path) in self._states and not is_journal
        states = [self._states[_stem(path)]] if inherits else [*self._states.values()]
        if sys.platform != "win32":
            with suppress(PermissionError):
                os.chown(draft, -1, states[0].st_gid)
                os.chown(draft, states[0].st_uid, -1)
        mode = reduce(and_, (stat.S_IMODE(state.st_mode) for state in states))
        draft.chmod(mode | 0o600 if is_journal else mode)


def _pieces(name: str, value: Any) -> list[Any]:
    if name.endswith(".npy"):
        return npy_pieces(value)
    return [json.dumps(value).encode() if name.endswith(".json") else pack_arrays(value)]


def _write_file(
    path: Path, pieces: Sequence[Any], access: _Access, before_swap: Callable[[], None] = lambda: None
) -> None:
    """Unlike `files.replacing`, this restricts the draft before it holds anything, and never creates the folder."""
    draft = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    try:
        with draft.open("xb") as file:
            access.grant(draft, path)
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        before_swap()
        draft.replace(path)
    except OSError as error:
        raise type(error)(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def _flush(folder: Path) -> None:
    """Put the folder's names on the disk, so that after a power cut the manifest names no file that is not there."""
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _manifest_if_any(folder: Path) -> Manifest | None:
    try:
        return read_manifest(folder)
    except ModelFolderError:
        return None


def our_files(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.iterdir()) if _OUR_FILE.fullmatch(path.name)]


def _stem(path: Path) -> str:
    return path.name.partition("-")[0]


def _part_path(folder: Path, name: str, digest: str) -> Path:
    return folder / f"{Path(name).stem}-{digest[:16]}{Path(name).suffix}"


def _read_part(folder: Path, name: str, digest: str) -> Any:
    path = _part_path(folder, name, digest)
    if name.endswith(".npy"):
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != digest:
                raise damaged(path)
        return mapped(path)
    data = path.read_bytes()
    if hashlib.sha256(data).hexdigest() != digest:
        raise damaged(path)
    return json.loads(data) if name.endswith(".json") else safetensors.numpy.load(data)
