"""Every family, by the name that its models give as their `family` and that a model folder records."""

from functools import cache
from importlib import import_module

from recbole_vq.errors import ModelFolderError
from recbole_vq.families.family import Family
from recbole_vq.families.scorer import Scorer
from recbole_vq.families.scorer_inputs import ScorerInputs

FAMILIES = {
    "codes": "recbole_vq.families.sequence.codes:CodeFamily",
    "vectors": "recbole_vq.families.sequence.vectors:VectorFamily",
    "bits": "recbole_vq.families.binary.family:BitFamily",
    "counts": "recbole_vq.families.counts.family:CountFamily",
}
"""Each is imported on first use, so that a model loads only the code that it needs."""


@cache
def family_of(name: str) -> Family:
    if name not in FAMILIES:
        raise ModelFolderError(f"This release cannot serve a model of the family {name!r}. Upgrade recbole-vq.")
    module, _, kind = FAMILIES[name].partition(":")
    return getattr(import_module(module), kind)()


def build_scorer(inputs: ScorerInputs) -> Scorer:
    """The model's own scorer, without any ranker."""
    return family_of(inputs.family).scorer(inputs)
