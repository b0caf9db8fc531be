"""The manifest: the one file of a model folder that a writer replaces, and that names all the others."""

import hashlib
import json
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from recbole_vq.errors import ModelFolderError

FORMAT_VERSION = 3
MANIFEST = "manifest.json"

PartName = Annotated[str, Field(pattern=r"^[a-z0-9_]+\.(json|safetensors|npy)$")]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Token = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
_Count = Annotated[int, Field(ge=0)]


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, extra="forbid", defer_build=True)


class _Open(Strict):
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


class VersionInfo(_Open):
    model: str
    kind: str
    dataset: _Dataset
    text_encoder: dict[str, Any] | None
    recommend_seen: bool
    settings: _Settings


class StoredCorpus(Strict):
    """`provenance` holds the fields of a `Provenance`, and `parts` each file's SHA-256."""

    provenance: dict[str, Any]
    added: _Count
    text_fields: list[str]
    kind_names: list[str]
    parts: dict[PartName, Digest]

    @property
    def export(self) -> str:
        return self.provenance["export"]


class StoredVersion(Strict):
    """`export` names the corpus that it goes with. `previous` is the version that it took over from.

    One that is `aside` has never been in service.
    """

    number: Annotated[int, Field(ge=1)]
    previous: int | None
    export: str
    aside: bool = False
    edits_until: float = 0.0
    info: dict[str, Any]
    parts: dict[PartName, Digest]

    @field_validator("info")
    @classmethod
    def _is_info(cls, info: dict[str, Any]) -> dict[str, Any]:
        VersionInfo.model_validate(info)
        return info


class Manifest(Strict):
    """A snapshot of a folder.

    Attributes:
        corpus: The one in service.
        replaced: Corpora as they were when a new export took their place, for as long as a version goes with them.
        serving: The number of the version in service.
        journal: Names the file of the changes since the snapshot.
        writers: How many writes of each recent writer the snapshot holds, the latest writer last. It tells a
            snapshot that was made from the one before it from one that was copied or moved here.
    """

    format_version: int = FORMAT_VERSION
    corpus: StoredCorpus
    replaced: list[StoredCorpus] = []
    versions: list[StoredVersion]
    serving: int
    journal: Token | None = None
    writers: dict[str, int] = {}

    def version(self, number: int) -> StoredVersion:
        return next(version for version in self.versions if version.number == number)

    def files(self) -> dict[str, tuple[str, str]]:
        """By file name, the part and the digest of every file that it names."""
        stored: list[StoredCorpus | StoredVersion] = [self.corpus, *self.replaced, *self.versions]
        return {file_name(*part): part for each in stored for part in each.parts.items()}

    def sealed(self) -> bytes:
        """The file's content, with a digest that shows any later edit."""
        values = json.loads(json.dumps(self.model_dump()))
        return (json.dumps(values | {"digest": digest_of(values)}, indent=2) + "\n").encode()


def file_name(part: str, digest: str) -> str:
    stem, _, suffix = part.partition(".")
    return f"{stem}-{digest[:16]}.{suffix}"


def digest_of(values: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def damaged(file: object, fault: str = "is truncated or damaged") -> ModelFolderError:
    return ModelFolderError(f"{file} {fault}. Copy the folder again, or train again.")
