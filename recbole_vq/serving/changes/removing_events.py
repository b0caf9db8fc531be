"""Taking events out of a folder for good."""

import math
import secrets
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np

from recbole_vq.corpus.corpus import Corpus, Removal, occurring
from recbole_vq.corpus.removal import id_hashes, pair_hashes, removed_rows
from recbole_vq.errors import SettingsError
from recbole_vq.serving.changes.live_folder import LiveFolder
from recbole_vq.serving.changes.placing import placed
from recbole_vq.serving.changes.recording import moment_of
from recbole_vq.serving.ids import Finder, Ids, id_list
from recbole_vq.store.content import USER_PART, ModelFolder, Version
from recbole_vq.store.opened import Opened
from recbole_vq.store.state import State
from recbole_vq.store.versions import same_version

Time = str | float | datetime
_MOST_NAMED = 5


def remove_events(
    live: LiveFolder,
    *,
    after: Time | None = None,
    before: Time | None = None,
    users: Ids | None = None,
    items: Ids | None = None,
    dry_run: bool = False,
    unknown: str = "raise",
) -> dict[str, Any]:
    """Remove the events so far that meet all the given conditions, and describe them.

    The period holds `after` and not `before`. Whatever is imported or merged later loses such events too. With a
    period alone, those are the events that repeat a removed one's user and item, so a corrected import gets in.
    """
    choice = _Choice.checked(after, before, users, items, Finder(unknown))
    if dry_run:
        live.refresh()
        with live.opened.lock:
            corpus = live.opened.state.content().corpus
            removal = choice.removal(live.opened.state)
        return _described(corpus.take(removed_rows(corpus, {"": removal})), len(corpus.events))

    def write(opened: Opened) -> dict[str, Any]:
        content = opened.state.content()
        corpus = content.corpus
        removal = choice.removal(opened.state)
        is_removed = removed_rows(corpus, {"": removal})
        removed = corpus.take(is_removed)
        if removal.users is None and removal.items is None:
            removal = replace(removal, pairs=_pairs_of(removed, opened.state))
        if len(removed.events) == len(corpus.events):
            raise SettingsError("That would remove every event, for good. Narrow it down, and check with --dry_run.")
        if len(removed.events) or removal.pairs is None:
            corpus = replace(corpus.take(~is_removed), removals={**corpus.removals, secrets.token_hex(8): removal})
            opened.rewrite(same_version(opened.manifest, _without_traces(content.version, corpus, removed)))
        return _described(removed, len(content.events))

    return live.as_only_writer(write)


@dataclass(frozen=True)
class _Choice:
    """The caller's conditions. None stands for any."""

    after: float | None
    before: float | None
    users: list[str] | None
    items: list[str] | None
    finder: Finder

    @classmethod
    def checked(
        cls, after: Time | None, before: Time | None, users: Ids | None, items: Ids | None, finder: Finder
    ) -> "_Choice":
        if all(condition is None for condition in (after, before, users, items)):
            raise SettingsError("Say which events to remove, with --after, --before, --user or --item.")
        start = _seconds(after, "after")
        end = _seconds(before, "before")
        if start is not None and end is not None and start >= end:
            raise SettingsError("No time is from --after on and yet before --before. Swap them.")
        return cls(start, end, _ids(users, "user"), _ids(items, "item"), finder)

    def removal(self, state: State) -> Removal:
        """It ends now at the latest, so that it takes no event that is yet to happen."""
        has_period = self.after is not None or self.before is not None
        if has_period and not state.log.timed and state.count_untimed() == len(state.log):
            raise SettingsError("This model's events have no times. Choose them with --user or --item alone.")
        end = math.nextafter(max(state.now(), state.log.latest), math.inf)
        users = items = None
        if self.users is not None:
            known = self.finder.find(state.users, self.users, "user").tolist()
            users = id_hashes([*self.users, *(each for user in known for each in state.ids_of(user))])
        if self.items is not None:
            self.finder.find(state.items, self.items, "item")
            items = id_hashes(self.items)
        return Removal(
            after=-math.inf if self.after is None else self.after,
            before=end if self.before is None else min(self.before, end),
            takes_untimed=not has_period,
            users=users,
            items=items,
        )


def _seconds(value: Time | None, name: str) -> float | None:
    try:
        return None if value is None else moment_of(value).seconds
    except ValueError as error:
        raise SettingsError(f"--{name}: {error}.") from error


def _ids(ids: Ids | None, name: str) -> list[str] | None:
    if ids is None:
        return None
    if not (listed := id_list(ids, name)):
        raise SettingsError(f"--{name} names no id. Give some, or leave it out to mean any {name}.")
    return listed


def _pairs_of(removed: Corpus, state: State) -> np.ndarray:
    """Under each id of their users, since an export may have a customer's events under a visitor's."""
    events = removed.events
    item_count = len(removed.items)
    users, items = np.divmod(np.unique(events.users.astype(np.int64) * item_count + events.items), item_count)
    item_hashes = id_hashes([removed.items.ids[item] for item in items.tolist()])
    ids = [state.ids_of(user) for user in users.tolist()]
    user_hashes = id_hashes([each for own in ids for each in own])
    return pair_hashes(user_hashes, np.repeat(item_hashes, [*map(len, ids)]))


def _without_traces(version: Version, corpus: Corpus, removed: Corpus) -> ModelFolder:
    """A user who has no event left loses their id. The stored code of any other is marked as out of date."""
    is_affected = occurring(removed.events.users, len(corpus.user_ids))
    codes = version.arrays.get(USER_PART, {})
    if "event_counts" in codes:
        counts = codes["event_counts"].copy()
        counts[is_affected[: len(counts)]] = 0
        version = version.with_parts({USER_PART: {**codes, "event_counts": counts}})
    staying = ~is_affected | occurring(corpus.events.users, len(corpus.user_ids))
    return placed(version, corpus.with_users(np.flatnonzero(staying)))


def _described(removed: Corpus, held: int) -> dict[str, Any]:
    events = removed.events
    times = removed.known_times()
    times = times[~np.isnan(times)]
    return {
        "events": len(events),
        "events_left": held - len(events),
        "users": len(np.unique(events.users)),
        "items": len(np.unique(events.items)),
        "first_time": float(times.min()) if len(times) else None,
        "last_time": float(times.max()) if len(times) else None,
        "top_users": _commonest(events.users, removed.user_ids),
        "top_items": _commonest(events.items, removed.items.ids),
    }


def _commonest(numbers: np.ndarray, ids: list[str]) -> dict[str, int]:
    distinct, counts = np.unique(numbers, return_counts=True)
    order = np.argsort(-counts, kind="stable")[:_MOST_NAMED]
    return {ids[distinct[place]]: int(counts[place]) for place in order}
