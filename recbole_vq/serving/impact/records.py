"""What is recorded of a list that was shown, and of an event that has a list's id or a value."""

import random
import time
from typing import NamedTuple, Self

from pydantic_core import from_json, to_json

from recbole_vq.corpus.erasure import user_number
from recbole_vq.corpus.readers.ids import is_no_id
from recbole_vq.store.shown import NO_USER, Record
from recbole_vq.store.state import State

MODEL = "model"
CONTROL = "control"

_RANDOM = random.Random()


class ShownList(NamedTuple):
    """`control` is the test that was running, as in "Trending:0.1". `offset` is that of the list's page."""

    group: str
    control: str | None
    version: int
    offset: int
    items: list[str]

    @classmethod
    def of(cls, record: Record) -> Self:
        return cls(*from_json(record.facts))


class Response(NamedTuple):
    """With a `weight` of 0, the corpus has no such event. `kind` is "" where the model has none."""

    item: str
    kind: str
    weight: float
    list_id: str | None
    value: float

    @classmethod
    def of(cls, record: Record) -> Self:
        return cls(*from_json(record.facts))


class Viewer(NamedTuple):
    """A user as a `Record` knows them. For a visitor who has signed in, that is the customer."""

    number: int = NO_USER
    erased_until: float = 0.0

    @classmethod
    def of(cls, state: State, user: str | None) -> Self:
        if user is None or is_no_id(user):
            return cls()
        if state.sign_ins:
            [place] = state.users.find([user]).tolist()
            if 0 <= place < len(state.users):
                user = state.users.ids[place]
        number = user_number(user)
        return cls(number, float(state.erasures.get(number, 0)))

    def record(self, name: str, moment: float, placement: str, facts: ShownList | Response) -> Record:
        return Record(name, moment, self.number, self.erased_until, placement, to_json(tuple(facts)).decode())


def new_list_id() -> str:
    """It begins with the time, so that an index of ids grows at its end."""
    return f"{time.time_ns() // 1000:014x}{_RANDOM.getrandbits(40):010x}"
