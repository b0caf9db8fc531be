"""A ranker's networks, fitted on gathered lists or taken as they were pre-trained, with their held-out result."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.jobs.pipeline.gathering import Gathered
from recbole_vq.jobs.pipeline.ranker_plan import traits_of
from recbole_vq.jobs.pipeline.window_lists import gather_windows
from recbole_vq.plugin.data.held_out import HeldOutLists
from recbole_vq.plugin.evaluation.breakdown import mean_metrics
from recbole_vq.plugin.evaluation.metrics import TIE_AWARE, merit
from recbole_vq.plugin.evaluation.scoring import Ranked, rank_each
from recbole_vq.ranker.fitting import FOLDS, fit_folds, fit_folds_at_once
from recbole_vq.ranker.network import RankerNetwork
from recbole_vq.ranker.new_items import scoring as new_items
from recbole_vq.ranker.new_items.features import donors_of
from recbole_vq.ranker.new_items.fitting import fit_new_items
from recbole_vq.ranker.pretrained import UNREAD_GROUPS, PretrainedRanker
from recbole_vq.ranker.scorer import RankedScorer
from recbole_vq.ranker.settings import RankerSettings
from recbole_vq.ranker.spec import RankerSpec

_FEW_TARGETS = 3000
"""A ranker overfits fewer targets than this, so it is averaged with the pre-trained one."""
_CLEARLY = 0.1
"""That average is dropped if it validates worse by this share. So few targets cannot judge a smaller difference."""


class Networks(NamedTuple):
    """The network of each fold, which are none if no list had a target to learn from, and their held-out result."""

    spec: RankerSpec
    folds: Sequence[RankerNetwork] = ()
    valid: Ranked | None = None
    for_new_items: dict[str, np.ndarray] = {}

    def arrays(self) -> dict[str, np.ndarray]:
        """For the model folder."""
        return {**RankerNetwork.mean_of(self.folds)._asdict(), **self.for_new_items, "plan": self.spec.as_array()}


def fitted_networks(
    config: Any, inputs: ScorerInputs, spec: RankerSpec, valid: HeldOutLists, gathered: Gathered
) -> Networks:
    """`inputs` already hold the `counted_parts`."""
    settings = RankerSettings.of(config.final_config_dict)
    if not (lists := gathered.lists) or not gathered.reached.any():
        return Networks(spec)
    spec = spec.model_copy(update={"features": lists.names})
    start = None
    if settings.pretrained_ranker:
        traits = traits_of(config, inputs, spec, valid.part)
        start = PretrainedRanker.load(settings.pretrained_ranker).networks_for(traits, lists.names)
    windows = None
    if not valid.part.is_replayed:
        windows = gather_windows(valid, inputs, spec, settings.ranker_rehearsals - len(valid.users))
    data = lists, windows, settings, config["seed"]

    def validated(*rankers: list[RankerNetwork]) -> tuple[float, Networks]:
        folds = [*map(RankerNetwork.mean_of, zip(*rankers, strict=True))]
        ranked = held_out_result(valid, inputs, spec, gathered, folds)
        return merit(config, ranked.metrics), Networks(spec, folds, ranked)

    at_once = []
    if windows and "demand" not in spec.without:
        # This comes first, since `fit_folds` clips the windows' features to the range of the validation lists.
        at_once = [fit_folds_at_once(lists, windows, settings, config["seed"])]
    is_small = lists.wanted.sum() < _FEW_TARGETS
    fitted = fit_folds(*data, None if is_small else start)
    contenders = [validated(fitted), *(validated(fitted, other) for other in at_once)]
    to_beat, best = max(contenders, key=lambda pair: pair[0])
    if is_small and start:
        own, together = validated(fitted, *at_once, fit_folds(*data, start), start)
        if own >= to_beat - _CLEARLY * abs(to_beat):
            best = together
    return best._replace(for_new_items=_for_new_items(inputs, gathered, best.folds, config["seed"]))


def pretrained_plan(config: Any, inputs: ScorerInputs, spec: RankerSpec, part: Any) -> RankerSpec:
    """A pre-trained ranker has met no visitor without a history."""
    spec = spec.leaving_out(*UNREAD_GROUPS)
    features = PretrainedRanker.load(config["pretrained_ranker"]).features_for(traits_of(config, inputs, spec, part))
    return spec.model_copy(update={"features": features, "step": None})


def pretrained_networks(
    config: Any, inputs: ScorerInputs, spec: RankerSpec, valid: HeldOutLists, gathered: Gathered | None
) -> Networks:
    traits = traits_of(config, inputs, spec, valid.part)
    folds = PretrainedRanker.load(config["pretrained_ranker"]).networks_for(traits, spec.features)
    if gathered is None:
        return Networks(spec, folds)
    return Networks(spec, folds, _through_the_scorer(valid, inputs, spec, [RankerNetwork.mean_of(folds)]))


def held_out_result(
    valid: HeldOutLists, inputs: ScorerInputs, spec: RankerSpec, gathered: Gathered, folds: Sequence[RankerNetwork]
) -> Ranked:
    """Each list is scored by the fold that never saw its user. Where it can, this reads what was `gathered`."""
    config = valid.config
    reads_ranks = all(metric.lower() in TIE_AWARE for metric in config["metrics"])
    if not reads_ranks or valid.candidates is not None or max(config["topk"]) > spec.candidates:
        return _through_the_scorer(valid, inputs, spec, folds)
    ranks = gathered.ranks(gathered.scores(lambda user: folds[user % FOLDS]))
    return Ranked(mean_metrics(config, ranks), ranks)


def _through_the_scorer(
    valid: HeldOutLists, inputs: ScorerInputs, spec: RankerSpec, folds: Sequence[RankerNetwork]
) -> Ranked:
    def make(model: Any, own: ScorerInputs) -> RankedScorer:
        return RankedScorer(model, own, spec, lambda user: folds[user % len(folds)])

    return rank_each(valid, inputs, {"ranker": make})["ranker"]


def _for_new_items(
    inputs: ScorerInputs, gathered: Gathered, folds: Sequence[RankerNetwork], seed: int
) -> dict[str, np.ndarray]:
    donors = donors_of(inputs, inputs.log)
    if donors is None or not gathered.stand_ins:
        return {}
    scores = gathered.scores(lambda user: folds[user % FOLDS])
    examples = [each.example for each in gathered.stand_ins]
    fitted = fit_new_items(examples, [scores[each.number][each.reference] for each in gathered.stand_ins], seed)
    return new_items.stored(*fitted, donors) if fitted else {}
