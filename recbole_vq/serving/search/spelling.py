"""Which words of a catalogue a typed word may stand for, by their spelling alone, in any language."""

import re
import unicodedata
from array import array
from collections import Counter
from os.path import commonprefix

import numpy as np

EXACT = 1.0
OTHER_ENDING = 0.93
"""As "mug" and "mugs", or "box" and "boxes"."""
_CHANGED_ENDING = 0.8
"""As "berry" and "berries"."""
_BEGINNING = 0.6
"""As "choc" of "chocolate"."""
_CORRECTED = 0.95
_STEM = 3
"""Two forms of a word share at least this many letters."""
_USUAL_SHARE = 1 / 50
"""An ending is usual if it has this share of the words that the commonest one has."""
_TWO_TYPOS_FROM = 7
_LONGEST_WORD = 40

# Scripts that put no spaces between words are read a character at a time. Combining marks belong to their word.
_UNSPACED = r"\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0eff])+")
_PLAIN_WORD = re.compile("[a-z0-9]+")
_ACCENTS = re.compile(r"[\u0300-\u036f’]")


def words_of(text: str) -> list[str]:
    """In lower case, and without accents or apostrophes."""
    text = text.casefold().replace("'", "")
    if text.isascii():
        return _PLAIN_WORD.findall(text)
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return _WORD.findall(unicodedata.normalize("NFC", plain).casefold())


class Vocabulary:
    """Words are only added. Each method gives words with their closeness, from 0 to `EXACT`."""

    def __init__(self) -> None:
        self._words: list[str] = []
        self._by_stem: dict[str, list[str]] = {}
        self._letters = array("Q")
        self._lengths = array("q")
        self._ending_counts: Counter[str] = Counter()
        self._words_in_counts = 0

    def add(self, word: str) -> None:
        self._words.append(word)
        self._by_stem.setdefault(word[:_STEM], []).append(word)

    def forms(self, word: str, *, unfinished: bool) -> dict[str, float]:
        """The word, its forms with other endings, and longer words that it begins.

        One or two letters begin too many words to mean any, unless the word may be `unfinished`.
        """
        others = self._by_stem.get(word[:_STEM], [])
        if len(word) < _STEM and unfinished:
            others = [other for stem, own in self._by_stem.items() if stem.startswith(word) for other in own]
        return {other: closeness for other in others if (closeness := self._closeness(word, other))}

    def corrections(self, word: str) -> dict[str, float]:
        """The forms of the words that the fewest typos would turn into this one. A number has none."""
        if not word.isalpha() or not _STEM <= len(word) <= _LONGEST_WORD:
            return {}
        meant = self._within(word, 1)
        if not meant and len(word) > _STEM + 2 and self._is_usual(word[-1]):
            # A typo and an ending, as in "hamers".
            meant = self._within(word[:-1], 1)
        if not meant and len(word) >= _TWO_TYPOS_FROM:
            meant = self._within(word, 2)
        if not meant:
            # As "knives" and "knife".
            meant = [other for other in self._by_stem.get(word[:_STEM], []) if _endings(word, other) == (2, 3)]
        found: dict[str, float] = {}
        for each in meant:
            for form, closeness in self.forms(each, unfinished=False).items():
                if closeness >= OTHER_ENDING:
                    found[form] = max(found.get(form, 0), _CORRECTED * closeness)
        return found

    def _closeness(self, word: str, other: str) -> float:
        if word == other:
            return EXACT
        shorter, longer = _endings(word, other)
        if min(len(word), len(other)) - shorter >= _STEM and word.isalpha() and other.isalpha():
            if shorter == 0 and longer <= 2:
                ending = max(word, other, key=len)[-longer:]
                return OTHER_ENDING if self._is_usual(ending) else _BEGINNING
            if shorter <= 1 and longer == 3:
                return _CHANGED_ENDING
        return _BEGINNING if other.startswith(word) else 0

    def _is_usual(self, ending: str) -> bool:
        """Whether many words come both with and without it. That tells "box-es" from "pet-it" in any language."""
        if len(self._words) > 1.05 * self._words_in_counts:
            known = {word for word in self._words if len(word) >= _STEM and word.isalpha()}
            self._ending_counts = Counter(word[-size:] for word in known for size in (1, 2) if word[:-size] in known)
            self._words_in_counts = len(self._words)
        return 1 + self._ending_counts[ending] >= _USUAL_SHARE * max(self._ending_counts.values(), default=0)

    def _within(self, word: str, typos: int) -> list[str]:
        """A typo adds one letter at most and takes one away, which rules out nearly all words at a glance."""
        new = self._words[len(self._letters) :]
        self._letters.extend(map(_letter_bits, new))
        self._lengths.extend(map(len, new))
        letters = np.array(self._letters, dtype=np.uint64)
        own = np.uint64(_letter_bits(word))
        # In so short a word, any other letter makes another word.
        strays = typos if len(word) > _STEM else 0
        likely = (np.bitwise_count(letters & ~own) <= strays) & (np.bitwise_count(own & ~letters) <= strays)
        likely &= abs(np.array(self._lengths) - len(word)) <= typos
        others = (self._words[number] for number in np.flatnonzero(likely).tolist())
        return [other for other in others if (typos == 1 or other[0] == word[0]) and _is_within(word, other, typos)]


def _endings(word: str, other: str) -> tuple[int, int]:
    """How many letters follow what the two begin with: in the shorter word, and in the longer."""
    shared = len(commonprefix([word, other]))
    shorter, longer = sorted([len(word), len(other)])
    return shorter - shared, longer - shared


def _letter_bits(word: str) -> int:
    return sum({1 << ord(letter) % 64 for letter in word})


def _is_within(word: str, other: str, typos: int) -> bool:
    """Whether so many letters that are added, dropped, changed or swapped with the next turn one into the other."""
    if word == other:
        return True
    if not typos or abs(len(word) - len(other)) > typos:
        return False
    shared = len(commonprefix([word, other]))
    word = word[shared:]
    other = other[shared:]
    rests = [(word[1:], other), (word, other[1:]), (word[1:], other[1:])]
    if word[:2] == other[:2][::-1]:
        rests.append((word[2:], other[2:]))
    return any(_is_within(*rest, typos - 1) for rest in rests)
