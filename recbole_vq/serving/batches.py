"""Making the lists that were asked for, a table for each batch."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from recbole_vq.serving.lists import ListMaker, RankedList
from recbole_vq.serving.queries import NO_ITEMS
from recbole_vq.serving.reasons import as_evidence, worded
from recbole_vq.store.state import State

Columns = dict[str, np.ndarray]
"""A table: its text and its evidence are in arrays of objects."""


class Asked(NamedTuple):
    """A request and a user's id for each list. With `sources`, the requests are items, and these are their ids."""

    requests: Any
    names: list[str]
    sources: list[str] | None = None

    def parts(self, size: int) -> Iterator["Asked"]:
        """At least one."""
        for start in range(0, max(len(self.names), 1), size):
            part = slice(start, start + size)
            sources = None if self.sources is None else self.sources[part]
            yield Asked(self.requests[part], self.names[part], sources)


def made_here(maker: ListMaker, asked: Asked) -> Iterator[Columns]:
    """The lock is free between batches, so a slow reader holds up no change."""
    served = maker.served
    make = maker.next_items if asked.sources is None else maker.similar_items
    with served.lock:
        size = maker.batch_size
        with_text = served.state.has_text
    for requests, names, sources in asked.parts(size):
        with served.lock:
            found = make(requests) if names else []
        lengths = np.array([len(listed.items) for listed in found], dtype=np.int64)
        items = np.concatenate([NO_ITEMS, *(listed.items for listed in found)]).tolist()
        places = np.arange(len(items)) - (lengths.cumsum() - lengths).repeat(lengths)
        columns = {
            "user_id": objects(names).repeat(lengths),
            "rank": places + 1 + min(maker.rules.offset, len(served.state.items)),
            "item_id": objects([served.state.items.ids[item] for item in items]),
            "score": np.concatenate([NO_ITEMS, *(listed.scores for listed in found)], dtype=np.float32),
        }
        if with_text:
            columns["text"] = objects([served.state.texts[item] for item in items])
        if sources is not None:
            columns["similar_to"] = objects(sources).repeat(lengths)
        if maker.rules.explain:
            columns |= _explanations(served.state, items, found)
        yield columns


def _explanations(state: State, items: list[int], found: list[RankedList]) -> Columns:
    reasons = [own for listed in found for own in listed.reasons]
    pairs = zip(items, reasons, strict=True)
    return {
        "reasons": objects(["; ".join(worded(state, reason) for reason in own) for own in reasons]),
        "evidence": objects([[as_evidence(state, reason, item) for reason in own] for item, own in pairs]),
    }


def objects(cells: Sequence[object]) -> np.ndarray:
    return np.fromiter(cells, dtype=object, count=len(cells))
