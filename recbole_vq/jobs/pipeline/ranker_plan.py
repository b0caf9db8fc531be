"""What a new ranker settles before it is fitted: its counted parts, its spec, and the traits of its log."""

from dataclasses import replace
from typing import Any

import numpy as np

from recbole_vq.families.counts.ease import SparseEASE
from recbole_vq.families.counts.pace import Pace
from recbole_vq.families.counts.people import people_in
from recbole_vq.families.registry import family_of
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.families.sequence.family import SequenceFamily
from recbole_vq.jobs.pipeline.baselines import rule_settings
from recbole_vq.plugin.data.held_out import HeldOutLists
from recbole_vq.plugin.data.time_splits import has_real_times
from recbole_vq.ranker.features import GROUPS
from recbole_vq.ranker.pretrained import Traits
from recbole_vq.ranker.settings import RankerSettings
from recbole_vq.ranker.spec import RankerSpec
from recbole_vq.store.content import Arrays

_MOST_KINDS = 8
_MOST_ATTRIBUTES = 8


def counted_parts(inputs: ScorerInputs, ease: Arrays | None = None) -> Arrays:
    """What a ranker stores besides its network: each group's arrays, and SparseEASE's weights unless given."""
    arrays: dict[str, np.ndarray] = {}
    for group in GROUPS.values():
        arrays |= group.fit(inputs)
    ease = ease or SparseEASE.fit(inputs.log, rule_settings())
    return {**ease, "ranker": arrays}


def with_parts(inputs: ScorerInputs, parts: Arrays) -> ScorerInputs:
    return replace(inputs, arrays={**inputs.arrays, **parts})


def plan_for(inputs: ScorerInputs, lists: HeldOutLists) -> RankerSpec:
    """The spec of a new ranker for `lists`. Its features are known only once those are gathered."""
    settings = RankerSettings.of(lists.config.final_config_dict)
    log = inputs.log
    pace = Pace.of(log)
    is_replayed = lists.part.is_replayed
    groups = {name: group for name, group in GROUPS.items() if is_replayed or not group.needs_replay}
    unsuited = [name for name, group in groups.items() if not group.suits(log)]
    return RankerSpec(
        candidates=settings.ranker_candidates,
        span=pace.span,
        step=pace.step if is_replayed else None,
        targets=max(lists.positives.nnz, 1) / max(len(lists.users), 1),
        kinds=log.kind_names[:_MOST_KINDS],
        attributes=tuple(inputs.items.attributes)[:_MOST_ATTRIBUTES],
        rules=rule_settings() | {"count_people": settings.baselines_count_people},
        groups=tuple(groups),
        without=(*settings.ranker_without, *unsuited),
    )


def traits_of(config: Any, inputs: ScorerInputs, spec: RankerSpec, dataset: Any) -> Traits:
    log = inputs.log
    # Such codes have been fitted on the log, as has a model that reads no text.
    is_of_behaviour = "text_axes" in inputs.arrays.get("quantiser", {})
    return Traits(
        text=any(inputs.items.texts) and "words" not in spec.without,
        timed="clock" not in spec.without and has_real_times(dataset.events()),
        ordered=dataset.order != "RO",
        trained=config["epochs"] > 0 or is_of_behaviour or not getattr(config.model_class, "reads_text", False),
        targets=float(np.log(spec.targets)),
        density=float(np.log(people_in(log).of_item.sum() / np.count_nonzero(log.item_counts))),
        vectors=isinstance(family_of(inputs.family), SequenceFamily) and "affinity" not in spec.without,
    )
