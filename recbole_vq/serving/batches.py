"""Making the lists that were asked for, a table for each batch."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from recbole_vq.serving.lists import NO_ITEMS, ListMaker

Columns = dict[str, np.ndarray]
"""A table: its text is in arrays of objects."""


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
        columns = {
            "user_id": _objects(names).repeat(lengths),
            "rank": np.arange(1, len(items) + 1) - (lengths.cumsum() - lengths).repeat(lengths),
            "item_id": _objects([served.state.items.ids[item] for item in items]),
            "score": np.concatenate([NO_ITEMS, *(listed.scores for listed in found)], dtype=np.float32),
        }
        if with_text:
            columns["text"] = _objects([served.state.texts[item] for item in items])
        if sources is not None:
            columns["similar_to"] = _objects(sources).repeat(lengths)
        if maker.rules.explain:
            columns["reasons"] = _objects(["; ".join(each) for listed in found for each in listed.reasons])
        yield columns


def _objects(texts: Sequence[str]) -> np.ndarray:
    return np.array(texts, dtype=object)
