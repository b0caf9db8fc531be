"""The registry of feature groups. `tests/ranker_formulas.py` has each of their features as a plain formula."""

from pkgutil import resolve_name

from recbole_vq.ranker.group import FeatureGroup

_REGISTERED = (
    "context:Context",
    "model:Model",
    "pairs:Pairs",
    "ease:Ease",
    "neighbours:Neighbours",
    "words:Words",
    "clock:Timing",
    "demand:Demand",
    "own:Own",
    "attributes:Attributes",
)
"""FILE:CLASS, in the order of the features' rows."""

_CLASSES = [resolve_name(f"{__name__}.{entry}") for entry in _REGISTERED]
GROUPS: dict[str, type[FeatureGroup]] = {group.name: group for group in _CLASSES}
OPTIONAL_GROUPS = tuple(name for name, group in GROUPS.items() if group.is_optional)
FITTED_GROUPS = tuple(name for name, group in GROUPS.items() if group.is_fitted)
