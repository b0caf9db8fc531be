"""Between the caller's ids and the numbers that the arrays use."""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np

from recbole_vq.corpus.readers.ids import find_id


class Names:
    """The ids of one kind, "item" or "user", in the order of their numbers. `places` may give a number more ids."""

    def __init__(self, kind: str, ids: Iterable[str]) -> None:
        self.kind, self.ids = kind, list(ids)
        self.places = dict(zip(self.ids, range(len(self.ids)), strict=True))

    def __len__(self) -> int:
        return len(self.ids)

    def numbers(self, ids: Sequence[str]) -> np.ndarray:
        """Each id's number, or -1."""
        places = self.places
        return np.array([places.get(each, -1) for each in ids], dtype=np.int64)

    def find(self, ids: Sequence[str]) -> np.ndarray:
        """As `numbers`, but a whole number is found with or without the ".0" that an export may have given it."""
        places = self.places
        found = [places[each] if each in places else places.get(find_id(each, places), -1) for each in ids]
        return np.array(found, dtype=np.int64)

    def extend(self, ids: Sequence[str]) -> None:
        self.places.update(zip(ids, range(len(self), len(self) + len(ids)), strict=True))
        self.ids += ids


def name_number(name: str) -> int:
    """63 bits that stand for `name`, where the name itself need not or must not be kept."""
    digest = hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest) >> 1
