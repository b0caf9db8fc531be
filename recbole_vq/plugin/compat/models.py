"""RecBole's own models by name. Its `get_model` imports optional libraries on the way, and fails without them."""

import re
import sys
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import torch

from recbole_vq.errors import SettingsError
from recbole_vq.plugin.checks import recbole_folder
from recbole_vq.plugin.settings_files import read_settings
from recbole_vq.settings.declaring import Count, DropoutRate, Positive, Settings, Whole

_FAMILIES = ("general_recommender", "sequential_recommender")
NEEDS_A_GRAPH = "needs a knowledge graph, which is not loaded here"
SEQUENTIAL_WITH_A_GRAPH = ("GRU4RecKG", "KSR")
_OTHER_FAMILIES = {
    "knowledge_aware_recommender": NEEDS_A_GRAPH,
    "context_aware_recommender": "predicts clicks from labelled rows, and only ranking models run here",
    "exlib_recommender": "predicts clicks from labelled rows, and only ranking models run here",
}
UNLISTED_KEYS = {
    "DiffRec": ("norm",),
    "FEARec": ("contrast", "sim", "tau", "use_filter"),
    "HRM": ("reg_weight",),
    "LightGCN": ("require_pow",),
    "SimpleX": ("require_pow",),
}
"""Settings that a model and its subclasses read, though the model's file of defaults lacks them."""
TRANSFORM_KEYS = ("mask_ratio", "ft_ratio", "eta", "beta")
"""The settings of the transforms that `transform` names."""
DERIVED_KEYS = (
    "device",
    "local_rank",
    "world_size",
    "single_spec",
    "eval_type",
    "MODEL_TYPE",
    "MODEL_INPUT_TYPE",
    "valid_neg_sample_args",
    "test_neg_sample_args",
)
"""Keys that a config works out for itself. Files made for RecBole often hold them all the same."""
_WITHOUT_DEFAULTS = ("Random",)


class RecBoleModelSettings(Settings):
    """Keys that many of RecBole's models share. Each is checked where the model has it."""

    embedding_size: Count
    hidden_size: Count
    inner_size: Count
    n_heads: Count
    n_layers: Whole
    hidden_dropout_prob: DropoutRate
    attn_dropout_prob: DropoutRate
    temperature: Positive


def unsupported_reason(name: str) -> str | None:
    """Why RecBole's model of this name cannot run here, if it cannot."""
    for family, reason in _OTHER_FAMILIES.items():
        if name.isidentifier() and (recbole_folder() / "model" / family / f"{name.lower()}.py").is_file():
            return reason
    return None


def recbole_keys(kind: type) -> set[str]:
    """The settings that a class reads as one of RecBole's models, beyond those that all models share."""
    path = recbole_folder() / "properties" / "model" / f"{recbole_name(kind)}.yaml"
    keys = {*read_settings(path)} if path.is_file() else set()
    for parent in filter(_is_recbole_model, kind.__mro__):
        keys.update(UNLISTED_KEYS.get(parent.__name__, ()))
    return keys


@cache
def recbole_model_names() -> dict[str, str]:
    """Map the name of each general and sequential model to its module, without importing any.

    RecBole names a model's file of defaults after its class, and its module after that in lower case.
    """
    names = [path.stem for path in (recbole_folder() / "properties" / "model").glob("*.yaml")]
    modules = {}
    for family in _FAMILIES:
        for name in sorted([*names, *_WITHOUT_DEFAULTS]):
            if (recbole_folder() / "model" / family / f"{name.lower()}.py").is_file():
                modules[name] = f"recbole.model.{family}.{name.lower()}"
    return modules


def import_recbole_model(name: str) -> type:
    # RecBole 1.2.0 imports kmeans_pytorch, which it does not declare, along with every general model.
    missing = "kmeans_pytorch" not in sys.modules and find_spec("kmeans_pytorch") is None
    if missing:
        placeholder = sys.modules["kmeans_pytorch"] = ModuleType("kmeans_pytorch")
        vars(placeholder)["kmeans"] = _kmeans_is_missing
    try:
        # SINE, which comes with every sequential model, switches on a check that slows all of the process's training.
        with torch.autograd.set_detect_anomaly(torch.is_anomaly_enabled()):
            return getattr(import_module(recbole_model_names()[name]), name)
    finally:
        if missing:
            del sys.modules["kmeans_pytorch"]


def _kmeans_is_missing(*arguments: Any, **options: Any) -> None:
    raise SettingsError("LDiffRec with more than one category needs a package: pip install kmeans-pytorch")


def recbole_name(kind: type) -> str:
    """The name under which RecBole keeps a model's defaults, trainer and loader: that of its nearest model there."""
    return next(filter(_is_recbole_model, kind.__mro__), kind).__name__


def _is_recbole_model(kind: type) -> bool:
    return bool(re.match(r"recbole\.model\.\w+_recommender\.", kind.__module__))
