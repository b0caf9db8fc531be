"""The kept model folders of the ring data set: 40 items i0 to i39, 60 users, and vectors of width 16."""

import faulthandler
import os
import secrets
import shutil
import signal
import time
import traceback
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from recbole_vq.serving.changes.publishing import publish
from recbole_vq.store.content import ModelFolder, Version
from recbole_vq.store.folder import read_folder, write_folder
from recbole_vq.store.reading import read_manifest

KEPT = Path(__file__).parent
ITEMS = [f"i{number}" for number in range(40)]
forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


def first_format(model, to="model"):
    return Path(shutil.copytree(KEPT / "format_1" / model, to))


def copy_of(model, to="model"):
    """In the current format, unchanged since training, and without times."""
    write_folder(Path(to), read_folder(KEPT / "format_1" / model))
    return Path(to)


def with_parts(content, **parts):
    return replace(content, version=content.version.with_parts(parts))


def with_items(content, **fields):
    corpus = replace(content.corpus, items=replace(content.items, **fields))
    return ModelFolder(corpus, Version.of(corpus, content.info, content.arrays, content.version.tie_order))


def as_new_export(folder, content):
    """As a run with `--overwrite` publishes it."""
    corpus = content.corpus
    provenance = replace(corpus.provenance, export=secrets.token_hex(8), imported_at=time.time())
    publish(Path(folder), content.version, replace(corpus, provenance=provenance))


def stale_files(folder):
    """The files that the manifest does not name."""
    manifest = read_manifest(folder)
    named = {"manifest.json", f"manifest-{manifest.journal}.json", f"journal-{manifest.journal}.sqlite"}
    return files(folder).keys() - named - manifest.files().keys()


def vectors(count, seed=0):
    return np.random.default_rng(seed).standard_normal((count, 16)).astype(np.float32)


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}


def forked(work):
    """The child's exit status is 0 if `work` returns."""
    if not (child := os.fork()):
        try:
            faulthandler.register(signal.SIGALRM, file=2, chain=True)
            signal.alarm(60)
            work()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    return child
