"""What was done to a corpus's events by hand, and so must be done to every export, copy and backup that meets it."""

import math
from dataclasses import dataclass, field
from typing import Self

from recbole_vq.corpus.corpus import Corpus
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
        ours = _without_erased(self.sign_ins, erasures)
        theirs = _without_erased(other.sign_ins, erasures)
        sign_ins = _without_erased(all_sign_ins(ours, theirs), erasures)
        return Corrections(erasures, {**self.removals, **other.removals}, sign_ins)


def corrected(corpus: Corpus, corrections: Corrections) -> Corpus:
    """Erasures and removals name the ids that the events came under, so they go before the sign-ins."""
    both = Corrections.of(corpus) | corrections
    corpus = erase(corpus, both.erasures)
    corpus = without_removed(corpus, both.removals)
    return with_sign_ins(corpus, both.sign_ins)


def _without_erased(sign_ins: SignIns, erasures: dict[int, float]) -> SignIns:
    """The sign-ins that no erasure followed. Both ids of each other one are added to `erasures`."""
    if not erasures:
        return sign_ins
    kept = dict(sign_ins)
    while True:
        ended = {}
        for visitor, sign_in in kept.items():
            until = max(erasures.get(user_number(user), -math.inf) for user in (visitor, sign_in.customer))
            if until >= sign_in.time:
                ended[visitor] = until
        if not ended:
            return kept
        for visitor, until in ended.items():
            numbers = map(user_number, (visitor, kept.pop(visitor).customer))
            erasures |= newer_erasures(dict.fromkeys(numbers, until), erasures)
