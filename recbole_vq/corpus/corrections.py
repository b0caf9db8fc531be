"""What was done to a corpus's events by hand, and so must be done to every export, copy and backup that meets it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from recbole_vq.corpus.corpus import Corpus, SignIn
from recbole_vq.corpus.erasure import Erasures, erase, newer_erasures, user_number
from recbole_vq.corpus.removal import Removals, without_removed
from recbole_vq.corpus.visitors import SignIns, all_sign_ins, with_sign_ins


@dataclass(frozen=True)
class Corrections:
    """Users who were erased, events that were removed, and visitors who were merged into customers."""

    erasures: Erasures = field(default_factory=dict)
    removals: Removals = field(default_factory=dict)
    sign_ins: SignIns = field(default_factory=dict)

    @classmethod
    def of(cls, corpus: Corpus) -> Self:
        return cls(corpus.erasures, corpus.removals, corpus.sign_ins)

    def __or__(self, other: "Corrections") -> "Corrections":
        """Those of both. An erasure in one takes all the ids that the other had merged with that user by then."""
        erasures = {**self.erasures, **newer_erasures(other.erasures, self.erasures)}
        ours = self.sign_ins
        theirs = other.sign_ins
        while reached := _reached([*ours.items(), *theirs.items()], erasures):
            erasures |= newer_erasures(reached, erasures)
            ours = _not_ended(ours, reached)
            theirs = _not_ended(theirs, reached)
        return Corrections(erasures, {**self.removals, **other.removals}, all_sign_ins(ours, theirs))

    def applied_to(self, corpus: Corpus) -> Corpus:
        """They must hold its own. Erasures and removals name the ids that the events came under, so they go first."""
        corpus = erase(corpus, self.erasures)
        corpus = without_removed(corpus, self.removals)
        return with_sign_ins(corpus, self.sign_ins)


def corrected(corpus: Corpus, corrections: Corrections) -> Corpus:
    return (Corrections.of(corpus) | corrections).applied_to(corpus)


def _reached(sign_ins: Sequence[tuple[str, SignIn]], erasures: Erasures) -> dict[int, float]:
    """The erasures of both ids of each sign-in that an erasure of either has followed."""
    reached: dict[int, float] = {}
    for visitor, sign_in in sign_ins if erasures else ():
        numbers = user_number(visitor), user_number(sign_in.customer)
        until = max(erasures.get(number, -math.inf) for number in numbers)
        if until >= sign_in.time:
            reached |= newer_erasures(dict.fromkeys(numbers, until), reached)
    return reached


def _not_ended(sign_ins: SignIns, reached: Erasures) -> SignIns:
    """A sign-in has ended once both its ids are erased."""
    return {
        visitor: sign_in
        for visitor, sign_in in sign_ins.items()
        if any(reached.get(user_number(user), -math.inf) < sign_in.time for user in (visitor, sign_in.customer))
    }
