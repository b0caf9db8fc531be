"""From what a user calls a model to its class."""

from recbole.utils import ModelType

import recbole_vq
from recbole_vq.errors import SettingsError
from recbole_vq.plugin.checks import check_name
from recbole_vq.plugin.compat.models import (
    NEEDS_A_GRAPH,
    SEQUENTIAL_WITH_A_GRAPH,
    import_recbole_model,
    recbole_model_names,
    recbole_name,
    unsupported_reason,
)
from recbole_vq.plugin.compat.references import import_class, reference_of

OUR_MODELS = recbole_vq._MODELS


def model_class(model: str | type) -> type:
    """The class of one of our models or RecBole's, or of the user's own `package.module:Class`, which is imported."""
    if isinstance(model, str):
        model = import_class(model) if ":" in model else library_class(model)
    if not isinstance(model, type) or not isinstance(getattr(model, "type", None), ModelType):
        raise SettingsError(
            f"{model!r} is no model class. Give a model's name, or a subclass of one of RecBole's recommenders."
        )
    if model.type == ModelType.KNOWLEDGE or recbole_name(model) in SEQUENTIAL_WITH_A_GRAPH:  # type: ignore[attr-defined]
        raise SettingsError(f"{model.__name__} {NEEDS_A_GRAPH}. Run it in RecBole itself.")
    return model


def library_class(name: str) -> type:
    """One of our models or RecBole's. This never imports a user's code, so a stored name is safe to pass."""
    if name in OUR_MODELS:
        return getattr(recbole_vq, name)
    if reason := unsupported_reason(name):
        raise SettingsError(f"{name} {reason}. Run it in RecBole itself.")
    check_name(name, [*OUR_MODELS, *recbole_model_names()], "general or sequential model")
    return import_recbole_model(name)


def is_own(kind: type) -> bool:
    """Whether a class is the user's."""
    return kind.__module__.partition(".")[0] not in ("recbole", "recbole_vq")


def model_reference(kind: type) -> str:
    """What `model_class` turns back into `kind`."""
    named = not is_own(kind) and (kind.__name__ in OUR_MODELS or kind.__name__ in recbole_model_names())
    return kind.__name__ if named else reference_of(kind)
