"""Putting a stored ranker on top of a model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import ValidationError

from recbole_vq.errors import ModelFolderError
from recbole_vq.families.counts.family import RULES
from recbole_vq.families.materials import Materials
from recbole_vq.families.scorer import Scorer, Scores
from recbole_vq.ranker.network import Network
from recbole_vq.ranker.plan import Plan
from recbole_vq.ranker.scorer import RankedScorer
from recbole_vq.schema.query import Query


def with_ranker(scorer: Scorer, materials: Materials) -> Scorer:
    """`scorer` itself, unless the run fitted a ranker."""
    if "ranker" not in materials.arrays:
        return scorer
    stored = materials.arrays["ranker"]
    try:
        plan = Plan.from_array(stored["plan"])
        if plan.served:
            return _StandIn(RULES[plan.served](replace(materials, settings=plan.rules)), scorer)
        network = Network(*(stored[name] for name in Network._fields))
    except (KeyError, ValidationError) as error:
        raise ModelFolderError("This release cannot read the model's ranker. Upgrade recbole-vq.") from error
    return RankedScorer(scorer, materials, plan, lambda user: network)


class _StandIn(Scorer):
    """A counting model that validated better than the ranker makes the lists. The model still knows what is alike."""

    def __init__(self, rule: Scorer, model: Scorer) -> None:
        self._rule, self._model, self.batch_size = rule, model, min(rule.batch_size, model.batch_size)

    def score(self, queries: Sequence[Query]) -> Scores:
        return self._rule.score(queries)

    def similar(self, items: np.ndarray) -> Scores:
        return self._model.similar(items)
