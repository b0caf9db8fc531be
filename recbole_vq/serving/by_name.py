"""Arguments that give each list its own items, under its user or the name of its history."""

from collections.abc import Mapping

import numpy as np

from recbole_vq.corpus.names import Names
from recbole_vq.errors import DataError
from recbole_vq.serving.ids import Finder, Id, Ids, some

ByName = Ids | Mapping[Id, Ids]


def items_by_list(
    names: list[str], keys: list[str], items: list[np.ndarray], finder: Finder, argument: str
) -> list[np.ndarray]:
    """For each of `names`, the items under that key. A key that names no list is likely misspelt."""
    asked = Names("list", dict.fromkeys(names))
    places = asked.find(keys)
    strays = [keys[at] for at in np.flatnonzero(places < 0)]
    if strays and finder.raising:
        raise DataError(
            f"{argument} has items for {some(strays)}, for whom no list is asked. "
            "Check the spelling, or pass unknown='skip'."
        )
    nothing = np.zeros(0, dtype=np.int64)
    found: dict[int, np.ndarray] = {}
    for place, each in zip(places.tolist(), items, strict=True):
        found[place] = np.append(found.get(place, nothing), each)
    return [found.get(place, nothing) for place in asked.numbers(names).tolist()]
