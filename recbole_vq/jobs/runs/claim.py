"""Keeping two commands out of one output folder."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from recbole_vq.errors import SettingsError
from recbole_vq.files import locked


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        try:
            held.enter_context(locked(folder, wait=False))
        except BlockingIOError as error:
            message = f"Another command is using {folder}. Wait for it, or choose another --output."
            raise SettingsError(message) from error
        yield


def is_claimed(folder: Path) -> bool:
    try:
        if folder.is_dir():
            with locked(folder, wait=False):
                pass
    except BlockingIOError:
        return True
    return False
