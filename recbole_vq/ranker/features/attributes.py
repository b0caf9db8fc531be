"""How near a candidate's price, brand or the like is to those of the history's latest items."""

import numpy as np

from recbole_vq.families.counts.reading import read_only
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.kernels.jit import kernel
from recbole_vq.ranker.evidence import Evidence
from recbole_vq.ranker.fast_math import arcsinh
from recbole_vq.ranker.group import FeatureGroup, Names
from recbole_vq.ranker.spec import RankerSpec


class Attributes(FeatureGroup):
    """A text attribute gives the feature `same.NAME`, and a number `above.NAME`."""

    name = "attributes"
    features = ()

    def __init__(self, inputs: ScorerInputs, spec: RankerSpec) -> None:
        super().__init__(inputs, spec)
        known = inputs.items.attributes
        self._values = {name: read_only(known[name]) for name in spec.attributes if name in known}

    @classmethod
    def all_features(cls, spec: RankerSpec) -> Names:
        return tuple(f"attributes.{measure}.{name}" for name in spec.attributes for measure in ("same", "above"))

    def fill(self, evidence: Evidence, items: np.ndarray, out: np.ndarray) -> Names:
        names: Names = ()
        for name, values in self._values.items():
            if values.dtype == object:
                out[len(names)] = _shares_of_same(values, evidence, items)
                names += (f"attributes.same.{name}",)
            elif _fill_above(values, evidence.latest, items, out[len(names) :]):
                names += (f"attributes.above.{name}",)
        return names


def _shares_of_same(values: np.ndarray, evidence: Evidence, items: np.ndarray) -> list[float]:
    """For each item, the slowly faded share of the latest items that have its value. An empty value matches none."""
    shares: dict[str, float] = {}
    for value, share in zip(values[evidence.latest].tolist(), evidence.faded_means[2].tolist(), strict=False):
        if value:
            shares[value] = shares.get(value, 0.0) + share
    return [shares.get(value, 0.0) for value in values[items].tolist()]


@kernel(error_model="numpy")
def _fill_above(values: np.ndarray, sources: np.ndarray, items: np.ndarray, out: np.ndarray) -> bool:
    """Each item's arcsinh less the mean of the sources'. `values` [all items] has NaN for none.

    Returns False, and writes nothing, if no source has a value.
    """
    total = 0.0
    count = 0
    for source in sources:
        if not np.isnan(values[source]):
            total += float(arcsinh(values[source]))
            count += 1
    if not count:
        return False
    for column in range(len(items)):
        above = arcsinh(values[items[column]]) - total / count
        if not np.isnan(above):
            out[0, column] = above
    return True
