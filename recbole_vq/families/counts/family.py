"""The counting models as a family."""

from recbole_vq.errors import ModelFolderError
from recbole_vq.families.counts.ease import SparseEASE
from recbole_vq.families.counts.pctm import PCTM
from recbole_vq.families.counts.rule import Rule
from recbole_vq.families.counts.simple import BuyAgain, MostPop, Trending
from recbole_vq.families.counts.tifuknn import TIFUKNN
from recbole_vq.families.family import Family
from recbole_vq.families.materials import Materials

RULES: dict[str, type[Rule]] = {
    rule.__name__: rule for rule in (MostPop, Trending, BuyAgain, TIFUKNN, PCTM, SparseEASE)
}


class CountFamily(Family):
    def scorer(self, materials: Materials) -> Rule:
        if materials.model not in RULES:
            raise ModelFolderError(f"This release cannot serve a {materials.model} model. Upgrade recbole-vq.")
        return RULES[materials.model](materials)
