"""Items' text as TF-IDF vectors, which keep the brands and model numbers that a sentence vector blurs."""

import re
from collections import Counter
from collections.abc import Sequence
from zlib import crc32

import numpy as np

from recbole_vq.kernels.words import UNMADE, word_cosines

_WIDTH = 32  # An item keeps its rarest words.
_CHARACTERS = 2000
_SAMPLE = 200_000
# Scripts that put no spaces between words are read a character at a time.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+")


def word_rarities(texts: Sequence[str]) -> dict[str, np.ndarray]:
    """What a model folder keeps: the words of more than one item, sorted, and their rarity, then any other word's."""
    sample = texts[:: 1 + len(texts) // _SAMPLE]
    counts = Counter(word for text in sample for word in _words(text))
    words = sorted(word for word, count in counts.items() if count > 1)
    having = np.array([*(counts[word] for word in words), 1])
    rarities = 1 + np.log((1 + len(sample)) / (1 + having))
    return {"words": np.array(words, dtype=np.int32), "rarities": rarities.astype(np.float32)}


class Words:
    """An item's vector is made when it is first needed, so that a large catalogue loads at once."""

    def __init__(self, texts: Sequence[str], words: np.ndarray, rarities: np.ndarray) -> None:
        self._texts = texts
        self._rarities = dict(zip(words.tolist(), rarities.tolist(), strict=False))
        self._rarest = float(rarities[-1])
        self._numbers: dict[int, int] = {}
        self._slots = np.zeros(0, dtype=np.uint32)
        self._lengths = np.full(len(texts), UNMADE, dtype=np.int8)
        self._words = np.zeros((len(texts), _WIDTH), dtype=np.uint32)
        self._weights = np.zeros((len(texts), _WIDTH), dtype=np.float32)

    def cosines(self, sources: np.ndarray, shares: np.ndarray, items: np.ndarray) -> np.ndarray:
        """[mixes, items]: each item's cosines with `sources`, summed by `shares` [mixes, sources]."""
        bags = self._lengths, self._words, self._weights
        if len(cosines := word_cosines(bags, sources, shares, items, self._slots)):
            return cosines
        wanted = np.concatenate([sources, items])
        for item in set(wanted[self._lengths[wanted] == UNMADE].tolist()):
            self._make(item)
        if len(self._slots) < len(self._numbers):
            self._slots = np.zeros(2 * len(self._numbers), dtype=np.uint32)
        return word_cosines(bags, sources, shares, items, self._slots)

    def _make(self, item: int) -> None:
        rated = ((self._rarities.get(word, self._rarest), word) for word in _words(self._texts[item]))
        if kept := sorted(rated, reverse=True)[:_WIDTH]:
            length = sum(rarity**2 for rarity, _ in kept) ** 0.5
            self._words[item, : len(kept)] = [self._numbers.setdefault(word, len(self._numbers)) for _, word in kept]
            self._weights[item, : len(kept)] = [rarity / length for rarity, _ in kept]
        self._lengths[item] = len(kept)


def _words(text: str) -> set[int]:
    """Hashes from 1 up, which are the same in every process."""
    return {1 + crc32(word.encode()) % (2**31 - 1) for word in _WORD.findall(text[:_CHARACTERS].casefold())}
