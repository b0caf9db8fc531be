"""Which files in an output folder a run made. Only those are ever deleted or replaced."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from recbole_vq.errors import SettingsError
from recbole_vq.plugin.settings_files import read_settings
from recbole_vq.ranker.pretrained import FILE
from recbole_vq.store.manifest import MANIFEST

SETTINGS, RESULT, LOG, PER_USER = "settings.yaml", "result.json", "log.txt", "per_user.npz"
MODEL, CHECKPOINTS = "model", "checkpoints"
DATA_DIGEST, INPUT_DIGEST = "checkpoints/data.txt", "checkpoints/inputs.txt"
RANKER = f"{MODEL}/{FILE}"
"""All that the model folder of a pre-trained ranker holds."""
MARK = ".run"
"""Written before any other file, so that what a failed run left is known to be a run's."""


def refuse_foreign(folder: Path) -> None:
    """Raise if a run in `folder` would replace, or mix with, something that no run wrote."""
    names = [] if _made_by_a_run(folder) else [RESULT, PER_USER, CHECKPOINTS, LOG, SETTINGS]
    if not names or (folder / MODEL / MANIFEST).is_file():
        foreign = [name for name in names if (folder / name).exists()]
    else:
        foreign = [name for name in [MODEL, *names] if (folder / name).exists()]
    if foreign:
        raise SettingsError(f"{folder} is no run's folder, and holds {foreign[0]}. Choose another --output.")


def holds_run(folder: Path) -> bool:
    """A run that failed before its first checkpoint left nothing worth keeping."""
    if (folder / RESULT).exists() or (folder / MODEL / MANIFEST).exists():
        return True
    return any(path.suffix == ".pth" for path in run_files(folder))


def run_files(folder: Path) -> Iterator[Path]:
    """The files of the run in `folder` but its model folder, with the settings last, since they name the others."""
    patterns = ["tensorboard/events.out.tfevents.*"]
    with suppress(SettingsError):
        name = re.split("[:.]", str(read_settings(folder / SETTINGS).get("model")))[-1]
        patterns += [f"{draft}{name}{kind}.pth" for draft in ("", ".*.") for kind in ("", ".progress")]
    checkpoints = [path for pattern in patterns for path in sorted((folder / CHECKPOINTS).rglob(pattern))]
    others = [folder / name for name in (RESULT, RANKER, PER_USER, DATA_DIGEST, INPUT_DIGEST, LOG, SETTINGS)]
    return (path for path in [*checkpoints, *others] if path.is_file())


def remove_run(folder: Path) -> None:
    for path in [*run_files(folder)]:
        path.unlink()
        remove_empty(path.parent, folder)


def remove_empty(inner: Path, outer: Path) -> None:
    """Remove `inner`, and each folder around it within `outer`, for as long as they are empty."""
    with suppress(OSError):
        while inner != outer:
            inner.rmdir()
            inner = inner.parent


def _made_by_a_run(folder: Path) -> bool:
    """A folder without the mark is known by what only a run writes."""
    if (folder / MARK).is_file():
        return True
    with suppress(OSError, ValueError):
        if re.fullmatch("[0-9a-f]{16,32}", (folder / DATA_DIGEST).read_text(encoding="utf-8")):
            return True
    with suppress(OSError, ValueError, TypeError):
        return {"protocol", "best_epoch", "peak_memory_mb"} <= {*json.loads((folder / RESULT).read_bytes())}
    return False
