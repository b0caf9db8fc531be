"""Making a folder follow a store, as `--store` does."""

import logging
import time
from pathlib import Path

from recbole_vq.errors import SettingsError, StoreError
from recbole_vq.files import locked
from recbole_vq.serving.changes.live_folder import merge_copies
from recbole_vq.store.backend import Backend
from recbole_vq.store.journal import Place, read_changes
from recbole_vq.store.manifest import Manifest
from recbole_vq.store.opened import Opened, has_writes, read_stored, stored_writers, writers_of
from recbole_vq.store.reading import holds_model, parse_manifest, read_manifest
from recbole_vq.store.replica import Replica, linked_address, require_driver
from recbole_vq.store.shown import ShownFile
from recbole_vq.store.versions import same_version

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_TRIES = 0.5


def follow_store(folder: str | Path, url: str, *, seconds_to_wait: float = 0) -> None:
    """From now on, every change to `folder` goes through the store at `url`, in any process.

    An empty store gets the folder's model, and an empty folder the store's. If both are empty, the first model that
    this process writes there goes to the store. A folder that follows it already can be read while it is down.

    Args:
        folder: A model folder, or the place for one.
        url: As in postgresql://user:password@host/database. Only this process keeps the password.
        seconds_to_wait: For the database to come up, and for another machine to put a model there.
    """
    replica = Replica(Path(folder).expanduser().absolute(), store_address(url))
    is_following = linked_address(replica.folder) == replica.address and holds_model(replica.folder)
    deadline = time.monotonic() + seconds_to_wait
    while True:
        try:
            if _joined(replica, is_following):
                return
            if time.monotonic() >= deadline:
                replica.await_model()
                return
        except StoreError:
            if is_following:
                return
            if time.monotonic() >= deadline:
                raise
        time.sleep(_SECONDS_BETWEEN_TRIES)


def store_address(url: str) -> str:
    """As `address_of`, which only a program that names a store imports."""
    require_driver()
    from recbole_vq.store.postgres.address import address_of

    return address_of(url)


def _joined(replica: Replica, is_following: bool) -> bool:
    """False if neither has a model."""
    folder, database = replica.folder, replica.database
    database.create_tables()
    if database.head():
        if is_following:
            return True
    elif not holds_model(folder):
        return False
    if linked_address(folder) is None:
        merge_copies(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with database.locked(), locked(folder):
        if not database.head():
            opened = Opened(_FirstCommit(replica), read_stored(folder))
            opened.rewrite(same_version(opened.manifest, opened.state.content()))
            ShownFile(folder).start_sharing_anew()
            logger.info(f"{database} now holds the model of {folder}.")
            return True
    with locked(folder):
        if holds_model(folder) and linked_address(folder) != replica.address:
            _require_nothing_of_its_own(replica)
            ShownFile(folder).start_sharing_anew()
        replica.fetch()
    return True


class _FirstCommit(Backend):
    """Puts a folder's next snapshot in a store that has none."""

    def __init__(self, replica: Replica) -> None:
        super().__init__(replica.folder)
        self._replica = replica

    def commit(self, manifest: Manifest, replaces: str | None, after: Place) -> None:
        self._replica.commit(manifest, None, Place())


def _require_nothing_of_its_own(replica: Replica) -> None:
    """The folder is about to be overwritten, so it must be a copy of the store's model as that was at some time."""
    folder, database = replica.folder, replica.database
    own = stored_writers(folder, read_manifest(folder))
    with database.reading():
        head = database.head()
        assert head
        present, first = (parse_manifest(data, database) for data in head)
        changes = read_changes(database.journal(present.journal or ""), Place())[0]
    # A manifest remembers only recent writers, and a machine may start from the same image for years.
    if not (has_writes(writers_of(present, changes), own) or has_writes(writers_of(first, []), own)):
        raise SettingsError(
            f"{database} holds a model already, and {folder} has a model or changes that it lacks. To follow the "
            "store, name an empty folder. To bring this model into it, back it up, and restore the file with --store."
        )
