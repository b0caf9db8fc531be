"""Writing files so that no reader ever sees half of one, and keeping two writers out of one folder."""

import json
import os
import platform
import re
import shutil
import sys
import time
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recbole_vq.errors import RecboleVQError

_DRAFT = re.compile(r"\.draft-(?P<process>\d{1,9})-(?P<machine>[0-9a-f]{8})-[0-9a-f]{8}\..*")
_DAY = 86400
_READY = ".draft-ready"
_REMOVED = ".removed"
_SECONDS_TO_OUTWAIT_A_READER = 5.0
LOCK = ".lock"


@contextmanager
def replacing(path: Path, *, make_folder: bool = True) -> Iterator[Path]:
    """Yield a temporary path that takes the place, and the mode, of `path` if the block ends without an error."""
    path = path.expanduser()
    if path.is_fifo() or path.is_char_device():
        yield path  # A pipe or a device must stay what it is.
        return
    if make_folder:
        path.parent.mkdir(parents=True, exist_ok=True)
    draft = _new_draft(path)
    try:
        if path.is_file():
            draft.touch(mode=0o600)
        yield draft
        _sync(draft)
        _copy_mode(path, draft)
        _once_readers_let_go(lambda: draft.replace(path))
    except OSError as error:
        raise _naming(error, path) from error
    finally:
        draft.unlink(missing_ok=True)


@dataclass(frozen=True)
class FolderDraft:
    """The files that will replace those of the same names in a folder."""

    path: Path

    def file(self, name: str) -> Path:
        return self.path / name

    def remove(self, name: str) -> None:
        self.file(name + _REMOVED).touch()


@contextmanager
def replacing_together(folder: Path) -> Iterator[FolderDraft]:
    """Change several files of `folder` as one, for readers that call `finish_replacing` first. Others are left alone.

    One rename marks the draft as whole. Its files then move into place, which a reader completes after a kill.
    """
    folder.mkdir(parents=True, exist_ok=True)
    draft = _new_draft(folder / "files")
    try:
        draft.mkdir()
        yield FolderDraft(draft)
        finish_replacing(folder)
        with ExitStack() as held:
            for file in draft.iterdir():
                _sync(file)
                _copy_mode(old := folder / file.name, file)
                # Freeing a large file takes milliseconds, which would fall between two moves.
                if os.name == "posix" and old.is_file() and os.access(old, os.R_OK):
                    held.enter_context(old.open("rb"))
            draft.rename(folder / _READY)
            finish_replacing(folder)
    except OSError as error:
        raise _naming(error, folder) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def finish_replacing(folder: Path) -> None:
    ready = folder / _READY
    if not ready.is_dir():
        return
    # Another process may be finishing it too.
    with suppress(FileNotFoundError):
        for file in sorted(ready.iterdir()):
            with suppress(FileNotFoundError):
                if file.suffix == _REMOVED:
                    (folder / file.stem).unlink(missing_ok=True)
                    file.unlink()
                else:
                    file.replace(folder / file.name)
        ready.rmdir()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2) + "\n")


def is_draft(path: Path) -> bool:
    return bool(_DRAFT.fullmatch(path.name))


def delete(path: Path) -> None:
    _once_readers_let_go(lambda: path.unlink(missing_ok=True))


def sync_folder(folder: Path) -> None:
    """Put the folder's names on the disk, so that a power cut cannot undo one rename and keep a later one."""
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _flush(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def locked(folder: Path, *, wait: bool = True) -> Iterator[None]:
    """Be the only holder of `folder`, or without `wait` raise `BlockingIOError`. A killed holder blocks nobody."""
    if sys.platform == "win32":
        from filelock import FileLock, Timeout

        try:
            held = FileLock(folder / LOCK).acquire(timeout=-1 if wait else 0)
        except Timeout as error:
            raise BlockingIOError(f"{folder} is in use") from error
        with held:
            yield
        return
    # filelock would create the folder anew while another is being moved into its place, and it waits by polling.
    import fcntl

    descriptor = os.open(folder / LOCK, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        # Closing alone would leave the lock with any process that was forked meanwhile.
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def _once_readers_let_go(action: Callable[[], object]) -> None:
    """Windows neither deletes nor replaces a file that another process has open, and says so as a refused access."""
    deadline = time.monotonic() + _SECONDS_TO_OUTWAIT_A_READER
    while True:
        try:
            action()
            return
        except PermissionError as error:
            if not getattr(error, "winerror", None) or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def _new_draft(path: Path) -> Path:
    """A hidden name beside `path` that says which process writes it. Drafts of processes that have ended are swept."""
    for other in path.parent.glob(".draft-*"):
        with suppress(OSError):
            if _is_abandoned(other):
                shutil.rmtree(other) if other.is_dir() else other.unlink()
    return path.with_name(f".draft-{os.getpid()}-{_machine()}-{uuid.uuid4().hex[:8]}.{path.name}")


def _is_abandoned(draft: Path) -> bool:
    if not (found := _DRAFT.fullmatch(draft.name)):
        return False
    import psutil  # Most folders hold no draft, and a short command does without the import.

    if found["machine"] == _machine() and not psutil.pid_exists(int(found["process"])):
        return True
    return time.time() - draft.stat().st_mtime > _DAY


def _machine() -> str:
    """A process number means nothing on another machine, or in another container, that shares the folder."""
    return f"{zlib.crc32(platform.node().encode()):08x}"


def _sync(path: Path) -> None:
    with path.open("rb+") as written:
        _flush(written.fileno())


def _flush(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":
        import fcntl

        # There, fsync leaves the data in the drive's own cache. Network volumes refuse the stronger call.
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def _copy_mode(old: Path, new: Path) -> None:
    with suppress(FileNotFoundError, PermissionError):  # Some file systems have no modes.
        shutil.copymode(old, new)


def _naming(error: OSError, path: Path) -> OSError:
    """A failed write names no file. An error of our own says all there is to say."""
    if isinstance(error, RecboleVQError):
        return error
    return type(error)(error.errno, error.strerror or str(error), str(path))
