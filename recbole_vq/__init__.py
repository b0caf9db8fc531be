"""Recommenders whose items are compact codes, as a RecBole plugin.

The names below are the public API. Each is imported on first use, because RecBole alone takes seconds to import.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "train": "experiment.run",
    "fit": "experiment.fit",
    "prepare": "tables.preparing",
    "pretrain": "experiment.pretrain",
    "compare": "comparison.compare",
    "tune": "tuning.tune",
    "evaluate": "experiment.evaluate",
    "train_further": "experiment.further",
    "load_data_and_model": "experiment.saved_run",
    "Settings": "schema.settings",
    "load": "serving.recommender",
    "Recommender": "serving.recommender",
    "Config": "config",
    "create_dataset": "data.preparation",
    "data_preparation": "data.preparation",
    "get_trainer": "training.selection",
    "VQRec": "models.vqrec",
    "VQRecPlus": "models.vqrecplus",
    "VQRank": "models.vqrank",
    "UniSRec": "models.unisrec",
    "ZESRec": "models.zesrec",
    "DLPR": "models.dlpr",
    "DLPRPlus": "models.dlprplus",
    "ITQ": "models.itq",
    "RecGURU": "models.recguru",
    "DCF": "models.dcf",
    "DPR": "models.dpr",
    "DRMF": "models.drmf",
    "DiscreteMF": "models.discretemf",
    "MostPop": "models.counting",
    "Trending": "models.counting",
    "BuyAgain": "models.counting",
    "TIFUKNN": "models.counting",
    "PCTM": "models.counting",
    "SparseEASE": "models.counting",
    "PackedRecommender": "models.packed",
    "RecboleVQError": "errors",
    "DataError": "errors",
    "SettingsError": "errors",
    "ModelFolderError": "errors",
}
__all__ = list(_HOMES)
_MODELS = tuple(name for name, home in _HOMES.items() if home.startswith("models.") and name != "PackedRecommender")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
