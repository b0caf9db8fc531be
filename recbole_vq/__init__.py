"""Recommenders whose items are compact codes, as a RecBole plugin.

The names below are the public API. Each is imported on first use, because RecBole alone takes seconds to import.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "train": "experiment.run",
    "pretrain": "experiment.pretrain",
    "compare": "experiment.comparison.compare",
    "tune": "experiment.tuning.tune",
    "evaluate": "experiment.evaluate",
    "load": "serving.recommender",
    "Recommender": "serving.recommender",
    "Config": "config",
    "create_dataset": "data.preparation",
    "data_preparation": "data.preparation",
    "get_trainer": "training.selection",
    "VQRec": "models.vqrec",
    "VQRecPlus": "models.vqrecplus",
    "UniSRec": "models.unisrec",
    "ZESRec": "models.zesrec",
    "DLPR": "models.dlpr",
    "DLPRPlus": "models.dlprplus",
    "ITQ": "models.itq",
    "MostPop": "models.mostpop",
    "RecboleVQError": "errors",
    "DataError": "errors",
    "SettingsError": "errors",
    "ModelFolderError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
