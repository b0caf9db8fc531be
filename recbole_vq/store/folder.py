"""The model folder: safetensors and JSON parts, listed by one manifest that a change swaps last."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.numpy
from filelock import FileLock

from recbole_vq.errors import ModelFolderError
from recbole_vq.files import replacing, write_json

FORMAT_VERSION = 1
_MANIFEST = "manifest.json"
_REMEDY = "Copy the folder again, or train again."


@dataclass(frozen=True)
class ModelFolder:
    """`info` is JSON. A part named `*.safetensors` is a dict of arrays, and one named `*.json` any JSON value."""

    info: dict[str, Any]
    parts: dict[str, Any]

    @property
    def arrays(self) -> dict[str, Any]:
        return {name.removesuffix(".safetensors"): part for name, part in self.parts.items() if isinstance(part, dict)}


def read_info(folder: Path) -> dict[str, Any]:
    return _read_manifest(folder)["info"]


def read_folder(folder: Path) -> ModelFolder:
    """Read one consistent state. Takes no lock, so a read-only folder opens too."""
    while True:
        manifest = _read_manifest(folder)
        try:
            parts = {name: _read_part(folder, name, digest) for name, digest in manifest["parts"].items()}
        except FileNotFoundError as error:
            if _read_manifest(folder) == manifest:
                raise ModelFolderError(f"{error.filename} is missing. {_REMEDY}") from error
            # A writer replaced the part after the manifest was read.
        else:
            return ModelFolder(manifest["info"], parts)


def write_folder(folder: Path, content: ModelFolder) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with _only_writer(folder):
        _write(folder, content, {})
        _sweep(folder)


def change_folder(folder: Path, change: Callable[[ModelFolder], ModelFolder]) -> ModelFolder:
    """Apply `change` to the latest state and store its result, while other writers wait."""
    _read_manifest(folder)
    with _only_writer(folder):
        content = change(read_folder(folder))
        try:
            _write(folder, content, _read_manifest(folder)["parts"])
        finally:
            _sweep(folder)
    return content


def _only_writer(folder: Path) -> FileLock:
    """The operating system releases it when its holder dies, so a killed writer blocks nobody."""
    return FileLock(folder / ".lock")


def _write(folder: Path, content: ModelFolder, stored: Mapping[str, str]) -> None:
    """`stored` holds the digests of parts that are known to be whole, and need not be written again."""
    digests = {}
    for name, value in content.parts.items():
        data = json.dumps(value).encode() if name.endswith(".json") else _pack_arrays(value)
        digests[name] = hashlib.sha256(data).hexdigest()
        if digests[name] != stored.get(name):
            with replacing(_part_path(folder, name, digests[name])) as draft:
                draft.write_bytes(data)
    write_json(folder / _MANIFEST, {"format_version": FORMAT_VERSION, "info": content.info, "parts": digests})


def _sweep(folder: Path) -> None:
    """Delete the versions of each part that the manifest does not name, and the drafts of a killed writer."""
    digests = _read_manifest(folder)["parts"]
    current = {folder / _MANIFEST, *(_part_path(folder, name, digest) for name, digest in digests.items())}
    for pattern in [_MANIFEST, *(_part_path(folder, name, "?" * 16).name for name in digests)]:
        for stale in {*folder.glob(pattern), *folder.glob(f".*.{pattern}")} - current:
            stale.unlink(missing_ok=True)


def _pack_arrays(arrays: Mapping[str, Any]) -> bytes:
    # safetensors copies an array's memory as it lies, whatever its strides.
    return safetensors.numpy.save({name: array.copy(order="C") for name, array in arrays.items()})


def _part_path(folder: Path, name: str, digest: str) -> Path:
    return folder / f"{Path(name).stem}-{digest[:16]}{Path(name).suffix}"


def _read_part(folder: Path, name: str, digest: str) -> Any:
    path = _part_path(folder, name, digest)
    data = path.read_bytes()
    if hashlib.sha256(data).hexdigest() != digest:
        raise ModelFolderError(f"{path} is truncated or damaged. {_REMEDY}")
    return json.loads(data) if name.endswith(".json") else safetensors.numpy.load(data)


def _read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / _MANIFEST
    if not path.is_file():
        hint = "Give the model/ folder of a VQRec, VQRecPlus, DLPR, DLPRPlus or ITQ run."
        if (folder / "model" / _MANIFEST).is_file():
            hint = f"Use {folder / 'model'}."
        raise ModelFolderError(f"{folder} is no model folder: it has no {_MANIFEST}. {hint}")
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["format_version"] > FORMAT_VERSION:
            raise ModelFolderError(
                f"{folder} has format version {manifest['format_version']}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade recbole-vq."
            )
        return {"info": dict(manifest["info"]), "parts": dict(manifest["parts"])}
    except (ValueError, KeyError, TypeError) as error:
        raise ModelFolderError(f"{path} is truncated or damaged. {_REMEDY}") from error
