"""A folder for one trial's checkpoints, which no other process uses and which does not outlive the trial."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

_PREFIX = ".trial-"


@contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    """Also removes what killed trials left. Each is known by its name, and by its lock being free."""
    for other in folder.glob(_PREFIX + "[0-9a-f]" * 32):
        with suppress(Timeout), _held(other):
            pass
    own = folder / f"{_PREFIX}{uuid.uuid4().hex}"
    with _held(own):
        own.mkdir()
        yield own


@contextmanager
def _held(scratch: Path) -> Iterator[None]:
    lock = scratch.with_name(f"{scratch.name}.lock")
    held = FileLock(lock).acquire(timeout=0)
    try:
        with held:
            yield
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        lock.unlink(missing_ok=True)
