"""Trending's half-life, and how many of the user's latest items it puts first, chosen on validation lists."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from recbole_vq.families.counts.pace import Pace
from recbole_vq.families.counts.selling import DAY, USUAL_HALF_LIFE, Sales, sales_by_people
from recbole_vq.families.counts.simple import latest_items, put_first
from recbole_vq.families.query import Query
from recbole_vq.families.scorer import DenseScores, Scorer, Scores
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.families.search.ranks import tie_counts
from recbole_vq.plugin.data.held_out import Asked, HeldOutLists
from recbole_vq.plugin.data.replay import held_out_lists
from recbole_vq.plugin.data.split import Stage
from recbole_vq.plugin.evaluation.masking import pairs
from recbole_vq.plugin.evaluation.metrics import TIE_AWARE, Ranks, per_user
from recbole_vq.plugin.evaluation.passes import ListReader, go_through

UNTUNED = {"half_life_days": USUAL_HALF_LIFE / DAY, "latest_items": 0}
_LISTS = 1500
_FEWEST_LISTS = 300
_SCORES = 3 * 10**8
"""A large catalogue gets fewer lists, so that each variant ranks about this many scores."""
_MOST_HALF_LIVES = 7
_LATEST_ITEMS = (0, 1, 3)


class Tuned(NamedTuple):
    """`hits` is the mean number of targets in the top ten of a list, or None if there was nothing to validate on."""

    settings: dict[str, Any]
    hits: float | None = None


def tuned_trending(config: Any, part: Any, inputs: ScorerInputs, given: Mapping[str, Any]) -> Tuned:
    """`given`, with the best value on the validation lists of `part` for each setting that it lacks or has as None.

    Half-lives fall from the log's span towards its step, each about a quarter of the one before.
    """
    fixed = {key: value for key, value in given.items() if value is not None}
    count = int(np.clip(_SCORES // len(inputs.items), _FEWEST_LISTS, _LISTS))
    lists = held_out_lists(config, part, Stage.VALID, count)
    if not len(lists.users) or not inputs.log.timed or UNTUNED.keys() <= fixed.keys():
        return Tuned(UNTUNED | fixed)
    span, step = Pace.of(inputs.log)
    steps = min(_MOST_HALF_LIVES, 1 + round(np.log(span / step) / np.log(4)))
    choices: dict[str, Any] = {
        "latest_items": _LATEST_ITEMS[:1] if config["exclude_seen"] else _LATEST_ITEMS,
        "half_life_days": [float(f"{each / DAY:.2g}") for each in np.geomspace(span, step, steps)],
    }
    choices |= {key: [fixed[key]] for key in choices.keys() & fixed.keys()}
    reader = _Variants(lists, choices["latest_items"], choices["half_life_days"], given["count_people"])
    go_through(lists, inputs, [reader], "Tuning Trending")

    metric, _, k = config["valid_metric"].lower().partition("@")
    if metric not in TIE_AWARE:
        metric, k = "ndcg", "10"
    variants = zip(product(*choices.values()), reader.ranks(), strict=True)
    values, ranks = max(variants, key=lambda variant: per_user(metric, variant[1], int(k)).mean())
    hits = 10 * per_user("precision", ranks, 10).mean()
    return Tuned({**given, **dict(zip(choices, values, strict=True))}, float(hits))


class _AtEachHalfLife(Scorer):
    """Its scores of one query have a row for each half-life."""

    def __init__(self, inputs: ScorerInputs, half_lives: tuple[float, ...], by_people: bool) -> None:
        log = inputs.log
        self._tie_order = inputs.tie_order
        self._sales = sales_by_people(log, half_lives) if by_people else Sales(log, half_lives)

    def score(self, queries: Sequence[Query]) -> Scores:
        [query] = queries
        return DenseScores(self._sales.at(query.time), self._tie_order)


class _Variants(ListReader):
    """Ranks the targets under every pair of settings at once, which is far quicker than a scorer for each."""

    def __init__(self, lists: HeldOutLists, latest: Sequence[int], days: Sequence[float], by_people: bool) -> None:
        self._rows, _ = pairs(lists.positives)
        self._latest = latest
        self._half_lives = tuple(DAY * each for each in days)
        self._by_people = by_people
        self._places: list[np.ndarray] = []

    def make_scorer(self, model: Scorer, inputs: ScorerInputs) -> Scorer:
        return _AtEachHalfLife(inputs, self._half_lives, self._by_people)

    def read(self, scorer: Scorer, asked: Asked) -> Callable[[], None]:
        places = []
        for query, targets, hidden in zip(asked.queries, asked.targets, asked.hidden, strict=True):
            scores = scorer.score([query]).dense()
            rows = np.arange(len(scores)).repeat(len(targets))
            columns = np.tile(targets, len(scores))
            counts = []
            for count in self._latest:
                put_first(scores, latest_items(query.history.liked(), count))
                scores[:, hidden] = -np.inf
                counts.append(tie_counts(scores, rows, columns))
            places.append(np.swapaxes(counts, 0, 1).reshape(2, -1, len(targets)))
        return partial(self._places.extend, places)

    def ranks(self) -> list[Ranks]:
        above, tied = np.concatenate(self._places, axis=2)
        return [Ranks(self._rows, *places) for places in zip(above, tied, strict=True)]
