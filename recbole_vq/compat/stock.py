"""RecBole's own `Config` and `Trainer` cannot run our models or loaders. Here they learn to say so, and what can."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from recbole.config import Config
from recbole.trainer import Trainer

import recbole_vq
from recbole_vq.errors import SettingsError


def explain_mixing() -> None:
    """Calls that involve nothing of ours pass through unchanged."""
    Config._get_model_and_dataset = _checking_model(Config._get_model_and_dataset)
    Trainer.fit, Trainer.evaluate = _checking_trainer(Trainer.fit), _checking_trainer(Trainer.evaluate)


def _is_ours(kind: Any) -> bool:
    return any(parent.__module__.startswith("recbole_vq.") for parent in getattr(kind, "__mro__", ()))


def _checking_model(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def checked(config: Any, model: Any, dataset: Any) -> Any:
        named = model or config.external_config_dict.get("model")
        if _is_ours(named) or named in recbole_vq._MODELS:
            raise SettingsError(
                f"RecBole's Config and run_recbole do not know {getattr(named, '__name__', named)}. Use "
                "recbole_vq.train, or import Config, create_dataset, data_preparation and get_trainer from recbole_vq."
            )
        return method(config, model, dataset)

    return checked


def _checking_trainer(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def checked(trainer: Any, *arguments: Any, **options: Any) -> Any:
        parts = (trainer.model, *arguments, *options.values())
        if not _is_ours(type(trainer)) and any(_is_ours(type(part)) for part in parts):
            raise SettingsError(
                f"{type(trainer).__name__} cannot run the models and loaders of recbole_vq by itself. Make the trainer "
                "with recbole_vq.get_trainer(config)(config, model); to keep a Trainer subclass of yours, name it in "
                "the model's trainer_class."
            )
        return method(trainer, *arguments, **options)

    return checked
