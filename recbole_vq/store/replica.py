"""A folder that follows a store: a database that has the same snapshot and journal, for any number of machines.

Each change is committed there first, and then copied into the folder. So the folder stays a whole model folder, and
whatever reads one needs no database.
"""

import errno
import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from recbole_vq.errors import ModelFolderError, SettingsError, StoreError
from recbole_vq.files import locked, write_json
from recbole_vq.store.backend import Backend
from recbole_vq.store.journal import Entry, Journal, Place, read_entries
from recbole_vq.store.manifest import Manifest, damaged
from recbole_vq.store.opened import Stamp, overwritten_twins, stamp_of, stored_writers
from recbole_vq.store.reading import NewerFormat, holds_model, is_whole, parse_manifest, read_manifest
from recbole_vq.store.sqlite import SqliteJournal
from recbole_vq.store.writing import copy_snapshot, sweep, write_twin

if TYPE_CHECKING:
    from recbole_vq.store.postgres.shown import SharedRecords

logger = logging.getLogger(__name__)

LINK = "store.json"

_awaited: dict[Path, str] = {}
"""The stores of folders that this process is yet to make. Nothing is written until there is a model."""


def backend_of(folder: Path) -> Backend:
    address = _awaited.get(folder.resolve()) if _awaited else None
    address = address or linked_address(folder)
    return Backend(folder) if address is None else Replica(folder, address)


def linked_address(folder: Path) -> str | None:
    """That of the store which the folder follows."""
    try:
        address = json.loads((folder / LINK).read_bytes())["postgresql"]
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, KeyError, TypeError):
        address = None
    if not isinstance(address, str):
        raise StoreError(f"{folder / LINK} is damaged. Delete it, and give --store again.")
    return address


def shared_records(folder: Path) -> "SharedRecords | None":
    """The records of shown lists in the store that the folder follows, on a connection of their own."""
    if (address := linked_address(folder)) is None:
        return None
    require_driver()
    from recbole_vq.store.postgres.shown import SharedRecords

    return SharedRecords(address)


def require_driver() -> None:
    if not find_spec("psycopg"):
        raise SettingsError(
            'A store needs psycopg. Install the extra: pip install ".[postgres]" in the folder of recbole-vq.'
        )


class Replica(Backend):
    """`address` is from `address_of`."""

    def __init__(self, folder: Path, address: str) -> None:
        require_driver()
        from recbole_vq.store.postgres.database import Database

        super().__init__(folder)
        self.address = address
        self.database: Database = Database(address)
        self._journal_name: tuple[Stamp | None, str | None] = (None, None)
        self._is_out_of_reach = False

    def pull(self) -> None:
        if self._is_awaited() and not self.database.head():
            return
        with suppress(_OtherSnapshot):
            if not self._news()[2]:
                return
        if self._is_awaited():
            self.folder.mkdir(parents=True, exist_ok=True)
        with locked(self.folder):
            self._pull()

    def pull_if_possible(self) -> None:
        try:
            self.pull()
        except (ModelFolderError, OSError) as error:
            if not self._is_out_of_reach:
                logger.warning(f"Going on with the model as {self.folder} has it. {error}")
            self._is_out_of_reach = True
        else:
            if self._is_out_of_reach:
                logger.info(f"{self.folder} follows its store again.")
            self._is_out_of_reach = False

    def mend(self) -> bool:
        if self._is_awaited():
            return False
        with locked(self.folder):
            self._require_link()
            self.fetch(trusting=False)
        return True

    @contextmanager
    def writing(self) -> Iterator[None]:
        # In this order, a writer that waits for another machine does not keep this one's readers from pulling.
        with self.database.locked(), locked(self.folder):
            if not self._is_awaited() or self.database.head():
                self._pull()
            yield

    def journal(self, name: str) -> Journal:
        return _Mirrored(self.database.journal(name), SqliteJournal.named(self.folder, name))

    def commit(self, manifest: Manifest, replaces: str | None, after: Place) -> None:
        self.database.put_snapshot(self.folder, manifest, replaces, after)
        self._link()

    def await_model(self) -> None:
        """Let this process take the folder, which holds no model yet, for one that follows the store."""
        _awaited[self.folder.resolve()] = self.address

    def fetch(self, *, trusting: bool = True) -> None:
        """Copy the store's snapshot and journal over the folder's, for the holder of its lock.

        With `trusting`, a part that the folder has is not checked. Should the folder hold writes that the store has
        lost, their files stay, and are merged back when it is next opened.
        """
        database = self.database
        with database.reading():
            if not (head := database.head()):
                raise StoreError(f"{database} holds no model. Give --store with a folder that does, to put it there.")
            manifest = parse_manifest(head.manifest, database)
            if not manifest.journal:
                raise damaged(database)
            lacking = {
                name: database.pieces(name)
                for name, (_, digest) in manifest.files().items()
                if not (self.folder / name).exists() or not (trusting or is_whole(self.folder / name, digest))
            }
            entries = read_entries(database.journal(manifest.journal), Place())
            self._link()
            self._keep_what_was_lost(manifest, entries)
            copy_snapshot(self.folder, manifest, lacking, entries)
        if not any(overwritten_twins(self.folder, manifest, stored_writers(self.folder, manifest))):
            sweep(self.folder, manifest)

    def _link(self) -> None:
        """Record the store in the folder."""
        if linked_address(self.folder) != self.address:
            write_json(self.folder / LINK, {"postgresql": self.address})
        _awaited.pop(self.folder.resolve(), None)

    def _keep_what_was_lost(self, manifest: Manifest, entries: list[Entry]) -> None:
        """After a failover, the store may have the folder's snapshot with only the start of its journal."""
        with suppress(ModelFolderError, FileNotFoundError):
            own = read_entries(SqliteJournal.named(self.folder, manifest.journal or ""), Place())
            if own != entries[: len(own)]:
                write_twin(self.folder, manifest, own)

    def _pull(self) -> None:
        """For the holder of the folder's lock."""
        self._require_link()
        try:
            journal, end, entries = self._news()
        except _OtherSnapshot:
            self.fetch()
            return
        if entries:
            journal.extend(end, entries)

    def _news(self) -> tuple[SqliteJournal, Place, list[Entry]]:
        """The folder's journal, where it ends, and the store's entries after that."""
        try:
            name = self._present_journal()
            journal = SqliteJournal.named(self.folder, name)
            end = journal.end()
        except NewerFormat:
            raise
        except (ModelFolderError, FileNotFoundError) as error:
            raise _OtherSnapshot from error
        try:
            return journal, end, read_entries(self.database.journal(name), end)
        except OSError as error:
            if error.errno == errno.ESTALE:
                raise _OtherSnapshot from error
            raise

    def _present_journal(self) -> str:
        stamp = stamp_of(self.folder)
        if stamp is None or stamp != self._journal_name[0]:
            self._journal_name = stamp, read_manifest(self.folder).journal
        return self._journal_name[1] or ""

    def _is_awaited(self) -> bool:
        return bool(_awaited) and _awaited.get(self.folder.resolve()) == self.address and not holds_model(self.folder)

    def _require_link(self) -> None:
        """A folder that was moved into this one's place is not to be overwritten."""
        if not self._is_awaited() and linked_address(self.folder) != self.address:
            raise StoreError(
                f"{self.folder} was replaced by a folder that does not follow the store ({self.address}). Put the "
                "old one back, and bring a model into a store with fit or restore."
            )


class _OtherSnapshot(Exception):
    """The store's journal does not go on from the folder's."""


@dataclass(frozen=True)
class _Mirrored:
    """A `Journal` that is read from the folder, and written to the store first."""

    shared: Journal
    own: SqliteJournal

    def __str__(self) -> str:
        return str(self.own)

    def entries_from(self, first: int) -> list[Entry]:
        return self.own.entries_from(first)

    def extend(self, after: Place, entries: Sequence[Entry]) -> None:
        self.shared.extend(after, entries)
        try:
            self.own.extend(after, entries)
        except (ModelFolderError, OSError) as error:
            # The change is made, so its writer must not make it again. The next pull brings it.
            logger.warning(f"The change is in the store, but could not be copied into the folder: {error}")
