"""An inverted index of the items' words: those of their text, and of their attributes that are text."""

import math
from array import array
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from recbole_vq.serving.search.spelling import OTHER_ENDING, Vocabulary, words_of
from recbole_vq.store.log import padded
from recbole_vq.store.state import State

MOST_WORDS = 20
"""A query is read by this many of its words."""
_CHARACTERS = 2000
_FULL_LENGTH = 4
"""A shorter word weighs less: in any language, those are mostly the ones that join others."""
_MOST_FORMS = 1000


class WordMatch(NamedTuple):
    """`closeness` [items] is 0 for an item that lacks the word. `weight` grows with its rarity."""

    closeness: np.ndarray
    weight: float


Columns = dict[str | None, np.ndarray]
"""[items] of text: the items' own under None, and each attribute's under its name."""


def searched_columns(state: State) -> Columns:
    """Later changes to the state leave them as they are."""
    columns: Columns = {None: np.array(state.texts, dtype=object)}
    for name, kind in state.attribute_types.items():
        if kind in ("text", "list"):
            columns[name] = state.attributes[name]
    return columns


class WordIndex:
    """It outlives changes to the items, and reads again only those whose words may have changed."""

    def __init__(self) -> None:
        self._vocabulary = Vocabulary()
        self._postings: dict[str, array] = {}
        self._columns: Columns = {}
        self.lengths = np.zeros(0, dtype=np.int32)
        """[items]: how many different words each has."""

    @property
    def has_words(self) -> bool:
        return bool(self._postings)

    def catch_up(self, columns: Columns) -> None:
        old_count = len(self.lengths)
        changed = np.zeros(len(columns[None]), dtype=bool)
        changed[old_count:] = True
        for name, column in columns.items():
            changed[:old_count] |= column[:old_count] != self._columns.get(name, "")
        self._remove(np.flatnonzero(changed[:old_count]))
        self._columns = columns
        self.lengths = padded(self.lengths, len(changed), 0)
        self._add(np.flatnonzero(changed))

    def match(self, word: str, *, unfinished: bool = False, may_be_typo: bool = True) -> WordMatch:
        """A word is taken for a typo only if no item has it, with this ending or another."""
        forms = self._in_use(self._vocabulary.forms(word, unfinished=unfinished))
        if may_be_typo and max(forms.values(), default=0) < OTHER_ENDING:
            forms = self._in_use(self._vocabulary.corrections(word)) | forms
        closeness = np.zeros(len(self.lengths), dtype=np.float32)
        # The closest are written last, so they stand.
        for form in sorted(forms, key=lambda form: (forms[form], len(self._postings[form])))[-_MOST_FORMS:]:
            closeness[np.array(self._postings[form])] = forms[form]
        weight = self._rarity(int(np.count_nonzero(closeness))) * min(1, len(word) / _FULL_LENGTH)
        return WordMatch(closeness, weight)

    def coverage(self, words: list[str], real_words: Collection[str] = ()) -> np.ndarray:
        """float32 [items]: the share of `words` that each item has, by weight. None of `real_words` is a typo."""
        covered = np.zeros(len(self.lengths), dtype=np.float32)
        total = 0.0
        for word in [*dict.fromkeys(words)][:MOST_WORDS]:
            closeness, weight = self.match(word, unfinished=word == words[-1], may_be_typo=word not in real_words)
            closeness *= weight
            covered += closeness
            total += weight
        return covered / np.float32(total or 1)

    def likeness(self, item: int) -> np.ndarray:
        """float32 [items]: how much of this item's rarest words each has, over the root of its own number of words."""
        [words] = self._words_of(np.array([item]))
        shared = np.zeros(len(self.lengths), dtype=np.float32)
        for word in sorted(words, key=lambda word: (len(self._postings[word]), word))[:MOST_WORDS]:
            items = np.array(self._postings[word])
            shared[items] += self._rarity(len(items))
        return shared / np.sqrt(np.maximum(self.lengths, 1), dtype=np.float32)

    def _rarity(self, count: int) -> float:
        return math.log(1 + len(self.lengths) / max(count, 1))

    def _in_use(self, forms: dict[str, float]) -> dict[str, float]:
        return {form: closeness for form, closeness in forms.items() if self._postings[form]}

    def _words_of(self, items: np.ndarray) -> Iterator[set[str]]:
        for cells in zip(*(column[items] for column in self._columns.values()), strict=True):
            yield set(words_of(" ".join([cell[:_CHARACTERS] for cell in cells])))

    def _add(self, items: np.ndarray) -> None:
        postings = self._postings
        for item, words in zip(items.tolist(), self._words_of(items), strict=True):
            self.lengths[item] = len(words)
            for word in words:
                if word not in postings:
                    postings[word] = array("i")
                    self._vocabulary.add(word)
                postings[word].append(item)

    def _remove(self, items: np.ndarray) -> None:
        stays = np.ones(len(self.lengths), dtype=bool)
        stays[items] = False
        for word in set().union(*self._words_of(items)):
            having = np.array(self._postings[word])
            self._postings[word] = array("i", having[stays[having]].tobytes())
