"""Items' text as TF-IDF vectors, which keep the brands and model numbers that a sentence vector blurs."""

import re
from collections import Counter
from collections.abc import Sequence
from zlib import crc32

import numpy as np

from recbole_vq.kernels.words import word_cosines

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
        self._made = np.zeros(len(texts), dtype=bool)
        self._words = np.zeros((len(texts), _WIDTH), dtype=np.int32)
        self._weights = np.zeros((len(texts), _WIDTH), dtype=np.float32)

    def cosines(self, sources: np.ndarray, shares: np.ndarray, items: np.ndarray) -> np.ndarray:
        """[items, mixes]: each item's cosines with `sources`, summed by `shares` [sources, mixes]."""
        for wanted in (sources, items):
            for item in wanted[~self._made[wanted]].tolist():
                self._make(item)
        return word_cosines(self._words, self._weights, sources, shares, items)

    def _make(self, item: int) -> None:
        rated = ((self._rarities.get(word, self._rarest), word) for word in _words(self._texts[item]))
        if kept := sorted(rated, reverse=True)[:_WIDTH]:
            rarities, words = zip(*kept, strict=True)
            self._words[item, : len(kept)] = words
            self._weights[item, : len(kept)] = rarities
            self._weights[item] /= sum(rarity**2 for rarity in rarities) ** 0.5
        self._made[item] = True


def _words(text: str) -> set[int]:
    """Hashes from 1 up, which are the same in every process."""
    return {1 + crc32(word.encode()) % (2**31 - 1) for word in _WORD.findall(text[:_CHARACTERS].casefold())}
