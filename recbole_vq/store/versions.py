"""Which versions a folder keeps, and the corpora that go with them, as one snapshot follows another."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from recbole_vq.corpus.corpus import Corpus
from recbole_vq.corpus.erasure import Erasures, erase, erased_until
from recbole_vq.errors import ModelFolderError
from recbole_vq.store.content import ModelFolder, Version
from recbole_vq.store.manifest import Manifest, StoredCorpus, StoredVersion
from recbole_vq.store.reading import PartReader
from recbole_vq.store.writing import NewVersion, Snapshot

logger = logging.getLogger(__name__)

KEPT_VERSIONS = 5


def first_snapshot(content: ModelFolder) -> Snapshot:
    return Snapshot(content.corpus, [], [NewVersion(1, None, content.corpus.provenance.export, content.version)], 1)


def same_version(manifest: Manifest, content: ModelFolder) -> Snapshot:
    """The snapshot in which `content` is the new state of the version in service."""
    return _with_version(Snapshot(content.corpus, manifest.replaced, manifest.versions, manifest.serving), content)


def switched(manifest: Manifest, outgoing: ModelFolder, incoming: ModelFolder, number: int | None) -> Snapshot:
    """The snapshot that serves `incoming` as the version `number`, or else as a new one, and keeps `outgoing`."""
    before = same_version(manifest, outgoing)
    versions = [*before.versions]
    if number is None or manifest.version(number).aside:
        number = number or versions[-1].number + 1
        new = NewVersion(number, manifest.serving, incoming.corpus.provenance.export, incoming.version)
        versions = _kept([*(each for each in versions if each.number != number), new], {manifest.serving, number})
    after = Snapshot(incoming.corpus, [*before.replaced, outgoing.corpus], versions, number)
    return _without_unused(_with_version(after, incoming))


def with_aside(manifest: Manifest, serving: ModelFolder, version: Version, corpus: Corpus) -> Snapshot:
    """The snapshot that goes on `serving`, and keeps `version` as the next one, with the import that it goes with."""
    before = same_version(manifest, serving)
    export = corpus.provenance.export
    new = NewVersion(before.versions[-1].number + 1, None, export, version, aside=True)
    replaced = [*before.replaced]
    if export not in map(_export, replaced):
        replaced.append(corpus)
    versions = _kept([*before.versions, new], {manifest.serving, new.number})
    return _without_unused(replace(before, replaced=replaced, versions=versions))


def restored(manifest: Manifest, outgoing: ModelFolder, backup: Snapshot) -> Snapshot:
    """`backup` in the place of `outgoing`. Versions that came after all of its own are kept, as in a rollback."""
    before = same_version(manifest, outgoing)
    later = [version for version in before.versions if version.number > backup.versions[-1].number]
    corpora = {_export(corpus): corpus for corpus in [*backup.replaced, *before.replaced, outgoing.corpus]}
    versions = _kept([*backup.versions, *later], {backup.serving, manifest.serving})
    return _without_unused(replace(backup, replaced=[*corpora.values()], versions=versions))


def with_content(snapshot: Snapshot, content: ModelFolder) -> Snapshot:
    """With `content` as the corpus and the version that are in service."""
    return _with_version(replace(snapshot, corpus=content.corpus), content)


def scrubbed(snapshot: Snapshot, erasures: Erasures, reader: PartReader) -> Snapshot:
    """Without these users in any version or replaced corpus. One that cannot be read may hold them, and goes."""
    if not erasures:
        return snapshot
    replaced = [each for corpus in snapshot.replaced if (each := _scrubbed_corpus(corpus, erasures, reader))]
    exports = {snapshot.corpus.provenance.export, *map(_export, replaced)}
    versions = [
        kept
        for version in snapshot.versions
        if version.export in exports and (kept := _scrubbed_version(version, erasures, reader))
    ]
    return _without_unused(replace(snapshot, replaced=replaced, versions=versions))


def users_out_of_service(manifest: Manifest, reader: PartReader) -> set[str]:
    """The ids in the replaced corpora and in the other versions."""
    others = [version for version in manifest.versions if version.number != manifest.serving]
    stored: list[StoredCorpus | StoredVersion] = [*manifest.replaced, *others]
    return {user for each in stored for user in reader.user_ids(each)}


def _kept(versions: Sequence[NewVersion | StoredVersion], needed: set[int]) -> list[NewVersion | StoredVersion]:
    """Those that were never in service go first, so that a run of bad nights pushes out no good version."""
    by_need = sorted(versions, key=lambda each: (each.number in needed, not each.aside, each.number))
    return sorted(by_need[-KEPT_VERSIONS:], key=lambda each: each.number)


def _with_version(snapshot: Snapshot, content: ModelFolder) -> Snapshot:
    export = content.corpus.provenance.export
    versions = [
        NewVersion(each.number, each.previous, export, content.version) if each.number == snapshot.serving else each
        for each in snapshot.versions
    ]
    return replace(snapshot, versions=versions)


def _without_unused(snapshot: Snapshot) -> Snapshot:
    needed = {version.export for version in snapshot.versions} - {snapshot.corpus.provenance.export}
    return replace(snapshot, replaced=[corpus for corpus in snapshot.replaced if _export(corpus) in needed])


def _export(corpus: Corpus | StoredCorpus) -> str:
    return corpus.export if isinstance(corpus, StoredCorpus) else corpus.provenance.export


def _scrubbed_corpus(
    corpus: Corpus | StoredCorpus, erasures: Erasures, reader: PartReader
) -> Corpus | StoredCorpus | None:
    try:
        if isinstance(corpus, StoredCorpus):
            if not _names_any(reader.user_ids(corpus), erasures):
                return corpus
            corpus = reader.corpus(corpus)
    except (ModelFolderError, FileNotFoundError) as error:
        logger.warning(f"The versions of an earlier export are deleted, since no erasure could reach it: {error}")
        return None
    return erase(corpus, erasures, whole=True)


def _scrubbed_version(
    entry: NewVersion | StoredVersion, erasures: Erasures, reader: PartReader
) -> NewVersion | StoredVersion | None:
    try:
        if isinstance(entry, StoredVersion):
            if not _names_any(reader.user_ids(entry), erasures):
                return entry
            entry = NewVersion(entry.number, entry.previous, entry.export, reader.version(entry), entry.aside)
    except (ModelFolderError, FileNotFoundError) as error:
        logger.warning(f"Version {entry.number} is deleted, since no erasure could reach it: {error}")
        return None
    return replace(entry, version=entry.version.without_users(erasures))


def _names_any(user_ids: Sequence[str], erasures: Erasures) -> bool:
    return not np.isnan(erased_until(user_ids, erasures)).all()
