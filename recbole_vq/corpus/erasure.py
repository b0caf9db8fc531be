"""Erased users. Only a hash of each id is kept, with a time, so that no old row brings them back."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from recbole_vq.corpus.corpus import LIVE, Corpus, SignIn, occurring
from recbole_vq.corpus.names import name_number

Erasures = Mapping[int, float]
"""By `user_number`, the time up to which that user's events are erased."""

LARGEST_ZONE_OFFSET = 14 * 3600
"""A local time that is read as UTC can look this much later than it was."""


def user_number(user: str) -> int:
    """All that is kept of an erased user's id. Another export may spell it with or without a ".0"."""
    bare = user.removesuffix(".0")
    return name_number(bare if bare.isdigit() else user)


def erased_until(user_ids: Sequence[str], erasures: Erasures) -> np.ndarray:
    """float64 [users], with NaN for those who were never erased."""
    if not erasures:
        return np.full(len(user_ids), np.nan)
    return np.array([erasures.get(user_number(user), np.nan) for user in user_ids], dtype=np.float64)


def outlives_erasure(until: np.ndarray, times: np.ndarray, is_local: np.ndarray | bool) -> np.ndarray:
    """[events] of bool, from each event's `erased_until` and time. An event with no time may be an old one."""
    return np.isnan(until) | (times > until + LARGEST_ZONE_OFFSET * is_local)


def newer_erasures(erasures: Erasures, than: Erasures) -> dict[int, float]:
    return {user: until for user, until in erasures.items() if than.get(user, -np.inf) < until}


def erase(corpus: Corpus, erasures: Erasures, *, whole: bool = False) -> Corpus:
    """Without each of these users' events up to their time or, with `whole`, without any.

    A user who has no event left loses their id. Erasures that the corpus has had already change nothing.
    """
    pending = erasures if whole else newer_erasures(erasures, corpus.erasures)
    if not pending:
        return corpus
    corpus = replace(corpus, erasures={**corpus.erasures, **newer_erasures(pending, corpus.erasures)})
    if whole:
        corpus = replace(corpus, sign_ins=_sign_ins_of_others(corpus, pending))
    until = erased_until(corpus.user_ids, pending)
    is_named = ~np.isnan(until)
    if not is_named.any():
        return corpus
    users = corpus.events.users
    kept = ~is_named[users]
    if not whole:
        theirs = np.flatnonzero(~kept)
        is_local = corpus.provenance.has_local_times & ((corpus.origins[theirs] & LIVE) == 0)
        kept[theirs] = outlives_erasure(until[users[theirs]], corpus.known_times()[theirs], is_local)
    corpus = corpus.take(kept)
    staying = ~is_named | occurring(corpus.events.users, len(corpus.user_ids))
    return corpus.with_users(np.flatnonzero(staying))


def _sign_ins_of_others(corpus: Corpus, erasures: Erasures) -> dict[str, SignIn]:
    return {
        visitor: sign_in
        for visitor, sign_in in corpus.sign_ins.items()
        if user_number(visitor) not in erasures and user_number(sign_in.customer) not in erasures
    }
