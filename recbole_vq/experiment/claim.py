"""Keeping two commands out of one output folder."""

from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock, Timeout

from recbole_vq.errors import SettingsError


def claim(folder: Path) -> AbstractContextManager[object]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        return FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise SettingsError(f"Another command is using {folder}. Wait for it, or choose another --output.") from error


def is_claimed(folder: Path) -> bool:
    try:
        if folder.is_dir():
            FileLock(folder / ".lock").acquire(timeout=0).lock.release()
    except Timeout:
        return True
    return False
