"""How near a candidate's price, brand or the like is to those of the history's latest items."""

from functools import lru_cache

import numpy as np

from recbole_vq.corpus.attributes import seconds_of, values_in
from recbole_vq.families.counts.reading import read_only
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.kernels.jit import kernel
from recbole_vq.ranker.evidence import Evidence
from recbole_vq.ranker.fast_math import arcsinh
from recbole_vq.ranker.group import FeatureGroup, Names
from recbole_vq.ranker.spec import RankerSpec

_MEASURES = ("same", "above", "shared", "later")
_MONTH = 30 * 86400


class Attributes(FeatureGroup):
    """A number gives the feature `above.NAME`, and any other type `same.NAME`.

    A list also gives `shared.NAME`, and a date `later.NAME`.
    """

    name = "attributes"
    features = ()
    knows_new_items = True

    def __init__(self, inputs: ScorerInputs, spec: RankerSpec) -> None:
        super().__init__(inputs, spec)
        known = inputs.items.attributes
        types = inputs.items.attribute_types
        self._values = {name: read_only(known[name]) for name in spec.attributes if name in known}
        self._lists = {name for name in self._values if types[name] == "list"}
        self._months = {name: seconds_of(known[name]) / _MONTH for name in self._values if types[name] == "date"}

    @classmethod
    def all_features(cls, spec: RankerSpec) -> Names:
        return tuple(f"attributes.{measure}.{name}" for name in spec.attributes for measure in _MEASURES)

    def fill(self, evidence: Evidence, items: np.ndarray, out: np.ndarray) -> Names:
        names: Names = ()
        for name, values in self._values.items():
            if values.dtype == object:
                out[len(names)] = _shares_of_same(values, evidence, items)
                names += (f"attributes.same.{name}",)
            elif _fill_above(values, evidence.latest, items, out[len(names) :]):
                names += (f"attributes.above.{name}",)
            if name in self._lists:
                out[len(names)] = _shares_of_shared(values, evidence, items)
                names += (f"attributes.shared.{name}",)
            if name in self._months:
                out[len(names)] = _months_later(self._months[name], evidence.latest, items)
                names += (f"attributes.later.{name}",)
        return names


def _shares_of_same(values: np.ndarray, evidence: Evidence, items: np.ndarray) -> list[float]:
    """For each item, the slowly faded share of the latest items that have its value. An empty value matches none."""
    shares: dict[str, float] = {}
    for value, share in zip(values[evidence.latest].tolist(), evidence.faded_means[2].tolist(), strict=False):
        if value:
            shares[value] = shares.get(value, 0.0) + share
    return [shares.get(value, 0.0) for value in values[items].tolist()]


def _shares_of_shared(cells: np.ndarray, evidence: Evidence, items: np.ndarray) -> list[float]:
    """For each item, the mean over its values of the slowly faded share of the latest items that have the value."""
    shares: dict[str, float] = {}
    for cell, share in zip(cells[evidence.latest].tolist(), evidence.faded_means[2].tolist(), strict=False):
        for value in _values(cell):
            shares[value] = shares.get(value, 0.0) + share
    own_cells = cells[items].tolist()
    means = {}
    for cell in set(own_cells):
        if values := _values(cell):
            means[cell] = sum(shares.get(value, 0.0) for value in values) / len(values)
    return [means.get(cell, 0.0) for cell in own_cells]


@lru_cache(maxsize=2**16)
def _values(cell: str) -> list[str]:
    return values_in(cell.casefold())


def _months_later(months: np.ndarray, sources: np.ndarray, items: np.ndarray) -> np.ndarray:
    """The arcsinh of how far each item's date lies after the mean of the sources', and 0 where either has none."""
    dated = months[sources][~np.isnan(months[sources])]
    if not len(dated):
        return np.zeros(len(items))
    return np.nan_to_num(np.arcsinh(months[items] - dated.mean()))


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
