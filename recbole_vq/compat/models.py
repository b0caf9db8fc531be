"""RecBole's own models by name. Its `get_model` imports optional libraries on the way, and fails without them."""

import re
import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from recbole_vq.checks import recbole_folder
from recbole_vq.errors import SettingsError

_FAMILIES = ("general_recommender", "sequential_recommender")


def recbole_model_names() -> dict[str, str]:
    """Map the name of each general and sequential model to its module, without importing any."""
    modules = {}
    for family in _FAMILIES:
        for path in sorted((recbole_folder() / "model" / family).glob("[a-z]*.py")):
            for name in re.findall(rf"(?im)^class ({path.stem})\(", path.read_text(encoding="utf-8")):
                modules[name] = f"recbole.model.{family}.{path.stem}"
    return modules


def import_recbole_model(name: str) -> type:
    # RecBole 1.2.0 imports kmeans_pytorch, which it does not declare, along with every general model.
    missing = "kmeans_pytorch" not in sys.modules and find_spec("kmeans_pytorch") is None
    if missing:
        placeholder = sys.modules["kmeans_pytorch"] = ModuleType("kmeans_pytorch")
        vars(placeholder)["kmeans"] = _kmeans_is_missing
    try:
        return getattr(import_module(recbole_model_names()[name]), name)
    finally:
        if missing:
            del sys.modules["kmeans_pytorch"]


def _kmeans_is_missing(*arguments: Any, **options: Any) -> None:
    raise SettingsError("LDiffRec with more than one category needs a package: pip install kmeans-pytorch")


def recbole_name(kind: type) -> str:
    """The name under which RecBole keeps a model's defaults, trainer and loader: that of its nearest model there."""
    for parent in kind.__mro__:
        if parent.__module__.startswith(tuple(f"recbole.model.{family}." for family in _FAMILIES)):
            return parent.__name__
    return kind.__name__
