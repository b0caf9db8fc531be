"""Adding a version to a folder, listing its versions, and going back to one. A server goes on writing meanwhile."""

import logging
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from recbole_vq.corpus.corpus import Corpus
from recbole_vq.corpus.corrections import Corrections, corrected
from recbole_vq.corpus.erasure import newer_erasures
from recbole_vq.corpus.merge import merge, superseded_by
from recbole_vq.errors import ModelFolderError, SettingsError
from recbole_vq.serving.changes.encoding import text_vectors
from recbole_vq.serving.changes.live_folder import LiveFolder
from recbole_vq.serving.changes.placing import placed, unseen_texts
from recbole_vq.store.content import Version
from recbole_vq.store.folder import read_corrections, set_aside, write_folder
from recbole_vq.store.manifest import Manifest, StoredVersion
from recbole_vq.store.opened import Opened
from recbole_vq.store.reading import NewerFormat, PartReader, holds_model, read_manifest
from recbole_vq.store.replica import backend_of, linked_address
from recbole_vq.store.versions import switched, with_aside
from recbole_vq.store.writing import our_files

logger = logging.getLogger(__name__)


def publish(folder: Path, version: Version, corpus: Corpus, *, is_own: bool = False, aside: bool = False) -> int:
    """Put `version` in service as the folder's next, and return its number.

    Args:
        folder: A model folder, or the place for a new one.
        version: What was trained.
        corpus: What it was trained on. It replaces the folder's imported rows, and all else is merged into it.
        is_own: Whether `corpus` was read from this folder. The folder's own is then left as it has become since.
        aside: Only keep the version, with its import, until a rollback puts it in service. A folder's first version
            is put in service in any case.
    """
    created = datetime.now(UTC).isoformat(timespec="seconds")
    version = replace(version, info=version.info | {"created": created, "added_before": corpus.added})
    if not (live := readable(folder)):
        version, corpus = _corrected(version, corpus, read_corrections(folder))
        write_folder(folder, placed(version, corpus))
        return 1

    def keep(opened: Opened) -> int:
        serving = opened.state.content()
        kept = _corrected(version, corpus, Corrections.of(serving.corpus))
        return opened.rewrite(with_aside(opened.manifest, serving, *kept)).versions[-1].number

    if aside:
        return live.as_only_writer(keep, follow=False)
    _encode_ahead(version, live.opened)

    def write(opened: Opened) -> int:
        outgoing = opened.state.content()
        current = outgoing.corpus
        if current.provenance.export != corpus.provenance.export:
            merged = merge(corpus, current if is_own else superseded_by(corpus, current))
        else:
            merged = current if is_own else merge(corpus, current)
        erased_meanwhile = newer_erasures(merged.erasures, corpus.erasures)
        incoming = placed(version.without_users(erased_meanwhile), merged, outgoing.version)
        return opened.rewrite(switched(opened.manifest, outgoing, incoming, None)).serving

    return live.as_only_writer(write, follow=False)


def roll_back(live: LiveFolder, to: int | None, *, follow: bool = True) -> int:
    """Put the version `to` in service, by default the one that the present one took over from. Returns its number.

    The export that it was trained on comes back with it, and all that came since by other doors stays.
    """
    live.refresh()
    manifest = live.opened.manifest
    number = _target(live.folder, manifest, to)
    with suppress(FileNotFoundError):
        _encode_ahead(PartReader(live.folder).version(manifest.version(number)), live.opened)

    def write(opened: Opened) -> None:
        manifest, reader = opened.manifest, PartReader(opened.folder)
        stored = manifest.version(_target(opened.folder, manifest, number))
        if number == manifest.serving:
            return
        outgoing = opened.state.content()
        corpus = outgoing.corpus
        for replaced in manifest.replaced:
            if replaced.export == stored.export:
                export = reader.corpus(replaced)
                corpus = merge(export, superseded_by(export, corpus) if stored.aside else corpus)
        incoming = placed(reader.version(stored), corpus, outgoing.version)
        opened.rewrite(switched(manifest, outgoing, incoming, number))

    live.as_only_writer(write, follow=follow)
    logger.info(f"Version {number} is in service.")
    return number


def list_versions(folder: Path) -> list[dict[str, Any]]:
    """Oldest first."""
    folder = folder.expanduser()
    backend_of(folder).pull_if_possible()
    manifest = read_manifest(folder)
    return [_described(version, manifest) for version in manifest.versions]


def readable(folder: Path) -> LiveFolder | None:
    """A new version or a backup is the cure for a damaged folder, so it must succeed, but the files may hold events."""
    backend_of(folder).pull()
    if not holds_model(folder):
        return None
    try:
        return LiveFolder(folder)
    except NewerFormat:
        raise
    except ModelFolderError as error:
        if linked_address(folder):
            raise
        aside = set_aside(folder, our_files(folder))
        fault = str(error).partition(". ")[0]
        logger.warning(f"{fault}, so no events are carried over from that model. Its files are kept in {aside}.")
        return None


def _corrected(version: Version, corpus: Corpus, corrections: Corrections) -> tuple[Version, Corpus]:
    result = corrected(corpus, corrections)
    return version.without_users(newer_erasures(result.erasures, corpus.erasures)), result


def _encode_ahead(version: Version, opened: Opened) -> None:
    """Into the encoder's cache, so that other writers need not wait for the encoder."""
    if not version.info["text_encoder"]:
        return
    state = opened.state
    edited = sorted(state.edited_items())
    unseen = unseen_texts(version, [state.items.ids[item] for item in edited], [state.texts[item] for item in edited])
    if texts := [*unseen.values()]:
        text_vectors(version.info, texts, texts, width=0)


def _target(folder: Path, manifest: Manifest, to: int | None) -> int:
    kept = [version.number for version in manifest.versions]
    if to is None:
        previous = manifest.version(manifest.serving).previous
        served = [version.number for version in manifest.versions if not version.aside]
        earlier = [previous] if previous in served else [number for number in served if number < manifest.serving]
        if not earlier:
            raise SettingsError(f"{folder} holds no version before {manifest.serving}, which is in service.")
        to = earlier[-1]
    if type(to) is not int or to not in kept:
        raise SettingsError(f"{folder} holds no version {to!r}. Give one of {', '.join(map(str, kept))} as --to.")
    return to


def _described(version: StoredVersion, manifest: Manifest) -> dict[str, Any]:
    info = version.info
    return {
        "version": version.number,
        "in_service": version.number == manifest.serving,
        "aside": version.aside,
        "created": info.get("created"),
        "model": info["model"],
        "events": info["dataset"]["interactions"],
        "same_export": version.export == manifest.corpus.export,
        "valid": info.get("valid") or {},
        "test": info.get("test") or {},
    }
