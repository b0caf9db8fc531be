"""The changes since a snapshot: numbered entries with digests, in whichever database keeps them."""

import errno
import hashlib
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from recbole_vq.store.change import Change
from recbole_vq.store.manifest import damaged


class Place(NamedTuple):
    """How far a reader has come: the number of changes that it has, and the digest of the last."""

    changes: int = 0
    digest: bytes | None = None


class Entry(NamedTuple):
    """A packed `Change`."""

    digest: bytes
    facts: bytes
    arrays: bytes


class Journal(Protocol):
    """What a database has to do. Its text is what a message calls it."""

    def entries_from(self, first: int) -> list[Entry]:
        """Those numbered `first` or higher. The caller has that one already, so it comes with its digest alone."""

    def extend(self, after: Place, entries: Sequence[Entry]) -> None:
        """Returns once all are on the disk. They are refused if the journal does not end `after` that place."""


def replaced_meanwhile(what: object) -> OSError:
    return OSError(errno.ESTALE, "It was replaced meanwhile", str(what))


def append_change(journal: Journal, after: Place, change: Change) -> Place:
    facts, arrays = change.packed()
    entry = Entry(_digest(after.changes, facts, arrays), facts, arrays)
    journal.extend(after, [entry])
    return Place(after.changes + 1, entry.digest)


def read_entries(journal: Journal, after: Place) -> list[Entry]:
    """Raises if the journal no longer holds what was read up to `after`, as when a backup was copied over it."""
    entries = journal.entries_from(after.changes - 1)
    if after.changes:
        if not entries or entries[0].digest != after.digest:
            raise replaced_meanwhile(journal)
        del entries[0]
    for number, (digest, *data) in enumerate(entries, after.changes):
        if {*map(type, data)} != {bytes} or digest != _digest(number, *data):
            raise damaged(journal)
    return entries


def read_changes(journal: Journal, after: Place) -> tuple[list[Change], Place]:
    entries = read_entries(journal, after)
    if not entries:
        return [], after
    changes = [Change.unpacked(entry.facts, entry.arrays) for entry in entries]
    return changes, Place(after.changes + len(entries), entries[-1].digest)


def _digest(number: int, facts: bytes, arrays: bytes) -> bytes:
    """A database need not notice a flipped bit."""
    return hashlib.sha256(number.to_bytes(8) + facts + arrays).digest()[:16]
