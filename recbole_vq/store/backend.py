"""Where a folder's changes are committed. By default that is the folder itself; `replica.py` has the other way."""

from contextlib import AbstractContextManager
from pathlib import Path

from recbole_vq.files import locked
from recbole_vq.store.journal import Journal, Place
from recbole_vq.store.manifest import Manifest
from recbole_vq.store.sqlite import SqliteJournal


class Backend:
    """The folder is the only copy, so there is nothing to fetch and nobody else to tell."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def pull(self) -> None:
        """Bring the folder's files up to date."""

    def pull_if_possible(self) -> None:
        """As `pull`, for a reader who can go on without. An outage gets one warning."""

    def mend(self) -> bool:
        """Replace the folder's damaged files, and say whether there is anywhere to take them from."""
        return False

    def writing(self) -> AbstractContextManager[None]:
        """Be the only writer, of a folder that is up to date."""
        return locked(self.folder)

    def journal(self, name: str) -> Journal:
        return SqliteJournal.named(self.folder, name)

    def commit(self, manifest: Manifest, replaces: str | None, after: Place) -> None:
        """Called when a snapshot's parts are written. It holds the journal that it `replaces`, `after` that place."""
