"""The counting models as a family."""

from recbole_vq.errors import ModelFolderError
from recbole_vq.families.counts.ease import SparseEASE
from recbole_vq.families.counts.pctm import PCTM
from recbole_vq.families.counts.rule import Rule
from recbole_vq.families.counts.simple import BuyAgain, MostPop, Trending
from recbole_vq.families.counts.tifuknn import TIFUKNN
from recbole_vq.families.family import Family
from recbole_vq.families.scorer_inputs import ScorerInputs

RULES: dict[str, type[Rule]] = {
    rule.__name__: rule for rule in (MostPop, Trending, BuyAgain, TIFUKNN, PCTM, SparseEASE)
}


class CountFamily(Family):
    def scorer(self, inputs: ScorerInputs) -> Rule:
        if inputs.model not in RULES:
            raise ModelFolderError(f"This release cannot serve a {inputs.model} model. Upgrade recbole-vq.")
        return RULES[inputs.model](inputs)
