"""Scores from a network that reads a history, whatever form the items take."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from recbole_vq.families.learned import Histories, IndexScores, LearnedScorer
from recbole_vq.families.likeness import likeness_lifts, strongest_first
from recbole_vq.families.scorer import Reason, Scores
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.families.search.index import Found, Index, Shifts
from recbole_vq.families.search.ranks import top_allowed
from recbole_vq.families.sequence.network import Network, unit
from recbole_vq.families.sequence.search.vector_index import Probes, VectorIndex

_NUMBERS_PER_BATCH = 2**24


class ItemSpace(ABC):
    """The items' vectors, and an index that scores query · vector / |vector| + bias."""

    index: Index
    numbers_per_query = 0
    """What a search holds in memory for one query, where that grows with the catalogue."""

    @abstractmethod
    def vectors(self, items: np.ndarray) -> np.ndarray:
        """A new float32 [items, hidden]."""

    @abstractmethod
    def probes(self, queries: np.ndarray, *, biased: bool) -> Any:
        """`queries` [queries, hidden] in the index's own form."""


class VectorSpace(ItemSpace):
    index: VectorIndex

    def __init__(self, vectors: np.ndarray, norms: np.ndarray, biases: np.ndarray, priority: np.ndarray) -> None:
        self.index = VectorIndex(vectors, 1 / norms, biases, priority)
        self.numbers_per_query = len(vectors)

    def vectors(self, items: np.ndarray) -> np.ndarray:
        return self.index.vectors[items]

    def probes(self, queries: np.ndarray, *, biased: bool) -> Probes:
        return Probes(queries, biased)


class SequenceScorer(LearnedScorer):
    """A subclass supplies the `ItemSpace`."""

    def __init__(self, inputs: ScorerInputs) -> None:
        counts = inputs.arrays["items"]["training_counts"]
        super().__init__(inputs, len(counts))
        self.network = Network(inputs.settings, inputs.arrays["weights"])
        self.biases = self.network.item_scores(counts)
        self.space = self._space(inputs, inputs.tie_order[: len(counts)])
        window = self.network.window
        numbers = max(self.space.numbers_per_query, window * max(window, inputs.settings["hidden_size"]))
        self.batch_size = int(np.clip(_NUMBERS_PER_BATCH // numbers, 1, self.batch_size))

    def unit_vectors(self, items: np.ndarray) -> np.ndarray:
        return unit(self.space.vectors(items))

    def learned_vectors(self, items: np.ndarray) -> np.ndarray:
        has_code = self.encoded[items]
        vectors = self.unit_vectors(np.where(has_code, items, 0))
        vectors[~has_code] = 0
        return vectors

    def item_vectors(self, items: np.ndarray) -> np.ndarray:
        return np.column_stack([self.unit_vectors(items), self.biases[items]])

    def user_vectors(self, histories: Histories, users: np.ndarray) -> np.ndarray:
        items, starts = self._latest(histories)
        queries = self.network.queries(self.space.vectors(items), starts)
        return np.pad(queries, ((0, 0), (0, 1)), constant_values=1)

    @abstractmethod
    def _space(self, inputs: ScorerInputs, priority: np.ndarray) -> ItemSpace: ...

    def _score(self, histories: Histories, users: np.ndarray) -> Scores:
        items, starts = self._latest(histories)
        queries = self.network.queries(self.space.vectors(items), starts)
        shifts = self.network.history_scores(items, starts)
        return _SequenceScores(self, self.space.probes(queries, biased=True), shifts, histories)

    def _similar(self, items: np.ndarray) -> Scores:
        probes = self.space.probes(self.unit_vectors(items), biased=False)
        return IndexScores(self.space.index, probes, Shifts.none(len(items)))

    def _latest(self, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
        """The items that the network reads, end to end, and where each history starts."""
        latest = [history[-self.network.window :] for history in histories]
        return np.concatenate(latest), np.array([0, *accumulate(map(len, latest))])


class _SequenceScores(IndexScores):
    def __init__(self, scorer: SequenceScorer, probes: Any, shifts: Shifts, histories: Histories) -> None:
        super().__init__(scorer.space.index, probes, shifts)
        self._scorer, self._histories = scorer, histories
        self._all: np.ndarray | None = None

    def top(self, k: int, allowed: np.ndarray, hidden: Sequence[np.ndarray]) -> Found:
        """An index that scores every item anyway does so once, for later calls too."""
        if not self._scorer.space.numbers_per_query:
            return super().top(k, allowed, hidden)
        if self._all is None:
            self._all = self.dense()
        return Found(*top_allowed(self._all, k, allowed, hidden, self._index.priority))

    def of(self, row: int, items: np.ndarray) -> np.ndarray:
        return super().of(row, items) if self._all is None else self._all[row].take(items)

    def reasons(self, row: int, items: np.ndarray) -> list[list[Reason]]:
        scorer, sample = self._scorer, self._scorer.sample
        popularity = scorer.biases[items] - scorer.biases[sample].mean()
        from_history = self.of(row, items) - self.of(row, sample).mean() - popularity
        read = self._histories[row][-scorer.network.window :]
        lifts = likeness_lifts(from_history, items, read, sample, scorer.unit_vectors)
        # Equal terms may differ from their own mean by rounding.
        for pairs, lift in zip(lifts, popularity.round(4).tolist(), strict=True):
            pairs.append((lift, Reason("popular")))
        return strongest_first(lifts)
