"""What a ranker learns from: candidates with their features, for a run's validation targets and for earlier ones."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from recbole_vq.families.counts.ease import SparseEASE
from recbole_vq.families.counts.kernels.people import PASSED_OVER
from recbole_vq.families.counts.kernels.sparse_counts import among
from recbole_vq.families.counts.people import people_in
from recbole_vq.families.registry import build_scorer
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.jobs.pipeline.baselines import rule_settings
from recbole_vq.kernels.threads import over_batches
from recbole_vq.plugin.data.ranking_loader import RankingLoader
from recbole_vq.plugin.data.sliding_windows import sliding_windows
from recbole_vq.plugin.data.split import Stage
from recbole_vq.plugin.evaluation.scoring import for_each_thread, item_lists
from recbole_vq.progress import in_batches, with_progress
from recbole_vq.ranker.candidates import choose
from recbole_vq.ranker.counters import Counters
from recbole_vq.ranker.evidence import Evidence
from recbole_vq.ranker.features import FITTED_GROUPS, GROUPS
from recbole_vq.ranker.features.context import POPULARITY
from recbole_vq.ranker.lists import Gathering, TrainingLists
from recbole_vq.ranker.matrix import Features, describe
from recbole_vq.ranker.network import RankerNetwork
from recbole_vq.ranker.pretrained import Traits
from recbole_vq.ranker.scorer import RankedScorer
from recbole_vq.ranker.settings import RankerSettings
from recbole_vq.ranker.spec import RankerSpec
from recbole_vq.store.content import Arrays

_MOST_KINDS = 8
_MOST_ATTRIBUTES = 8


class Gathered(NamedTuple):
    """`lists` is None if none has a target to learn from. `reached` is the share of the targets among the candidates.

    `candidates` has those of each user whose list is whole in `lists`, or holds no target.
    """

    lists: TrainingLists | None
    candidates: dict[int, np.ndarray]
    reached: float


class _Described(NamedTuple):
    """One user's candidates. `features` are those of the `kept` ones, if a target is among them."""

    user: int
    items: np.ndarray
    wanted: np.ndarray
    targets: int
    kept: np.ndarray
    features: Features | None


def counted_parts(inputs: ScorerInputs, ease: Arrays | None = None) -> Arrays:
    """What a ranker stores besides its network: each group's arrays, and SparseEASE's weights unless given."""
    arrays: dict[str, np.ndarray] = {}
    for group in GROUPS.values():
        arrays |= group.fit(inputs)
    ease = ease or SparseEASE.fit(inputs.log, rule_settings())
    return {**ease, "ranker": arrays}


def with_parts(inputs: ScorerInputs, parts: Arrays) -> ScorerInputs:
    return replace(inputs, arrays={**inputs.arrays, **parts})


def plan_for(inputs: ScorerInputs, loader: RankingLoader) -> RankerSpec:
    """The spec of a new ranker for the lists of `loader`. Its features are known only once those are gathered."""
    settings = RankerSettings.of(loader.config.final_config_dict)
    log = inputs.log
    counted = people_in(log).marks[: len(log)] != PASSED_OVER
    first, last = np.quantile(log.times[counted], [0.05, 0.95])
    unsuited = [name for name, group in GROUPS.items() if not group.suits(log)]
    return RankerSpec(
        candidates=settings.ranker_candidates,
        span=float(last - first) or float(np.ptp(log.times)) or 1.0,
        targets=loader.positives.nnz / len(loader.users) if loader else 1,
        kinds=log.kind_names[:_MOST_KINDS],
        attributes=tuple(inputs.items.attributes)[:_MOST_ATTRIBUTES],
        rules=rule_settings() | {"count_people": settings.baselines_count_people},
        groups=tuple(GROUPS),
        without=(*settings.ranker_without, *unsuited),
    )


def traits_of(config: Any, inputs: ScorerInputs, spec: RankerSpec, dataset: Any) -> Traits:
    log = inputs.log
    events = dataset.events()
    timed = log.timed and "clock" not in spec.without
    if timed:
        first_times = events.times[np.diff(events.users, prepend=-1) > 0]
        timed = bool(np.mean(first_times == first_times.min()) < 0.5)
    return Traits(
        text=any(inputs.items.texts) and "words" not in spec.without,
        timed=timed,
        ordered=dataset.order != "RO",
        trained=config["epochs"] > 0 or not getattr(config.model_class, "reads_text", False),
        targets=float(np.log(spec.targets)),
        density=float(np.log(people_in(log).of_item.sum() / np.count_nonzero(log.item_counts))),
    )


def gather(loader: RankingLoader, inputs: ScorerInputs, spec: RankerSpec) -> Gathered:
    """The lists leave out the items that only held-out rows name.

    Such an item is in the catalogue because it is someone's target, so a ranker would learn to list what nobody buys.
    """
    threads = for_each_thread(inputs, len(loader.users))
    scorers = [RankedScorer(build_scorer(own), own, spec, _no_network) for own in threads]
    gathering = Gathering(spec.features)
    candidates = {}
    reached = []

    def collect(batch: list[_Described]) -> None:
        for user, items, wanted, targets, kept, features in batch:
            reached.append(int(wanted.sum()))
            if kept.all() or not reached[-1]:
                candidates[user] = items
            if features:
                gathering.add(user, features, wanted[kept], targets)

    batches = in_batches(len(loader.users), scorers[0].batch_size, "Finding candidates")
    over_batches(scorers, batches, partial(_describe_batch, loader, _known_items(loader, inputs)), collect)
    return Gathered(gathering.lists(), candidates, sum(reached) / loader.positives.nnz)


def gather_windows(valid: RankingLoader, inputs: ScorerInputs, spec: RankerSpec, count: int) -> TrainingLists | None:
    """Sliding-window examples, for a log with few users. Their targets are training rows that no count has seen."""
    if count <= 0:
        return None
    counters = Counters(inputs, spec.leaving_out(*FITTED_GROUPS))
    gathering = Gathering(spec.features)
    everything = np.ones(len(inputs.items), dtype=bool)
    examples = [*sliding_windows(valid.dataset, count, valid.config["seed"])]
    for query, targets in with_progress(examples, "Sliding windows"):
        evidence = Evidence(counters, query)
        listable = evidence.unseen if valid.config["exclude_seen"] else everything
        items = choose(evidence, from_model=targets[:0], listable=listable)
        wanted = among(items, targets)
        if not wanted.any():
            continue
        features = describe(evidence, items)
        # As in `gather`, where the user's later rows are the held-out ones.
        kept = (features.matrix[features.names.index(POPULARITY)] > 0) | ~evidence.unseen[items]
        if wanted[kept].any():
            features = features._replace(matrix=features.matrix.compress(kept, axis=1))
            gathering.add(query.user, features, wanted[kept], len(targets))
    return gathering.lists()


def _describe_batch(loader: RankingLoader, known: np.ndarray, scorer: RankedScorer, rows: slice) -> list[_Described]:
    queries = loader.queries(rows)
    batch = []
    scores = scorer.shortlist(queries, scorer.everything, item_lists(loader.hidden[rows]))
    for row, (query, targets) in enumerate(zip(queries, item_lists(loader.positives[rows]), strict=True)):
        evidence, items = scores.candidates(row)
        wanted = among(items, targets)
        kept = known[items]
        features = None
        if wanted[kept].any():
            features = describe(evidence, items[kept])
        batch.append(_Described(query.user, items, wanted, len(targets), kept, features))
    return batch


def _known_items(loader: RankingLoader, inputs: ScorerInputs) -> np.ndarray:
    """[items] of bool. The log may have more users than the loader's data set, or with `train_share` fewer."""
    split = loader.dataset.split
    known = inputs.log.item_counts > 0
    known[split.items[split.stages < Stage.VALID] - 1] = True
    return known


def _no_network(user: int) -> RankerNetwork:
    raise AssertionError("Gathering scores no list.")
