"""Putting a stored ranker on top of a model."""

from recbole_vq.families.materials import Materials
from recbole_vq.families.scorer import Scorer


def with_ranker(scorer: Scorer, materials: Materials) -> Scorer:
    """`scorer` itself, unless the run fitted a ranker."""
    return scorer
