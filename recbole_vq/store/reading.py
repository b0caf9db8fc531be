"""Reading a snapshot: its manifest, in any format version, and the parts that it names."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors.numpy
from pydantic import ValidationError

from recbole_vq.corpus.corpus import Corpus
from recbole_vq.errors import ModelFolderError
from recbole_vq.store.content import ModelFolder, Version
from recbole_vq.store.manifest import (
    FORMAT_VERSION,
    MANIFEST,
    Manifest,
    StoredCorpus,
    StoredVersion,
    damaged,
    digest_of,
    file_name,
)
from recbole_vq.store.mapped import read_array
from recbole_vq.store.migration import migrated_manifest, migrated_parts
from recbole_vq.store.parts import Misfit, corpus_from, version_from


class NewerFormat(ModelFolderError):
    """The folder is whole, and only a later release can read it."""


def holds_model(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def read_manifest(folder: Path, name: str = MANIFEST) -> Manifest:
    path = folder / name
    try:
        data = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError) as error:
        inner = folder / "model"
        hint = f"Use {inner}." if holds_model(inner) else "Give the model/ folder of a run."
        raise ModelFolderError(f"{folder} is no model folder: it has no {MANIFEST}. {hint}") from error
    return parse_manifest(data, path)


def parse_manifest(data: bytes, path: object) -> Manifest:
    """`path` is what a message calls it."""
    try:
        values = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise damaged(path) from error
    version = values.get("format_version") if isinstance(values, dict) else None
    if type(version) is not int or version < 1:
        raise damaged(path)
    if version > FORMAT_VERSION:
        raise NewerFormat(
            f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}. Upgrade recbole-vq."
        )
    if version > 1 and values.pop("digest", None) != digest_of(values):
        raise damaged(path, "was edited or damaged, and no longer fits its digest")
    try:
        return Manifest.model_validate(values) if version == FORMAT_VERSION else migrated_manifest(values)
    except ValidationError as error:
        fault = error.errors()[0]
        raise damaged(path, f"is damaged at {'.'.join(map(str, fault['loc']))}: {fault['msg']}") from error
    except ValueError as error:
        raise damaged(path, f"was edited: {error}") from error


def read_info(folder: Path) -> dict[str, Any]:
    """That of the version in service."""
    manifest = read_manifest(folder.expanduser())
    return manifest.version(manifest.serving).info


def is_whole(path: Path, digest: str) -> bool:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == digest


class PartReader:
    """Reads each file once. Raises `FileNotFoundError` for one that is gone, which a writer may have replaced.

    `mirror` is as for `read_array`.
    """

    def __init__(self, folder: Path, mirror: Path | None = None) -> None:
        self._folder = folder
        self._mirror = mirror
        self._read: dict[str, Any] = {}

    def in_service(self, manifest: Manifest) -> ModelFolder:
        stored = manifest.version(manifest.serving)
        of_corpus = self._parts(manifest.corpus.parts)
        of_version = self._parts(stored.parts)
        with self._fitting_together():
            if manifest.format_version < FORMAT_VERSION:
                manifest, of_corpus, of_version = migrated_parts(manifest, of_corpus, of_version)
            return ModelFolder(corpus_from(manifest.corpus, of_corpus), version_from(stored, of_version))

    def corpus(self, stored: StoredCorpus) -> Corpus:
        with self._fitting_together():
            return corpus_from(stored, self._parts(stored.parts))

    def version(self, stored: StoredVersion) -> Version:
        with self._fitting_together():
            return version_from(stored, self._parts(stored.parts))

    def user_ids(self, stored: StoredCorpus | StoredVersion) -> list[str]:
        return self.part("user_ids.json", stored.parts["user_ids.json"])

    def check_files(self, manifest: Manifest) -> None:
        """Those of the versions that are not in service too."""
        for name, (_, digest) in manifest.files().items():
            if not is_whole(self._folder / name, digest):
                raise damaged(self._folder / name)

    def part(self, part: str, digest: str) -> Any:
        name = file_name(part, digest)
        if name not in self._read:
            self._read[name] = _read_part(self._folder / name, digest, self._mirror)
        return self._read[name]

    def _parts(self, digests: Mapping[str, str]) -> dict[str, Any]:
        return {part: self.part(part, digest) for part, digest in digests.items()}

    @contextmanager
    def _fitting_together(self) -> Iterator[None]:
        """Each part fits its digest, so a fault that is found now is the manifest's."""
        path = self._folder / MANIFEST
        try:
            yield
        except KeyError as error:
            raise damaged(path, f"leads to no {error.args[0]}") from error
        except Misfit as error:
            raise damaged(path, f"names parts that do not fit together: {error}") from error
        except (TypeError, ValueError, IndexError) as error:
            raise damaged(path, "names parts that do not fit together") from error


def _read_part(path: Path, digest: str, mirror: Path | None) -> Any:
    if path.suffix == ".npy":
        if (array := read_array(path, digest, mirror)) is None:
            raise damaged(path)
        return array
    data = path.read_bytes()
    if hashlib.sha256(data).hexdigest() != digest:
        raise damaged(path)
    return json.loads(data) if path.suffix == ".json" else safetensors.numpy.load(data)
