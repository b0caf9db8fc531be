"""A model's scorer for one pass over held-out lists, which does no work twice."""

from collections.abc import Sequence

import numpy as np

from recbole_vq.families.query import Query
from recbole_vq.families.registry import build_scorer
from recbole_vq.families.scorer import DenseScores, Scorer, Scores
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.families.sequence.scorer import SequenceScorer
from recbole_vq.plugin.data.held_out import Asked


class SharedModel(Scorer):
    """Scores the lists in `focus` once, however many readers ask.

    A replay asks for one list at a time, which is slow for a network. But a network reads the history alone, so in a
    small catalogue the whole batch that it was told to `expect` is scored together, ahead of its time.
    """

    def __init__(self, inputs: ScorerInputs) -> None:
        self._model = build_scorer(inputs)
        self._tie_order = inputs.tie_order
        self.batch_size = self._model.batch_size
        self.lists_for_visitors = self._model.lists_for_visitors
        self._ahead: dict[int, np.ndarray] | None = None
        self._scores: Scores | None = None

    def expect(self, batch: Asked) -> None:
        self._batch = batch
        self._ahead = None

    def focus(self, asked: Asked) -> None:
        self._asked = asked
        self._scores = None

    def score(self, queries: Sequence[Query]) -> Scores:
        if queries is not self._asked.queries:
            return self._model.score(queries)
        if self._scores is None:
            self._scores = self._foreseen(self._asked.rows) or self._model.score(queries)
        return self._scores

    def learned_vectors(self, items: np.ndarray) -> np.ndarray | None:
        return self._model.learned_vectors(items)

    def _foreseen(self, rows: slice) -> Scores | None:
        """None for a history that the network cannot read, whose list is what sells at its own time."""
        model = self._model
        if rows == self._batch.rows or not (isinstance(model, SequenceScorer) and model.space.numbers_per_query):
            return None
        if self._ahead is None:
            coming = enumerate(self._batch.queries, self._batch.rows.start)
            readable = {row: query for row, query in coming if len(model.readable(query))}
            self._ahead = dict(zip(readable, model.score([*readable.values()]).dense(), strict=True))
        found = [self._ahead[row] for row in range(rows.start, rows.stop) if row in self._ahead]
        return DenseScores(np.array(found), self._tie_order) if len(found) == len(self._asked.queries) else None
