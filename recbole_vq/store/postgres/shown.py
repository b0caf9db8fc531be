"""The records of shown lists in a store, through which the folders of many machines get each other's."""

from collections.abc import Sequence

from recbole_vq.corpus.erasure import Erasures
from recbole_vq.store.postgres.session import Session
from recbole_vq.store.shown import ROWS_AT_A_TIME, Record, ShownFile, oldest_kept

_SECONDS_FOR_BULK = 60
# Senders take turns, so a record is committed only after all of a lower number. The journal has another lock.
_TAKE_TURN = "SELECT pg_advisory_xact_lock('recbole_vq_shown'::regclass::oid::bigint)"
# Numbers start from the clock, so that a database which has lost commits does not give theirs out again.
_SEND = """
    WITH added AS (
        INSERT INTO recbole_vq_shown
        SELECT place + (
            SELECT greatest(max(number), (extract(epoch FROM now()) * 1e6)::bigint) FROM recbole_vq_shown
        ), id, time, user_hash, erased_until, placement, facts
        FROM unnest(%b::text[], %b::float8[], %b::bigint[], %b::float8[], %b::bytea[], %b::bytea[])
        WITH ORDINALITY AS new (id, time, user_hash, erased_until, placement, facts, place)
        ON CONFLICT DO NOTHING RETURNING number
    ) SELECT coalesce(max(number), 0) FROM added
"""
_FETCH = "SELECT * FROM recbole_vq_shown WHERE number > %s ORDER BY number LIMIT %s"
_ERASE = """
    DELETE FROM recbole_vq_shown USING unnest(%b::bigint[], %b::float8[]) AS erased (hash, until)
    WHERE user_hash = hash AND erased_until < until
"""


class SharedRecords:
    """For one thread at a time. Every step is safe to repeat."""

    def __init__(self, address: str) -> None:
        self._session = Session(address)

    def exchange(self, file: ShownFile) -> None:
        """Send the records and erasures that the store lacks, and fetch the records that the file lacks."""
        while True:
            unsent = file.unsent()
            if unsent.erasures:
                self.erase(unsent.erasures)
            fetched, last = self._swap(unsent.records, unsent.progress.fetched)
            if fetched or unsent.records or unsent.erasures:
                file.settle(unsent, fetched, last)
            if max(len(fetched), len(unsent.records)) < ROWS_AT_A_TIME:
                return

    def has_user(self, user: int) -> bool:
        return bool(self._session.run("SELECT 1 FROM recbole_vq_shown WHERE user_hash = %s LIMIT 1", [user]))

    def erase(self, erasures: Erasures) -> None:
        self._session.run(_ERASE, [[*erasures], [*map(float, erasures.values())]], seconds=_SECONDS_FOR_BULK)

    def expire(self) -> None:
        self._session.run("DELETE FROM recbole_vq_shown WHERE time < %s", [oldest_kept()], seconds=_SECONDS_FOR_BULK)

    def _swap(self, records: Sequence[Record], after: int) -> tuple[list[Record], int]:
        """Send `records`. Returns a page of those `after` this number, and the number from which to go on."""
        if not records:
            return self._fetch(after)
        # As bytes, text does not depend on the database's encoding.
        rows = [(*record[:4], record.placement.encode(), record.facts.encode()) for record in records]
        with self._session.held("BEGIN", "COMMIT"):
            self._session.run(_TAKE_TURN)
            fetched, last = self._fetch(after)
            [[last_sent]] = self._session.run(_SEND, [*map(list, zip(*rows, strict=True))])
        if len(fetched) < ROWS_AT_A_TIME:
            # Nothing lies between those and our own, which need not come back.
            last = max(last, last_sent)
        return fetched, last

    def _fetch(self, after: int) -> tuple[list[Record], int]:
        rows = self._session.run(_FETCH, [after, ROWS_AT_A_TIME])
        records = [Record._make([*row[1:5], row[5].decode(), row[6].decode()]) for row in rows]
        return records, rows[-1][0] if rows else after
