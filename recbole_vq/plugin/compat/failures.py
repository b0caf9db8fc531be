"""RecBole's models check few of their settings, and fail deep inside on the others."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from recbole_vq.errors import RecboleVQError, SettingsError
from recbole_vq.plugin.checks import recbole_folder

_BUGS = (ArithmeticError, AssertionError, AttributeError, LookupError, NameError, RuntimeError, TypeError, ValueError)
_ON_SMALL_DATA = {
    "DGCF": "train_batch_size must be a small share of the interactions",
    "NCL": "num_clusters must not exceed the users or the items",
    "RaCT": "metrics_k must not exceed the items",
    "GRU4RecCPR": "reranker_CAN_NUM must not exceed the items",
    "SASRecCPR": "reranker_CAN_NUM must not exceed the items",
}
"""Defaults that a small data set is known to fall short of."""


@contextmanager
def explaining_failures(config: Any) -> Iterator[None]:
    """Name the likely cause when one of RecBole's own models fails, or memory runs out.

    Any other error keeps its traceback, which the author of a model needs.
    """
    try:
        yield
    except RecboleVQError:
        raise
    except (*_BUGS, MemoryError, ImportError, FileNotFoundError) as error:
        reason = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
        if isinstance(error, MemoryError) or "allocate memory" in str(error) or "out of memory" in str(error):
            raise SettingsError(
                f"{config['model']} ran out of memory ({reason}). Lower its sizes, or train_batch_size."
            ) from error
        if not (config.model_class.__module__.startswith("recbole.") and _passes_through_a_model(error)):
            raise
        changed = [f"{key}={value}" for key, value in config.given.items() if _may_be_at_fault(config, key)]
        advice = f"Check {', '.join(changed)}." if changed else "Its defaults may not suit this data set."
        if limit := _ON_SMALL_DATA.get(config["model"]):
            advice += f" On a small data set, {limit}."
        raise SettingsError(f"RecBole's {config['model']} failed with {reason.rstrip('.')}. {advice}") from error


@contextmanager
def explaining_data_settings() -> Iterator[None]:
    """RecBole's data set refuses a setting that names no field or file with a plain ValueError."""
    try:
        yield
    except ValueError as error:
        raised_in = Path(traceback.extract_tb(error.__traceback__)[-1].filename)
        if not raised_in.is_relative_to(recbole_folder()):
            raise
        raise SettingsError(f"{error} Check the settings that name fields and files.") from error


def _passes_through_a_model(error: BaseException) -> bool:
    folders = [recbole_folder() / name for name in ("model", "data", "sampler")]
    files = [Path(frame.filename) for frame in traceback.extract_tb(error.__traceback__)]
    return any(file.is_relative_to(folder) for file in files for folder in folders)


def _may_be_at_fault(config: Any, key: str) -> bool:
    of_the_model = key in config.profile.reads and config.role_of(key) == "model" and key not in ("model", "epochs")
    return of_the_model and config.given[key] != config.defaults.get(key)
