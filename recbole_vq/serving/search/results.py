"""A search's results: how well each item fits the query, and among like ones, how much this user wants it."""

import numpy as np

from recbole_vq.families.scorer import Reason, SparseScores
from recbole_vq.families.search.ranks import top_k
from recbole_vq.serving.boosts import Scale, log_odds_by_place
from recbole_vq.serving.search.query import SearchQuery
from recbole_vq.serving.search.spelling import words_of
from recbole_vq.serving.served import Served
from recbole_vq.serving.sources import Source

_BY_WORDS = Reason("matches the words")
_BY_MEANING = Reason("close in meaning")

_NEAREST = 200
"""This many items come by meaning, and this many of all results are put in order for the user."""
_MOST_BY_WORDS = 20_000
_LEAST_COVERAGE = 1 / 3
"""An item is found by words if it has this share of what the best match has of the query."""
_LEAST_NEARNESS = 0.4
"""And by meaning if it has this share of the best one's nearness."""
_MEANING_ALONE = 0.7
"""The fit of the item that is nearest in meaning but has none of the words. One with all of them has 1."""
_MEANING_BESIDE_WORDS = 0.1
_BREVITY = 0.05
"""Of two items with the words, the one that says little else fits better."""
_LOG_ODDS_OF_FIT = 25
"""A whole unit of fit, against the 5.3 that lie between the user's first choice and their 200th."""


def search_results(served: Served, query: SearchQuery, listable: np.ndarray, personal: Source) -> Source:
    """Among the `listable` [items] of bool. `personal` is what the user's list would come from without a query."""
    tie_order = served.state.tie_order
    items, fit, coverage = _matches(served, query, listable)
    scores = np.full(len(items), -np.log(_NEAREST + 1), dtype=np.float32)
    best = top_k(fit, _NEAREST, tie_order[items])
    wanted = personal.scores.of(0, items[best])
    scores[best] = np.maximum(scores[best], log_odds_by_place(wanted, tie_order[items[best]]))
    scores += _LOG_ODDS_OF_FIT * fit

    def why(listed: np.ndarray) -> list[list[Reason]]:
        is_by_words = coverage[items.searchsorted(listed)] >= _LEAST_COVERAGE
        if query.vector is None:
            is_by_words[:] = True
        pairs = zip(is_by_words, personal.why(listed), strict=True)
        return [[_BY_WORDS if by_words else _BY_MEANING, *own] for by_words, own in pairs]

    return Source(SparseScores([(items, scores)], tie_order), Scale.LOG_ODDS, why)


def _matches(served: Served, query: SearchQuery, listable: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The items that are found, sorted, with their fit and their coverage of the query's words."""
    state = served.state
    index = served.words()
    words = words_of(query.text)
    coverage = index.coverage(words, query.real_words)
    [named] = state.items.find([query.text.strip()])
    if named >= 0:
        # An item's id comes before all that only mention it.
        coverage[named] = 1.2
    items = np.flatnonzero(listable & (coverage > _LEAST_COVERAGE * coverage.max()))
    if len(items) > _MOST_BY_WORDS:
        items = np.sort(items[_most_promising(coverage[items], state.log.item_counts[items])])

    nearness = np.zeros(len(items), dtype=np.float32)
    meaning = served.meaning() if query.encoder == served.query_encoder() else None
    if meaning is not None and query.vector is not None:
        near = meaning.nearness(query.vector)
        nearest = near.nearest(_NEAREST, listable)
        # The best of all that is on offer sets the scale, so a filter makes no poor match a good one.
        is_filtered = np.count_nonzero(listable) < np.count_nonzero(state.offered)
        best = near.of(near.nearest(1, state.offered) if is_filtered else nearest[:1]).max(initial=1)
        items = np.union1d(items, nearest[near.of(nearest) >= _LEAST_NEARNESS * best])
        nearness = (near.of(items) / best).clip(0)

    by_words = coverage[items] ** 2
    brevity = by_words * np.minimum(1, len(words) / np.maximum(index.lengths[items], 1))
    meaning_share = _MEANING_BESIDE_WORDS + (_MEANING_ALONE - _MEANING_BESIDE_WORDS) * (1 - by_words).clip(0)
    fit = by_words + meaning_share * nearness + _BREVITY * brevity
    return items, fit.astype(np.float32), coverage[items]


def _most_promising(coverage: np.ndarray, events: np.ndarray) -> np.ndarray:
    """The places of those with most of the words, and among equals with most events."""
    promise = coverage + 1e-4 * np.log1p(events)
    return np.argpartition(-promise, _MOST_BY_WORDS)[:_MOST_BY_WORDS]
