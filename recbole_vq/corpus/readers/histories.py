"""Turning pre-split rows of (user, history, next item) back into the interactions they were cut from."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from sys import intern
from typing import NamedTuple

import numpy as np
import pandas as pd

from recbole_vq.corpus.readers.sessions import Items, join_prefixes
from recbole_vq.errors import DataError

logger = logging.getLogger(__name__)


class _Row(NamedTuple):
    history: Items
    item: str
    part: int
    line: int


class _Unchained(Exception):
    def __init__(self, row: _Row) -> None:
        self.row = row


@dataclass
class _Events:
    """One user's events so far, oldest first."""

    items: list[str] = field(default_factory=list)
    parts: list[int] = field(default_factory=list)
    targets: list[bool] = field(default_factory=list)

    def extend(self, row: _Row, *, may_be_cut: bool) -> None:
        known = _overlap(self.items, row.history)
        if known < len(self.items) and not (may_be_cut and known):
            raise _Unchained(row)
        new = row.history[known:]
        self.items += [*new, row.item]
        self.parts += [row.part] * (len(new) + 1)
        self.targets += [False] * len(new) + [True]


def unroll_histories(
    frames: Sequence[pd.DataFrame],
    *,
    user: str,
    item: str,
    history: str,
    separator: str = " ",
    names: Sequence[str],
    apart: bool = False,
) -> pd.DataFrame:
    """Stitch the rows of the train, (valid,) and test files into events, grouped by user and oldest first.

    The columns are `user`, `item`, "part" (the first frame in which the event appears) and "target" (whether it is a
    row's item there, and not only in a history). Each row's history is exactly what precedes its event in the result.

    Where the user column only counts the rows of each file, every row is a user of its own, named "PART:NUMBER".
    Training rows that each have their own id, but are prefixes of one another, are joined into their sessions.
    With `apart`, no user has two targets in one held-out frame: the earlier ones become users named "USER#PLACE".
    """
    for frame, name in zip(frames, names, strict=True):
        for column in (user, item):
            if len(empty := frame.index[frame[column] == ""]):
                raise DataError(f"{name}, line {empty[0]}: {column} is empty. Fill it in or remove the row.")

    def split(cell: str) -> Items:
        return tuple(map(intern, filter(None, map(str.strip, cell.split(separator)))))

    windows = [max((len(split(cell)) for cell in frame[history]), default=0) for frame in frames]
    # Histories stay unsplit until their user's turn, since a row per prefix is many times the size of the events.
    by_user: dict[str, list[tuple[str, str, int, int]]] = defaultdict(list)
    for part, frame in enumerate(frames):
        for line, who, cell, target in zip(frame.index, frame[user], frame[history], frame[item], strict=True):
            by_user[who].append((cell, target, part, line))

    chains: dict[str, _Events] = {}
    broken: dict[str, _Row] = {}
    for who, cells in by_user.items():
        try:
            chains[who] = _chain([_Row(split(cell), target, part, line) for cell, target, part, line in cells], windows)
        except _Unchained as error:
            broken[who] = error.row
    if broken:
        shared = sum(len(cells) > 1 for cells in by_user.values())
        if 2 * len(broken) <= shared or not all(_counts_rows(frame[user]) for frame in frames):
            who, row = next(iter(broken.items()))
            raise DataError(
                f"{names[row.part]}, line {row.line}: this {history} does not continue the other rows of {user} "
                f"{who!r} ({len(broken):,} users have such a row). A user's rows must be steps along one sequence, "
                f"train before valid before test. Correct the row, or give each separate sequence its own {user}."
            )
        logger.warning(f"{user} only counts the rows of each file, so each row is taken as a user of its own.")
        chains = {
            f"{part}:{who}": _chain([_Row(split(cell), target, part, line)], windows)
            for who, cells in by_user.items()
            for cell, target, part, line in cells
        }
    chains = _with_sessions(chains, windows[0], len(frames[0]), user)
    if apart:
        chains = _one_target_each(chains, windows, user)
    users = np.repeat(np.array(list(chains), dtype=object), [len(events.items) for events in chains.values()])
    return pd.DataFrame(
        {
            user: users,
            item: np.array([value for events in chains.values() for value in events.items], dtype=object),
            "part": np.array([value for events in chains.values() for value in events.parts], dtype=np.int64),
            "target": np.array([value for events in chains.values() for value in events.targets], dtype=bool),
        }
    )


def _with_sessions(chains: dict[str, _Events], window: int, training_rows: int, user: str) -> dict[str, _Events]:
    """Join the training rows, if each is a user of its own and most of them continue another."""
    rows = {who: events.items for who, events in chains.items() if events.parts[-1] == 0 and sum(events.targets) == 1}
    if len(rows) < training_rows or not window or not (joined := join_prefixes(rows, window)):
        return chains
    sessions = {}
    for who, items in joined.items():
        given = len(rows[who]) - 1
        sessions[who] = _Events(items, [0] * len(items), [False] * given + [True] * (len(items) - given))
    logger.info(f"Each training row has its own {user}. The {len(rows):,} rows make {len(sessions):,} sessions.")
    return sessions | {who: events for who, events in chains.items() if who not in rows}


def _one_target_each(chains: dict[str, _Events], windows: list[int], user: str) -> dict[str, _Events]:
    """A ranking is made per user, so a held-out row that its user follows with another needs a user of its own."""
    extra = {}
    for who, events in chains.items():
        for part, window in enumerate(windows[1:], 1):
            places = [place for place, own in enumerate(events.parts) if own == part and events.targets[place]]
            for place in places[:-1]:
                events.targets[place] = False
                items = events.items[max(0, place - window) : place + 1]
                extra[f"{who}#{place}"] = _Events(items, [part] * len(items), [False] * (len(items) - 1) + [True])
    if extra:
        logger.warning(
            f"{len(extra):,} held-out rows are followed by another of their {user}. Each is ranked from its own "
            "history as a new user, whom a model with a vector for each user does not know."
        )
    return chains | extra


def _counts_rows(ids: pd.Series) -> bool:
    return bool(ids.str.isdecimal().all() and (np.diff(np.sort(ids.map(int))) == 1).all())


def _chain(rows: list[_Row], windows: list[int]) -> _Events:
    events = _Events()
    for part, window in enumerate(windows):
        own = [row for row in rows if row.part == part]
        # A history shorter than the longest in its file is whole, so its length is its place in the sequence.
        for row in sorted((row for row in own if len(row.history) < window), key=lambda row: len(row.history)):
            events.extend(row, may_be_cut=False)
        if full := [row for row in own if len(row.history) == window]:
            following = min((row.part for row in rows if row.part > part), default=None)
            later = {row.history[-window:] for row in rows if row.part == following}
            for row in _in_order(full, events.items, later):
                events.extend(row, may_be_cut=True)
    return events


def _in_order(rows: list[_Row], before: list[str], later: set[Items]) -> Iterator[_Row]:
    """Order rows of full-length histories, which the caller appends to `before` as they come.

    A row is an edge from its history to the next one. Repeated items can bring a history round again, so taking any
    row that fits may strand others: the order is an Eulerian trail, found by Hierholzer's algorithm.
    """
    leaving: dict[Items, list[_Row]] = defaultdict(list)
    for row in reversed(rows):
        leaving[row.history].append(row)
    while left := [row for edges in leaving.values() for row in edges]:
        balance = Counter(row.history for row in left)
        balance.subtract(_next_history(row) for row in left)
        starts = list(+balance) or [row.history for row in left]
        if before:
            start = max(starts, key=lambda history: _overlap(before, history))
        elif ends := list(-balance):  # The first trail is the one that the end of no other leads into.
            start = min(starts, key=lambda history: max(_overlap(end, history) for end in ends))
        else:  # A loop can start anywhere, but ends there too, which is where the next file takes over.
            start = max(starts, key=later.__contains__)
        stack: list[_Row] = []
        trail: list[_Row] = []
        while (edges := leaving[_next_history(stack[-1]) if stack else start]) or stack:
            if edges:
                stack.append(edges.pop())
            else:
                trail.append(stack.pop())
        yield from reversed(trail)


def _next_history(row: _Row) -> Items:
    return (*row.history, row.item)[1:]


def _overlap(earlier: Sequence[str], history: Items) -> int:
    """The length of the longest start of `history` with which `earlier` ends."""
    for length in range(min(len(earlier), len(history)), 0, -1):
        if earlier[-length] == history[0] and tuple(earlier[-length:]) == history[:length]:
            return length
    return 0
