"""Two stages as one scorer: a model and the counts find candidates, and the network orders them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from recbole_vq.families.counts.kernels.sparse_counts import among
from recbole_vq.families.query import Page, Query
from recbole_vq.families.scorer import Reason, Scorer, Scores
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.families.search.index import Found
from recbole_vq.families.search.ranks import top_allowed, top_rows
from recbole_vq.ranker.candidates import FEW_ITEMS, best_sellers, choose
from recbole_vq.ranker.carts import CartRanker
from recbole_vq.ranker.counters import Counters
from recbole_vq.ranker.evidence import Evidence, FirstStage
from recbole_vq.ranker.matrix import as_matrix, describe
from recbole_vq.ranker.network import RankerNetwork
from recbole_vq.ranker.new_items.scoring import NewItems
from recbole_vq.ranker.pages import PageNetwork, Pages
from recbole_vq.ranker.reasons import explain
from recbole_vq.ranker.spec import RankerSpec

_FILTERED = 0.9
"""With a smaller share of the items allowed, the model is asked again, for its best among those."""
_LOWEST_STANDING = -1e4
_NEW_CANDIDATES = 100
_MORE_BEST_SELLERS = 250
"""In "new for you" they take the place of the user's own items, since taste may lift any that sells at all well."""
_NEW = Reason("new")
_NO_LIST = np.zeros(0, dtype=np.int64), np.zeros(0, dtype=np.float32)


class RankedScorer(Scorer):
    """`folds` are those of the home page's network, which also serves any page that is not among `pages`."""

    def __init__(
        self,
        first: Scorer,
        inputs: ScorerInputs,
        spec: RankerSpec,
        folds: Sequence[RankerNetwork],
        pages: Pages | None = None,
    ) -> None:
        self.first = first
        self.spec = spec
        self._pages = {Page.HOME: PageNetwork(spec.features, folds), **(pages or {})}
        self.counters = Counters(inputs, spec)
        self.tie_order = inputs.tie_order
        self.batch_size = first.batch_size
        self.everything = np.ones(len(self.tie_order), dtype=bool)
        self.new_items = NewItems.of(inputs, self.counters)
        self.lists_for_visitors = spec.step is not None
        if Page.CART in self._pages:
            self.for_carts = CartRanker(self.counters, self._pages[Page.CART], self.tie_order)

    def page_for(self, evidence: Evidence) -> tuple[Page, PageNetwork]:
        """To a visitor with no history, everything is new."""
        page = evidence.query.page
        if page not in self._pages or not len(evidence.events):
            page = Page.HOME
        return page, self._pages[page]

    def score(self, queries: Sequence[Query]) -> "RankedScores":
        nothing = [np.zeros(0, dtype=np.int64)] * len(queries)
        return self.shortlist(queries, self.everything, nothing)

    def shortlist(self, queries: Sequence[Query], allowed: np.ndarray, hidden: Sequence[np.ndarray]) -> "RankedScores":
        return RankedScores(self, queries, allowed, hidden)

    def similar(self, items: np.ndarray) -> Scores:
        return self.first.similar(items)


class RankedScores(Scores):
    """Items that are no candidates come after all that are, in the model's order. `of` ranks whatever it is given.

    Filters choose the candidates but never change an item's score. Unless the ranker lists for visitors, an empty
    history gets the model's own answer.
    """

    def __init__(
        self, scorer: RankedScorer, queries: Sequence[Query], allowed: np.ndarray, hidden: Sequence[np.ndarray]
    ) -> None:
        self.scorer = scorer
        self._queries = queries
        self._allowed = allowed
        self._hidden = hidden
        self._seen = [query.history.liked().items for query in queries]
        self._ranked: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self.described: dict[int, tuple[np.ndarray, np.ndarray]] | None = None
        """If a caller sets it to a dict, it gets by row the items that the network scored, and their features."""
        self._placed: Sequence[np.ndarray] | None = None

    def candidates(self, row: int) -> tuple[Evidence, np.ndarray]:
        evidence = self._evidence(row)
        listable = self._allowed
        if len(self._hidden[row]):
            listable = listable.copy()
            listable[self._hidden[row]] = False
        items = choose(evidence, _scored(self._from_model, row)[0], listable)
        if self.scorer.page_for(evidence)[0] is Page.NEW:
            items = np.union1d(items, best_sellers(evidence, _MORE_BEST_SELLERS, listable))
        if self._waiting is not None:
            items = np.union1d(items, self._new_candidates(row, listable & self._waiting))
        return evidence, items

    def of(self, row: int, items: np.ndarray) -> np.ndarray:
        if not self._is_ranked(row) or not len(items):
            return self._first.of(row, items)
        distinct, places = np.unique(items.astype(np.int64), return_inverse=True)
        return self._scores(row, self._evidence(row), distinct)[places]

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
        rows = [self._top(row, min(k, len(allowed)), allowed, hidden[row]) for row in range(len(self._queries))]
        if len(rows) == 1:
            return Found(*rows[0])
        return Found(*map(np.concatenate, zip(*rows, strict=True)))

    def only_placing(self, items: Sequence[np.ndarray]) -> "RankedScores":
        self._placed = items
        return self

    def reasons(self, row: int, items: np.ndarray) -> list[list[Reason]]:
        if not self._is_ranked(row) or not len(items):
            return self._first.reasons(row, items)
        # The model's own best stand for the usual candidate, whatever the filters leave.
        evidence = self._evidence(row)
        described = np.unique(np.concatenate([items, self._best.items[row]]))
        matrix = self._matrix(evidence, described)
        reasons = explain(evidence, self.scorer.page_for(evidence)[1], matrix, described, items)
        for place in np.flatnonzero(self._are_new(evidence, items)):
            reasons[place] = [
                _NEW,
                *(reason for reason in reasons[place][:-1] or reasons[place] if reason.item is not None),
            ]
        return reasons

    @cached_property
    def _first(self) -> Scores:
        return self.scorer.first.score(self._queries)

    @cached_property
    def _best(self) -> Found:
        """The model's best unseen items, whatever the filters: each feature of the model is measured against these."""
        return self._first.top(self.scorer.spec.candidates, self.scorer.everything, self._seen)

    @cached_property
    def _from_model(self) -> Found:
        count = np.count_nonzero(self._allowed)
        if count <= FEW_ITEMS or count >= _FILTERED * len(self._allowed):
            return self._best
        unwanted = [np.concatenate(pair) for pair in zip(self._seen, self._hidden, strict=True)]
        return self._first.top(self.scorer.spec.candidates, self._allowed, unwanted)

    @cached_property
    def _all_of_the_model(self) -> np.ndarray:
        return self._first.dense()

    def _is_ranked(self, row: int) -> bool:
        return self.scorer.lists_for_visitors or len(self._seen[row]) > 0

    def _top(self, row: int, k: int, allowed: np.ndarray, hidden: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Items and scores [1, k]."""
        items, ranked = self._shortlist(row)
        order = self.scorer.tie_order
        kept = items
        kept_scores = ranked
        if allowed is not self._allowed or hidden is not self._hidden[row] or len(items) < k:
            listable = allowed.copy()
            listable[hidden] = False
            kept = items[listable[items]]
            kept_scores = ranked[listable[items]]
            if len(kept) < min(k, int(np.count_nonzero(listable))):
                scores = self._rest(row, ranked)
                scores[items] = ranked
                return top_allowed(scores[None], k, allowed, [hidden], order)
            if (missing := k - len(kept)) > 0:
                kept = np.pad(kept, (0, missing))
                kept_scores = np.pad(kept_scores, (0, missing), constant_values=-np.inf)
        places, scores = top_rows(kept_scores[None], k, order[kept].astype(np.int32))
        return kept[places], scores

    def _shortlist(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        if row not in self._ranked:
            self._ranked[row] = _NO_LIST
            if self._is_ranked(row):
                evidence, items = self.candidates(row)
                if self._placed is not None and not among(items, self._placed[row]).any():
                    # All that the caller asks about come after the candidates, whatever the order of those.
                    self._ranked[row] = items, np.arange(len(items), dtype=np.float32)
                elif len(items):
                    self._ranked[row] = items, self._scores(row, evidence, items)
        return self._ranked[row]

    def _rest(self, row: int, ranked: np.ndarray) -> np.ndarray:
        """[items]: the model's scores, moved below `ranked`."""
        scores = self._all_of_the_model[row]
        if not self._is_ranked(row):
            return scores.copy()
        zero, unit = self._first_stage(row).scale()
        standing = ((scores - zero) / unit).clip(_LOWEST_STANDING)
        return standing + (ranked.min(initial=0) - 1 - standing.max())

    def _first_stage(self, row: int) -> FirstStage:
        return FirstStage(self.scorer.first, self._first, row, _scored(self._best, row)[1])

    def _evidence(self, row: int) -> Evidence:
        return Evidence(self.scorer.counters, self._queries[row], self._first_stage(row))

    def _matrix(self, evidence: Evidence, items: np.ndarray) -> np.ndarray:
        page, network = self.scorer.page_for(evidence)
        counters = evidence.counters
        groups = [*counters.in_use, *counters.only_for[page]] if counters.only_for[page] else None
        return as_matrix(describe(evidence, items, groups), network.features)

    def _scores(self, row: int, evidence: Evidence, items: np.ndarray) -> np.ndarray:
        """Of sorted `items`. Those with no event are scored against the reference items, whatever the filters."""
        is_new = self._are_new(evidence, items)
        if not is_new.any():
            return self._by_the_network(row, evidence, items)
        assert self.scorer.new_items
        has_events = evidence.counters.log.item_counts[: len(self._allowed)] > 0
        reference = choose(evidence, _scored(self._best, row)[0], has_events & evidence.unseen)
        known = np.union1d(items[~is_new], reference)
        of_known = self._by_the_network(row, evidence, known)
        of_reference = of_known[known.searchsorted(reference)]
        scores = np.empty(len(items), dtype=np.float32)
        scores[~is_new] = of_known[known.searchsorted(items[~is_new])]
        scores[is_new] = self.scorer.new_items.scores(evidence, items[is_new], reference, of_reference)
        return scores

    def _by_the_network(self, row: int, evidence: Evidence, items: np.ndarray) -> np.ndarray:
        matrix = self._matrix(evidence, items)
        if self.described is not None:
            self.described[row] = items, matrix
        return self.scorer.page_for(evidence)[1].for_user(evidence.user)(matrix)

    @cached_property
    def _waiting(self) -> np.ndarray | None:
        new_items = self.scorer.new_items
        return new_items.waiting() if new_items else None

    def _are_new(self, evidence: Evidence, items: np.ndarray) -> np.ndarray:
        if self._waiting is None:
            return np.zeros(len(items), dtype=bool)
        return self._waiting[items] & evidence.unseen[items]

    def _new_candidates(self, row: int, listable: np.ndarray) -> np.ndarray:
        """The model's best among the `listable` items with no event."""
        items = np.flatnonzero(listable)
        if len(items) <= _NEW_CANDIDATES:
            return items
        return items[np.argsort(-self._first.of(row, items), kind="stable")[:_NEW_CANDIDATES]]


def _scored(found: Found, row: int) -> tuple[np.ndarray, np.ndarray]:
    """One query's items and scores, without the places that no item took."""
    items = found.items[row]
    scores = found.scores[row]
    if scores[-1] > -np.inf:
        return items, scores
    taken = scores > -np.inf
    return items[taken], scores[taken]
