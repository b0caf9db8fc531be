"""Why an item is listed: the groups of features without which its score would be lower."""

from collections.abc import Callable

import numpy as np

from recbole_vq.families.counts.pctm import FOLLOWS, strongest
from recbole_vq.families.counts.reading import dense
from recbole_vq.families.counts.rule import POPULAR, SELLING, bought
from recbole_vq.families.counts.tifuknn import ALIKE
from recbole_vq.families.scorer import Reason
from recbole_vq.kernels import pairs
from recbole_vq.ranker.evidence import Evidence
from recbole_vq.ranker.network import Network

_SIMILAR, _TOGETHER = "similar to {}", "often bought with {}"
_MOST = 3
_WORTH_NAMING = 0.25  # Of the strongest cause's gain.

Told = list[Reason | None]


def explain(
    evidence: Evidence,
    network: Network,
    matrix: np.ndarray,
    places: np.ndarray,
    items: np.ndarray,
    of_the_model: list[list[Reason]],
) -> list[list[Reason]]:
    """`items` are the columns `places` of `matrix` [features, candidates].

    A cause's gain is what an item's score loses when that cause's features are those of the median candidate.
    """
    own, usual = matrix[:, places], np.median(matrix, axis=1)
    names, scores = evidence.counters.plan.features, network(own)
    told = {prefixes: tell(evidence, items) for prefixes, tell in _CAUSES.items()}
    told["model.",] = [
        next((reason for reason in reasons if reason.item is not None), None) for reasons in of_the_model
    ]
    gains = []
    for prefixes in told:
        rows = np.array([name.startswith(prefixes) for name in names])
        without = np.where(rows[:, None], 0 if prefixes == ("own.",) else usual[:, None], own)
        gains.append(scores - network(without))
    return [_strongest_first(gain, causes) for gain, *causes in zip(np.transpose(gains), *told.values(), strict=True)]


def _strongest_first(gains: np.ndarray, causes: Told) -> list[Reason]:
    ranked = [(gains[at], cause) for at in np.argsort(-gains) if (cause := causes[at]) and gains[at] > 0]
    reasons = [cause for gain, cause in ranked if gain >= _WORTH_NAMING * ranked[0][0]]
    by_phrase = {reason.phrase: reason for reason in reversed(reasons)}
    return [reason for reason in dict.fromkeys(reasons) if by_phrase[reason.phrase] == reason][:_MOST]


def _own(evidence: Evidence, items: np.ndarray) -> Told:
    counts = (evidence.events == items[:, None]).sum(1).tolist()
    return [bought(count) if count else None for count in counts]


def _pairs(evidence: Evidence, items: np.ndarray) -> Told:
    sources = evidence.sources
    distinct, places = np.unique(items, return_inverse=True)
    counts = np.zeros((len(sources), len(pairs.CHANNELS), len(distinct)), dtype=np.float32)
    shares = np.diag(0.85 ** np.arange(len(sources)) * evidence.strengths()[: len(sources)]).astype(np.float32)
    evidence.count_pairs(shares, distinct, counts)
    counts = counts[:, :, places]
    following = strongest(FOLLOWS, sources, counts[:, pairs.FOLLOWS], items)
    together = strongest(_TOGETHER, sources, counts[:, pairs.SHARED], items)
    # Within a basket, the order is often the file's and means nothing.
    in_baskets = counts[:, pairs.BESIDE].sum(0) > counts[:, pairs.SHARED].sum(0) / 2
    choices = zip(following, together, in_baskets, strict=True)
    return [beside if in_basket else after or beside for after, beside, in_basket in choices]


def _neighbours(evidence: Evidence, items: np.ndarray) -> Told:
    return [ALIKE if share > 0 else None for share in dense(evidence.neighbours, len(evidence.log.item_counts))[items]]


def _words(evidence: Evidence, items: np.ndarray) -> Told:
    if not (words := evidence.counters.words):
        return [None] * len(items)
    sources = evidence.sources
    cosines = words.cosines(sources, np.diag(0.95 ** np.arange(len(sources))), items)
    return strongest(_SIMILAR, sources, cosines, items)


def _selling(evidence: Evidence, items: np.ndarray) -> Told:
    """Only for an item that sells better than the average one."""
    sales = evidence.selling.sales[len(evidence.selling.sales) // 2]
    reason = SELLING if evidence.log.timed else POPULAR
    return [reason if above else None for above in sales[items] > sales.mean()]


_CAUSES: dict[tuple[str, ...], Callable[[Evidence, np.ndarray], Told]] = {
    ("own.",): _own,
    ("pairs.", "ease."): _pairs,
    ("neighbours.",): _neighbours,
    ("words.",): _words,
    ("clock.sales", "demand.", "context.popularity"): _selling,
}
