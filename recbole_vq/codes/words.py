"""The words of an item's text, and the positions of a code that name them.

A sentence vector blurs brands, sizes and ingredients. A byte that names the word itself lets a network learn from it.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from zlib import crc32

import numpy as np

NO_WORD = 0
"""The byte of an item that has none of a position's words. No word has this hash."""
_BYTES = 256
_CHARACTERS = 2000
_SAMPLE = 200_000
_COMMONEST = 0.2
"""A word of more than this share of the items says little about any of them."""
# Scripts that put no spaces between words are read a character at a time.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+")


def words_of(text: str) -> set[int]:
    """Hashes from 1 up, which are the same in every process."""
    return {1 + crc32(word.encode()) % (2**31 - 1) for word in _WORD.findall(text[:_CHARACTERS].casefold())}


def sample_of(texts: Sequence[str]) -> slice:
    """Those of a catalogue's texts in which its words are counted."""
    return slice(None, None, 1 + len(texts) // _SAMPLE)


def rarities_of(having: np.ndarray, items: int) -> np.ndarray:
    """The inverse document frequencies of words, from how many of the `items` have each."""
    return 1 + np.log((1 + items) / (1 + having))


def fit_lexicon(texts: Sequence[str], counts: np.ndarray, positions: int) -> np.ndarray:
    """int32 [positions, 256]: the word that each byte names. It has no rows if no word is worth a byte.

    The words are those that the items' `counts` of events can teach most about, commonest first. Each goes to the
    position where the fewest of its items have a word already, since an item can name only one there.
    """
    sample = sample_of(texts)
    items_with = _items_by_word(texts[sample])
    evidence = np.sqrt(counts[sample] + 1.0)
    useful = [word for word, items in items_with.items() if 1 < len(items) <= _COMMONEST * len(evidence)]
    useful.sort(key=lambda word: (-evidence[items_with[word]].sum(), word))
    lexicon = np.full((positions if useful else 0, _BYTES), NO_WORD, dtype=np.int32)
    is_taken = np.zeros((len(evidence), positions), dtype=bool)
    sizes = np.ones(positions, dtype=np.int64)
    for word in useful[: positions * (_BYTES - 1)]:
        items = items_with[word]
        clashes = np.where(sizes < _BYTES, is_taken[items].sum(0), np.inf)
        position = clashes.argmin()
        lexicon[position, sizes[position]] = word
        sizes[position] += 1
        is_taken[items, position] = True
    return lexicon


def word_codes(lexicon: np.ndarray, texts: Sequence[str]) -> np.ndarray:
    """uint8 [texts, positions]. Of two words at one position, an item names the later, which is the rarer."""
    places = {word: place for place, word in enumerate(lexicon.ravel().tolist()) if word != NO_WORD}
    codes = np.full((len(texts), len(lexicon)), NO_WORD, dtype=np.uint8)
    for code, text in zip(codes, texts, strict=True):
        for place in sorted(places[word] for word in words_of(text) if word in places):
            position, byte = divmod(place, _BYTES)
            code[position] = byte
    return codes


def byte_rarities(codes: np.ndarray) -> np.ndarray:
    """[positions, 256]: the inverse document frequency of each word in `codes`, and 0 for any other byte.

    They are scaled so that the squares of an item's add up to 1 on average.
    """
    having = np.stack([np.bincount(column, minlength=_BYTES) for column in codes.T])
    having[:, NO_WORD] = 0
    rarities = (having > 0) * rarities_of(having, len(codes))
    mean_square = (having * rarities**2).sum() / len(codes)
    return rarities / (np.sqrt(mean_square) or 1.0)


def _items_by_word(texts: Sequence[str]) -> dict[int, list[int]]:
    items_with = defaultdict(list)
    for item, text in enumerate(texts):
        for word in words_of(text):
            items_with[word].append(item)
    return items_with
