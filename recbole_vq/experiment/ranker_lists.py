"""What a ranker learns from: candidates with their features, for a run's validation targets and for earlier ones."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from recbole_vq.data.ranking_loader import RankingLoader
from recbole_vq.data.rehearsals import rehearsals
from recbole_vq.data.split import Stage
from recbole_vq.evaluation.scoring import for_each_thread, item_lists
from recbole_vq.experiment.yardsticks import rule_settings
from recbole_vq.families.counts.ease import SparseEASE
from recbole_vq.families.materials import Arrays, Materials
from recbole_vq.families.registry import build_scorer
from recbole_vq.kernels.tallies import among
from recbole_vq.kernels.threads import over_batches
from recbole_vq.progress import in_batches, with_progress
from recbole_vq.ranker.candidates import choose
from recbole_vq.ranker.evidence import Counters, Evidence
from recbole_vq.ranker.features import POPULARITY, Features, describe
from recbole_vq.ranker.fitting import FITTED_GROUPS
from recbole_vq.ranker.lists import Gathering, Lists
from recbole_vq.ranker.network import Network
from recbole_vq.ranker.plan import Plan
from recbole_vq.ranker.pretrained import Traits
from recbole_vq.ranker.scorer import RankedScorer
from recbole_vq.ranker.settings import RankerSettings
from recbole_vq.ranker.words import word_rarities


class Gathered(NamedTuple):
    """`lists` is None if none has a target to learn from. `reached` is the share of the targets among the candidates.

    `candidates` has those of each user whose list is whole in `lists`, or holds no target.
    """

    lists: Lists | None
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


def counted_parts(materials: Materials, ease: Arrays | None = None) -> Arrays:
    """What a ranker needs of a log besides its network: the words' rarities, and SparseEASE's weights unless given."""
    words = word_rarities(materials.items.texts) if any(materials.items.texts) else {}
    return {**(ease or SparseEASE.fit(materials.log, rule_settings())), "ranker": words}


def with_parts(materials: Materials, parts: Arrays) -> Materials:
    return replace(materials, arrays={**materials.arrays, **parts})


def plan_for(materials: Materials, loader: RankingLoader) -> Plan:
    targets = loader.positives.nnz / len(loader.users) if loader else 1
    return Plan.of(materials, RankerSettings.of(loader.config.final_config_dict), rule_settings(), targets)


def traits_of(config: Any, materials: Materials, plan: Plan, dataset: Any) -> Traits:
    log, events = materials.log, dataset.events()
    timed = log.timed and "clock" not in plan.without
    if timed:
        first_times = events.times[np.diff(events.users, prepend=-1) > 0]
        timed = bool(np.mean(first_times == first_times.min()) < 0.5)
    return Traits(
        text=any(materials.items.texts) and "words" not in plan.without,
        timed=timed,
        ordered=dataset.order != "RO",
        trained=config["epochs"] > 0 or not getattr(config.model_class, "reads_text", False),
        targets=float(np.log(plan.targets)),
        density=float(np.log(len(log) / np.count_nonzero(log.item_counts))),
    )


def gather(loader: RankingLoader, materials: Materials, plan: Plan) -> Gathered:
    """The lists leave out the items that only held-out rows name.

    Such an item is in the catalogue because it is someone's target, so a ranker would learn to list what nobody buys.
    """
    threads = for_each_thread(materials, len(loader.users))
    scorers = [RankedScorer(build_scorer(own), own, plan, _no_network) for own in threads]
    gathering, candidates, reached = Gathering(plan.features), {}, []

    def collect(batch: list[_Described]) -> None:
        for user, items, wanted, targets, kept, features in batch:
            reached.append(int(wanted.sum()))
            if kept.all() or not reached[-1]:
                candidates[user] = items
            if features:
                gathering.add(user, features, wanted[kept], targets)

    batches = in_batches(len(loader.users), scorers[0].batch_size, "Finding candidates")
    over_batches(scorers, batches, partial(_describe_batch, loader, _known_items(loader, materials)), collect)
    return Gathered(gathering.lists(), candidates, sum(reached) / loader.positives.nnz)


def rehearse(valid: RankingLoader, materials: Materials, plan: Plan, count: int) -> Lists | None:
    """Further lists for a log with few users, whose targets are training rows that no count in them has seen."""
    if count <= 0:
        return None
    counters = Counters(materials, plan.leaving_out(*FITTED_GROUPS))
    gathering, everything = Gathering(plan.features), np.ones(len(materials.items), dtype=bool)
    for query, targets in with_progress([*rehearsals(valid.dataset, count, valid.config["seed"])], "Rehearsing"):
        evidence = Evidence(counters, query)
        items = choose(evidence, targets[:0], evidence.unseen if valid.config["exclude_seen"] else everything)
        wanted = among(items, targets)
        if not wanted.any():
            continue
        features = describe(evidence, items, None)
        # As in `gather`, where the user's later rows are the held-out ones.
        kept = (features.matrix[features.names.index(POPULARITY)] > 0) | ~evidence.unseen[items]
        if wanted[kept].any():
            features = features._replace(matrix=features.matrix.compress(kept, axis=1))
            gathering.add(query.user, features, wanted[kept], len(targets))
    return gathering.lists()


def _describe_batch(loader: RankingLoader, known: np.ndarray, scorer: RankedScorer, rows: slice) -> list[_Described]:
    queries, batch = loader.queries(rows), []
    scores = scorer.shortlist(queries, scorer.everything, item_lists(loader.hidden[rows]))
    for row, (query, targets) in enumerate(zip(queries, item_lists(loader.positives[rows]), strict=True)):
        evidence, items = scores.candidates(row)
        wanted, kept = among(items, targets), known[items]
        features = scores.features(row, evidence, items[kept]) if wanted[kept].any() else None
        batch.append(_Described(query.user, items, wanted, len(targets), kept, features))
    return batch


def _known_items(loader: RankingLoader, materials: Materials) -> np.ndarray:
    """[items] of bool. The log may have more users than the loader's data set, or with `train_share` fewer."""
    split, known = loader.dataset.split, materials.log.item_counts > 0
    known[split.items[split.stages < Stage.VALID] - 1] = True
    return known


def _no_network(user: int) -> Network:
    raise AssertionError("Gathering scores no list.")
