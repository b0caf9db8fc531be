"""The registry of feature groups. `tests/ranker_formulas.py` has each of their features as a plain formula."""

from importlib import import_module

from recbole_vq.ranker.group import FeatureGroup

_REGISTERED = {
    "context": "Context",
    "model": "Model",
    "affinity": "Affinity",
    "pairs": "Pairs",
    "ease": "Ease",
    "neighbours": "Neighbours",
    "words": "Words",
    "clock": "Timing",
    "trend": "Trend",
    "demand": "Demand",
    "own": "Own",
    "attributes": "Attributes",
    "sessions": "Sessions",
    "taste": "Taste",
    "passed": "Passed",
    "cart": "Cart",
}
"""Each file and its class, in the order of the features' rows."""

_CLASSES = [getattr(import_module(f"{__name__}.{file}"), name) for file, name in _REGISTERED.items()]
GROUPS: dict[str, type[FeatureGroup]] = {group.name: group for group in _CLASSES}
OPTIONAL_GROUPS = tuple(name for name, group in GROUPS.items() if group.is_optional)
FITTED_GROUPS = tuple(name for name, group in GROUPS.items() if group.is_fitted)
