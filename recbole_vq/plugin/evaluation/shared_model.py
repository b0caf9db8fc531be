"""A model's scorer for one pass over held-out lists, which does no work twice."""

from collections.abc import Sequence

import numpy as np

from recbole_vq.families.query import Query
from recbole_vq.families.registry import build_scorer
from recbole_vq.families.scorer import DenseScores, Scorer, Scores
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.families.sequence.scorer import SequenceScorer
from recbole_vq.plugin.data.held_out import Asked
from recbole_vq.plugin.data.replay import Replay


class SharedModel(Scorer):
    """Scores a batch once, however many readers ask.

    A `replay` asks for one list at a time, which is slow for a network. But a network reads the history alone, so in a
    small catalogue the lists to come are scored together, ahead of their time.
    """

    def __init__(self, inputs: ScorerInputs, replay: Replay | None) -> None:
        self._model = build_scorer(inputs)
        self._tie_order = inputs.tie_order
        self._replay = replay
        self.batch_size = self._model.batch_size
        self.lists_for_visitors = self._model.lists_for_visitors
        self._asked: Asked | None = None
        self._scores: Scores | None = None
        self._ahead: dict[int, np.ndarray | None] = {}

    def expect(self, asked: Asked) -> None:
        self._asked = asked
        self._scores = None

    def score(self, queries: Sequence[Query]) -> Scores:
        if self._asked is None or queries is not self._asked.queries:
            return self._model.score(queries)
        if self._scores is None:
            self._scores = self._foreseen(self._asked.rows) or self._model.score(queries)
        return self._scores

    def _foreseen(self, rows: slice) -> Scores | None:
        """None for a history that the network cannot read, whose list is what sells at its own time."""
        model = self._model
        if not (self._replay and isinstance(model, SequenceScorer) and model.space.numbers_per_query):
            return None
        if rows.stop - rows.start > 1:
            return None
        if rows.start not in self._ahead:
            coming = dict(enumerate(self._replay.queries(slice(rows.start, rows.start + self.batch_size)), rows.start))
            readable = {row: query for row, query in coming.items() if len(model.readable(query))}
            self._ahead = dict.fromkeys(coming)
            if readable:
                self._ahead.update(zip(readable, model.score([*readable.values()]).dense(), strict=True))
        scores = self._ahead[rows.start]
        return None if scores is None else DenseScores(scores[None], self._tie_order)
