"""Writing a snapshot: parts that never change, under a manifest that is swapped last."""

import hashlib
import json
import os
import re
import secrets
import stat
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import reduce
from operator import and_
from pathlib import Path
from typing import Any

from recbole_vq.corpus.corpus import Corpus
from recbole_vq.errors import ModelFolderError
from recbole_vq.files import delete, is_draft, replacing, sync_folder
from recbole_vq.store.change import pack_arrays
from recbole_vq.store.content import Version
from recbole_vq.store.journal import Entry
from recbole_vq.store.manifest import MANIFEST, Manifest, StoredCorpus, StoredVersion, file_name
from recbole_vq.store.mapped import npy_pieces
from recbole_vq.store.parts import corpus_parts, version_parts
from recbole_vq.store.reading import read_manifest
from recbole_vq.store.sqlite import SqliteJournal

ASIDE = "unreadable-"
"""How the name of a folder of damaged files begins."""
_NAMES = r"manifest\.json|[a-z0-9_]+-[0-9a-f]{16}\.(json|safetensors|npy|sqlite|sqlite-journal)"
# A writer of format 2 that was killed left drafts with eight digits in front.
_OUR_FILE = re.compile(rf"(\.[0-9a-f]{{8}}\.)?({_NAMES})")


@dataclass(frozen=True)
class NewVersion:
    """A version that is still to be written. Its other fields are those of `StoredVersion`."""

    number: int
    previous: int | None
    export: str
    version: Version
    aside: bool = False


@dataclass(frozen=True)
class Snapshot:
    """What a folder is to hold. That which is stored already is only named again."""

    corpus: Corpus
    replaced: Sequence[Corpus | StoredCorpus]
    versions: Sequence[NewVersion | StoredVersion]
    serving: int


def write_snapshot(
    folder: Path,
    snapshot: Snapshot,
    *,
    writers: Mapping[str, int],
    whole: Collection[str] = (),
    commit: Callable[[Manifest], None],
    before_swap: Callable[[], None] = lambda: None,
) -> Manifest:
    """Make `snapshot` the folder's state, with an empty journal. The caller holds the folder's lock.

    `whole` names the stored files that are known to be undamaged, and need not be written again. `commit` is called
    once all the parts are written, and `before_swap` at the last moment.
    """
    writer = _PartWriter(folder, whole)
    try:
        manifest = Manifest(
            corpus=writer.corpus(snapshot.corpus),
            replaced=[*map(writer.corpus, snapshot.replaced)],
            versions=[*map(writer.version, snapshot.versions)],
            serving=snapshot.serving,
            journal=writer.journal(secrets.token_hex(8)),
            writers=dict(writers),
        )
        commit(manifest)
        writer.swap(manifest, before_swap)
    except BaseException:
        writer.take_back()
        raise
    sweep(folder, manifest)
    return manifest


def copy_snapshot(
    folder: Path, manifest: Manifest, parts: Mapping[str, Iterable[bytes]], entries: Sequence[Entry]
) -> None:
    """Make a snapshot from elsewhere the folder's state, given the `parts` that it lacks. Nothing is deleted."""
    assert manifest.journal
    writer = _PartWriter(folder, ())
    for name, pieces in parts.items():
        writer.file(name, pieces)
    writer.journal(manifest.journal, entries)
    writer.swap(manifest)


def write_twin(folder: Path, manifest: Manifest, entries: Sequence[Entry]) -> None:
    """Keep a snapshot with these `entries` under a new name, as if the folder had been copied over it."""
    writer = _PartWriter(folder, ())
    twin = manifest.model_copy(update={"journal": writer.journal(secrets.token_hex(8), entries)})
    writer.file(twin_name(twin), [twin.sealed()])


def twin_name(manifest: Manifest) -> str:
    """A second copy of the manifest has a name of its own, so it is still there if another folder is copied over it."""
    return f"manifest-{manifest.journal}.json"


def other_twins(folder: Path, manifest: Manifest) -> list[str]:
    return sorted(path.name for path in folder.glob("manifest-*.json") if path.name != twin_name(manifest))


def sweep(folder: Path, manifest: Manifest) -> None:
    """Delete the parts and journals that `manifest` does not name, and the drafts of a killed writer."""
    current = {MANIFEST, twin_name(manifest), *manifest.files()}
    journal = _journal_file(manifest)
    stale = [path for path in our_files(folder) if path.name not in current and not path.name.startswith(journal)]
    # A twin goes first, so that none is left which names a file that is gone.
    for path in sorted(stale, key=lambda path: not path.name.startswith("manifest")):
        delete(path)


def our_files(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.iterdir()) if _OUR_FILE.fullmatch(path.name) or is_draft(path)]


def strictest_mode(files: Iterable[os.stat_result]) -> int:
    """What all these files allow. The owner may read and write in any case."""
    return reduce(and_, (stat.S_IMODE(file.st_mode) for file in files)) | 0o600


class _PartWriter:
    def __init__(self, folder: Path, whole: Collection[str]) -> None:
        self._folder = folder
        self._whole = set(whole)
        self._existing = {path.name: path.stat() for path in our_files(folder) if not path.name.startswith(".")}
        self._created: list[str] = []
        self._digests: dict[tuple[str, int], tuple[Any, str]] = {}

    def corpus(self, corpus: Corpus | StoredCorpus) -> StoredCorpus:
        if isinstance(corpus, StoredCorpus):
            return corpus
        return StoredCorpus(
            provenance=json.loads(json.dumps(asdict(corpus.provenance))),
            added=corpus.added,
            text_fields=[*corpus.items.text_fields],
            kind_names=[*corpus.events.kind_names],
            parts=self._parts(corpus_parts(corpus)),
        )

    def version(self, new: NewVersion | StoredVersion) -> StoredVersion:
        if isinstance(new, StoredVersion):
            return new
        return StoredVersion(
            number=new.number,
            previous=new.previous,
            export=new.export,
            aside=new.aside,
            edits_until=new.version.edits_until,
            info=new.version.info,
            parts=self._parts(version_parts(new.version)),
        )

    def journal(self, name: str, entries: Sequence[Entry] = ()) -> str:
        with self._drafting(SqliteJournal.named(self._folder, name).path.name) as draft:
            SqliteJournal(draft).start(entries)
        return name

    def file(self, name: str, pieces: Iterable[Any], before_swap: Callable[[], None] = lambda: None) -> None:
        with self._drafting(name) as draft:
            with draft.open("wb") as file:
                file.writelines(pieces)
            before_swap()

    def swap(self, manifest: Manifest, before_swap: Callable[[], None] = lambda: None) -> None:
        sealed = [manifest.sealed()]
        sync_folder(self._folder)
        self.file(MANIFEST, sealed, before_swap)
        sync_folder(self._folder)
        with suppress(OSError):
            self.file(twin_name(manifest), sealed)

    def take_back(self) -> None:
        """After a failure. An interrupt may have come just after the swap, so the manifest on the disk decides."""
        needed: Collection[str] = ()
        with suppress(ModelFolderError):
            manifest = read_manifest(self._folder)
            needed = {MANIFEST, _journal_file(manifest), *manifest.files()}
        for name in set(self._created).difference(needed):
            (self._folder / name).unlink(missing_ok=True)

    @contextmanager
    def _drafting(self, name: str) -> Iterator[Path]:
        with replacing(self._folder / name, make_folder=False) as draft:
            draft.touch()
            self._restrict(draft, name)
            yield draft
        if name not in self._existing:
            self._created.append(name)

    def _parts(self, parts: Mapping[str, Any]) -> dict[str, str]:
        return {name: self._part(name, value) for name, value in parts.items()}

    def _part(self, part: str, value: Any) -> str:
        """A corpus and its version share their lists of ids, which are then encoded once."""
        if (part, id(value)) not in self._digests:
            pieces = _pieces(part, value)
            digest = hashlib.sha256()
            for piece in pieces:
                digest.update(piece)
            if (name := file_name(part, digest.hexdigest())) not in self._whole:
                self.file(name, pieces)
                self._whole.add(name)
            # The value is kept, so that no other takes its id.
            self._digests[part, id(value)] = value, digest.hexdigest()
        return self._digests[part, id(value)][1]

    def _restrict(self, draft: Path, name: str) -> None:
        """A part gets the owner and the mode of the one that it replaces, and any other file the strictest."""
        if not self._existing:
            return
        stem = re.split("[-.]", name)[0]
        states = [state for other, state in self._existing.items() if re.split("[-.]", other)[0] == stem]
        if stem == "journal" or not states:
            states = [*self._existing.values()]
        if sys.platform != "win32":
            with suppress(PermissionError):
                os.chown(draft, -1, states[0].st_gid)
                os.chown(draft, states[0].st_uid, -1)
        draft.chmod(strictest_mode(states))


def _journal_file(manifest: Manifest) -> str:
    return SqliteJournal.named(Path(), manifest.journal or "").path.name


def _pieces(part: str, value: Any) -> list[Any]:
    if part.endswith(".npy"):
        return npy_pieces(value)
    return [json.dumps(value).encode() if part.endswith(".json") else pack_arrays(value)]
