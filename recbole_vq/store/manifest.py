"""The manifest: the one file of a model folder that a writer replaces, and that names all the others."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from recbole_vq.errors import ModelFolderError

FORMAT_VERSION = 2
MANIFEST = "manifest.json"

_PartName = Annotated[str, Field(pattern=r"^[a-z0-9_]+\.(json|safetensors|npy)$")]
_Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
_Token = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
_Count = Annotated[int, Field(ge=0)]


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, extra="forbid", defer_build=True)


class _Open(_Strict):
    model_config = ConfigDict(extra="allow")


class _Dataset(_Open):
    name: str
    users: _Count
    items: _Count
    interactions: _Count
    fingerprint: str


class _Settings(_Open):
    """Those that the folder itself reads. A family checks its own."""

    dataset: str
    seed: _Count
    refit: bool


class _Encoder(_Strict):
    name: str
    revision: str
    pooling: Literal["cls", "mean"]
    max_tokens: Annotated[int, Field(ge=1)]


class _Info(_Open):
    model: str
    kind: str
    dataset: _Dataset
    text_encoder: dict[str, Any] | None
    recommend_seen: bool
    settings: _Settings
    recipe: dict[str, Any] | None = None


class _FirstInfo(_Strict):
    model: Literal["VQRec", "VQRecPlus", "DLPR", "DLPRPlus", "ITQ"]
    kind: Literal["codes", "bits"]
    dataset: _Dataset
    text_encoder: _Encoder | None
    recommend_seen: bool
    settings: _Settings


class _FirstManifest(_Strict):
    format_version: Literal[1]
    info: _FirstInfo
    parts: dict[_PartName, _Digest]


class Manifest(_Strict):
    """`parts` holds SHA-256 digests. Format 1 has none of the fields that follow it.

    `journal` names the file of changes since the snapshot. `lineage` stays the same for as long as the folder is
    written in place, which tells such a write from another folder that was moved here.
    """

    format_version: int
    info: dict[str, Any]
    parts: dict[_PartName, _Digest]
    text_fields: list[str] = []
    kind_names: list[str] = []
    changed: bool = False
    journal: _Token | None = None
    lineage: _Token | None = None

    def sealed(self) -> bytes:
        """The file's content, with a digest that shows any later edit."""
        _Info.model_validate(self.info)
        values = json.loads(json.dumps(dict(self)))
        return (json.dumps(values | {"digest": _digest(values)}, indent=2) + "\n").encode()


def damaged(path: Path, fault: str = "is truncated or damaged") -> ModelFolderError:
    return ModelFolderError(f"{path} {fault}. Copy the folder again, or train again.")


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        values = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError) as error:
        inner = folder / "model"
        hint = f"Use {inner}." if (inner / MANIFEST).is_file() else "Give the model/ folder of a run."
        raise ModelFolderError(f"{folder} is no model folder: it has no {MANIFEST}. {hint}") from error
    except (ValueError, RecursionError) as error:
        raise damaged(path) from error
    version = values.get("format_version") if isinstance(values, dict) else None
    if type(version) is not int or version < 1:
        raise damaged(path)
    if version > FORMAT_VERSION:
        raise ModelFolderError(
            f"{folder} has format version {version}, and this release reads up to {FORMAT_VERSION}. Upgrade recbole-vq."
        )
    try:
        if version == 1:
            _check_first(values, path)
        elif values.pop("digest", None) == _digest(values):
            _Info.model_validate(values.get("info"))
        else:
            raise damaged(path, "was edited or damaged, and no longer fits its digest")
        return Manifest.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        raise damaged(path, f"is damaged at {'.'.join(map(str, fault['loc']))}: {fault['msg']}") from error


def _check_first(values: dict[str, Any], path: Path) -> None:
    """Format 1 has no digest of its own, but it says some things twice."""
    info = _FirstManifest.model_validate(values).info
    settings = values["info"]["settings"]
    if info.recommend_seen != settings.get("recommend_seen"):
        raise damaged(path, "was edited: its two values of recommend_seen differ")
    if (info.kind == "codes") != info.model.startswith("VQ"):
        raise damaged(path, f"was edited: {info.model} is not of the kind {info.kind!r}")


def _digest(values: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
