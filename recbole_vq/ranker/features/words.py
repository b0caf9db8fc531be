"""The TF-IDF cosine of a candidate's text with the history's. It keeps the brands and model numbers that a sentence
vector blurs."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from recbole_vq.codes.words import rarities_of, sample_of, words_of
from recbole_vq.families.counts.pctm import strongest
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.kernels.ahead import ask_for_range
from recbole_vq.kernels.jit import kernel
from recbole_vq.ranker.evidence import Evidence
from recbole_vq.ranker.group import FeatureGroup, Names, Reasons, named
from recbole_vq.ranker.spec import RankerSpec

_WIDTH = 32
"""An item keeps this many of its rarest words."""
_UNMADE = -1
SIMILAR = "similar to {}"


class Words(FeatureGroup):
    name = "words"
    features = named(name, "0 1 2")
    knows_new_items = True
    explains = ("words.",)

    def __init__(self, inputs: ScorerInputs, spec: RankerSpec) -> None:
        super().__init__(inputs, spec)
        stored = inputs.arrays["ranker"]
        self.vectors = None
        if "words" in stored:
            self.vectors = WordVectors(inputs.items.texts, stored["words"], stored["rarities"])

    @classmethod
    def fit(cls, inputs: ScorerInputs) -> dict[str, np.ndarray]:
        if not any(inputs.items.texts):
            return {}
        return word_rarities(inputs.items.texts)

    def fill(self, evidence: Evidence, items: np.ndarray, out: np.ndarray) -> Names:
        if self.vectors is None:
            return ()
        cosines = self.vectors.cosines(evidence.latest, evidence.faded_means, items)
        np.sqrt(cosines, out=out[: len(cosines)])
        return self.features

    def reasons(self, evidence: Evidence, items: np.ndarray) -> Reasons:
        if self.vectors is None:
            return super().reasons(evidence, items)
        sources = evidence.sources
        one_mix_each = np.diag(0.95 ** np.arange(len(sources)))
        return strongest(SIMILAR, sources, self.vectors.cosines(sources, one_mix_each, items), items)


def word_rarities(texts: Sequence[str]) -> dict[str, np.ndarray]:
    """The words of more than one item, sorted, and their inverse document frequencies, then that of any other word."""
    sample = texts[sample_of(texts)]
    counts = Counter(word for text in sample for word in words_of(text))
    words = sorted(word for word, count in counts.items() if count > 1)
    having = np.array([*(counts[word] for word in words), 1])
    rarities = rarities_of(having, len(sample))
    return {"words": np.array(words, dtype=np.int32), "rarities": rarities.astype(np.float32)}


class WordVectors:
    """An item's vector is made when it is first needed, so that a large catalogue loads at once."""

    def __init__(self, texts: Sequence[str], words: np.ndarray, rarities: np.ndarray) -> None:
        self._texts = texts
        self._rarities = dict(zip(words.tolist(), rarities.tolist(), strict=False))
        self._rarest = float(rarities[-1])
        self._numbers: dict[int, int] = {}
        self._slots = np.zeros(0, dtype=np.uint32)
        self._lengths = np.full(len(texts), _UNMADE, dtype=np.int8)
        self._words = np.zeros((len(texts), _WIDTH), dtype=np.uint32)
        self._weights = np.zeros((len(texts), _WIDTH), dtype=np.float32)

    def cosines(self, sources: np.ndarray, shares: np.ndarray, items: np.ndarray) -> np.ndarray:
        """[mixes, items]: each item's cosines with `sources`, summed by `shares` [mixes, sources]."""
        bags = self._lengths, self._words, self._weights
        cosines = _cosines(bags, sources, shares, items, self._slots)
        if len(cosines):
            return cosines
        self._make_all(np.concatenate([sources, items]))
        return _cosines(bags, sources, shares, items, self._slots)

    def pairwise(self, sources: np.ndarray, items: np.ndarray) -> np.ndarray:
        """[sources, items]: the cosine of each pair."""
        self._make_all(np.concatenate([sources, items]))
        return _pairwise((self._lengths, self._words, self._weights), sources, items, self._slots)

    def _make_all(self, wanted: np.ndarray) -> None:
        for item in set(wanted[self._lengths[wanted] == _UNMADE].tolist()):
            self._make(item)
        if len(self._slots) < len(self._numbers):
            self._slots = np.zeros(2 * len(self._numbers), dtype=np.uint32)

    def _make(self, item: int) -> None:
        rated = ((self._rarities.get(word, self._rarest), word) for word in words_of(self._texts[item]))
        if kept := sorted(rated, reverse=True)[:_WIDTH]:
            length = sum(rarity**2 for rarity, _ in kept) ** 0.5
            self._words[item, : len(kept)] = [self._numbers.setdefault(word, len(self._numbers)) for _, word in kept]
            self._weights[item, : len(kept)] = [rarity / length for rarity, _ in kept]
        self._lengths[item] = len(kept)


@kernel(error_model="numpy")
def _cosines(
    bags: tuple[np.ndarray, np.ndarray, np.ndarray],
    sources: np.ndarray,
    shares: np.ndarray,
    items: np.ndarray,
    slots: np.ndarray,
) -> np.ndarray:
    """`bags` holds unit vectors: their numbers of words [all items], and their words and weights [all items, width].

    If a vector that is needed is `_UNMADE`, the result has no rows. `slots` [words] is scratch.
    """
    lengths, words, weights = bags
    for some in (sources, items):
        for item in some:
            if lengths[item] == _UNMADE:
                return np.zeros((0, len(items)), np.float32)
            first = item * words.shape[1]
            ask_for_range(words, first, first + lengths[item])
            ask_for_range(weights, first, first + lengths[item])

    sums = np.zeros((1 + len(sources) * words.shape[1], len(shares)), np.float32)
    size = 0
    for place in range(len(sources)):
        source = sources[place]
        for at in range(lengths[source]):
            word = words[source, at]
            if not slots[word]:
                size += 1
                slots[word] = size
            for mix in range(len(shares)):
                sums[slots[word], mix] += shares[mix, place] * weights[source, at]

    # Which words are shared cannot be predicted, so they are listed first, without a branch.
    shared = np.empty((len(items) * words.shape[1], 2), np.uint32)
    count = 0
    for column in range(len(items)):
        row = np.uint64(items[column])
        for at in range(lengths[row]):
            shared[np.uint64(count), 0] = column
            shared[np.uint64(count), 1] = at
            count += slots[words[row, at]] != 0

    cosines = np.zeros((len(shares), len(items)), np.float32)
    for place in range(count):
        candidate = shared[place, 0]
        word_at = shared[place, 1]
        row = np.uint64(items[candidate])
        slot = slots[words[row, word_at]]
        weight = weights[row, word_at]
        for mix in range(len(shares)):
            cosines[mix, candidate] += weight * sums[slot, mix]
    for source in sources:
        for at in range(lengths[source]):
            slots[words[source, at]] = 0
    return cosines


@kernel(error_model="numpy")
def _pairwise(
    bags: tuple[np.ndarray, np.ndarray, np.ndarray], sources: np.ndarray, items: np.ndarray, slots: np.ndarray
) -> np.ndarray:
    """Each word's uses by the sources are linked, from its entry in `slots` back to 0."""
    lengths, words, weights = bags
    room = 1 + len(sources) * words.shape[1]
    earlier = np.empty(room, np.uint32)
    rows = np.empty(room, np.uint32)
    values = np.empty(room, np.float32)
    size = 0
    for row in range(len(sources)):
        for at in range(lengths[sources[row]]):
            word = words[sources[row], at]
            size += 1
            earlier[size] = slots[word]
            rows[size] = row
            values[size] = weights[sources[row], at]
            slots[word] = size
    cosines = np.zeros((len(sources), len(items)), np.float32)
    for column in range(len(items)):
        for at in range(lengths[items[column]]):
            use = slots[words[items[column], at]]
            while use:
                cosines[rows[use], column] += values[use] * weights[items[column], at]
                use = earlier[use]
    for source in sources:
        for at in range(lengths[source]):
            slots[words[source, at]] = 0
    return cosines
