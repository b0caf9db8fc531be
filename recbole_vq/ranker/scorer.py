"""Two stages as one scorer: a model and the counts find candidates, and the network orders them."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from recbole_vq.families.materials import Materials
from recbole_vq.families.scorer import Reason, Scorer, Scores
from recbole_vq.ranker.candidates import FEW_ITEMS, choose
from recbole_vq.ranker.evidence import Counters, Evidence
from recbole_vq.ranker.features import Features, ModelView, as_matrix, describe
from recbole_vq.ranker.network import Network
from recbole_vq.ranker.plan import Plan
from recbole_vq.ranker.reasons import explain
from recbole_vq.schema.query import Query
from recbole_vq.search.index import Found
from recbole_vq.search.ranks import top_allowed

_FILTERED = 0.9
"""With a smaller share of the items allowed, the model is asked again, for its best among those."""
_LOWEST_STANDING = -1e4


class RankedScorer(Scorer):
    """`network_for` gives a user's network: the same for all, but in validation, where it has never seen that user."""

    def __init__(self, first: Scorer, materials: Materials, plan: Plan, network_for: Callable[[int], Network]) -> None:
        self.first, self.plan, self.network_for = first, plan, network_for
        self.counters, self.tie_order = Counters(materials, plan), materials.tie_order
        self.batch_size = first.batch_size
        self.answered: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        """By user: the candidates and their scores, where fitting has already found them for the query to come."""

    def score(self, queries: Sequence[Query]) -> "RankedScores":
        nothing = [np.zeros(0, dtype=np.int64)] * len(queries)
        return self.shortlist(queries, np.ones(len(self.tie_order), dtype=bool), nothing)

    def shortlist(self, queries: Sequence[Query], allowed: np.ndarray, hidden: Sequence[np.ndarray]) -> "RankedScores":
        return RankedScores(self, queries, allowed, hidden)

    def similar(self, items: np.ndarray) -> Scores:
        return self.first.similar(items)


class RankedScores(Scores):
    """Items that are no candidates come after all that are, in the model's order. `of` ranks whatever it is given.

    Filters choose the candidates but never change an item's score. An empty history gets the model's own answer.
    """

    def __init__(
        self, scorer: RankedScorer, queries: Sequence[Query], allowed: np.ndarray, hidden: Sequence[np.ndarray]
    ) -> None:
        self._scorer, self._queries, self._allowed, self._hidden = scorer, queries, allowed, hidden
        self._seen = [query.history.liked().items for query in queries]
        rows = enumerate(query.user for query in queries)
        self._ranked = {row: scorer.answered[user] for row, user in rows if user in scorer.answered}

    def candidates(self, row: int) -> tuple[Evidence, np.ndarray]:
        evidence = Evidence(self._scorer.counters, self._queries[row])
        listable = self._allowed.copy()
        listable[self._hidden[row]] = False
        items, scores = (part[row] for part in self._from_model)
        return evidence, choose(evidence, items[scores > -np.inf], listable)

    def features(self, row: int, evidence: Evidence, items: np.ndarray) -> Features:
        return describe(evidence, items, self._model_view(row, self._first.of(row, items)))

    def of(self, row: int, items: np.ndarray) -> np.ndarray:
        if not len(self._seen[row]) or not len(items):
            return self._first.of(row, items)
        distinct, places = np.unique(items.astype(np.int64), return_inverse=True)
        return self._scores(row, Evidence(self._scorer.counters, self._queries[row]), distinct)[places]

    def dense(self) -> np.ndarray:
        return self.leading(len(self._allowed))

    def leading(self, depth: int) -> np.ndarray:
        matrix = np.full((len(self._queries), len(self._allowed)), -np.inf, dtype=np.float32)
        for row, scores in enumerate(matrix):
            items, ranked = self._shortlist(row)
            if len(items) < depth:
                scores[:] = self._rest(row, ranked)
            scores[items] = ranked
        return matrix

    def top(self, k: int, allowed: np.ndarray, hidden: Sequence[np.ndarray]) -> Found:
        order, shape = self._scorer.tie_order, (len(self._queries), min(k, len(allowed)))
        found = Found(np.zeros(shape, dtype=np.int64), np.full(shape, -np.inf, dtype=np.float32))
        for row, (best, best_scores) in enumerate(zip(*found, strict=True)):
            items, ranked = self._shortlist(row)
            listable = allowed.copy()
            listable[hidden[row]] = False
            kept = np.flatnonzero(listable[items])
            if len(kept) < min(k, int(np.count_nonzero(listable))):
                scores = self._rest(row, ranked)
                scores[items] = ranked
                [best[:]], [best_scores[:]] = top_allowed(scores[None], k, allowed, [hidden[row]], order)
            else:
                kept = kept[np.lexsort((order[items[kept]], -ranked[kept]))[:k]]
                best[: len(kept)], best_scores[: len(kept)] = items[kept], ranked[kept]
        return found

    def reasons(self, row: int, items: np.ndarray) -> list[list[Reason]]:
        of_the_model = self._first.reasons(row, items)
        if not len(self._seen[row]) or not len(items):
            return of_the_model
        # The model's own best stand for the usual candidate, whatever the filters leave.
        evidence = Evidence(self._scorer.counters, self._queries[row])
        described = np.unique(np.concatenate([items, self._best.items[row]]))
        matrix = self._matrix(row, evidence, described)
        network = self._scorer.network_for(self._queries[row].user)
        return explain(evidence, network, matrix, described.searchsorted(items), items, of_the_model)

    @cached_property
    def _first(self) -> Scores:
        return self._scorer.first.score(self._queries)

    @cached_property
    def _best(self) -> Found:
        """The model's best unseen items, whatever the filters: each feature of the model is measured against these."""
        return self._first.top(self._scorer.plan.candidates, np.ones_like(self._allowed), self._seen)

    @cached_property
    def _from_model(self) -> Found:
        count = np.count_nonzero(self._allowed)
        if count <= FEW_ITEMS or count >= _FILTERED * len(self._allowed):
            return self._best
        unwanted = [np.concatenate(pair) for pair in zip(self._seen, self._hidden, strict=True)]
        return self._first.top(self._scorer.plan.candidates, self._allowed, unwanted)

    @cached_property
    def _all_of_the_model(self) -> np.ndarray:
        return self._first.dense()

    def _shortlist(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        if row not in self._ranked:
            items, scores = np.zeros(0, dtype=np.int64), np.zeros(0, dtype=np.float32)
            if len(self._seen[row]):
                evidence, items = self.candidates(row)
                scores = self._scores(row, evidence, items) if len(items) else scores
            self._ranked[row] = items, scores
        return self._ranked[row]

    def _rest(self, row: int, ranked: np.ndarray) -> np.ndarray:
        """[items]: the model's scores, moved below `ranked`."""
        scores = self._all_of_the_model[row]
        if not len(self._seen[row]):
            return scores.copy()
        zero, unit = self._model_view(row, scores).scale()
        standing = ((scores - zero) / unit).clip(_LOWEST_STANDING)
        return standing + (ranked.min(initial=0) - 1 - standing.max())

    def _model_view(self, row: int, scores: np.ndarray) -> ModelView:
        best = self._best.scores[row]
        return ModelView(scores, best[best > -np.inf])

    def _matrix(self, row: int, evidence: Evidence, items: np.ndarray) -> np.ndarray:
        return as_matrix(self.features(row, evidence, items), self._scorer.plan.features)

    def _scores(self, row: int, evidence: Evidence, items: np.ndarray) -> np.ndarray:
        return self._scorer.network_for(self._queries[row].user)(self._matrix(row, evidence, items))
