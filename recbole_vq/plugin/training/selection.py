"""Which trainer a model gets."""

from typing import Any

import recbole.utils
from recbole.trainer import Trainer

from recbole_vq.plugin.compat.models import recbole_name
from recbole_vq.plugin.compat.references import import_class
from recbole_vq.plugin.training.base import ProtocolTrainer


def get_trainer(config: Any) -> type[ProtocolTrainer]:
    """The trainer class for the model of `config`, under our protocol.

    A model names its own in `trainer_class`, as a subclass of RecBole's `Trainer` or as `package.module:Class`.
    Without one, it gets RecBole's for the model that it derives from.
    """
    own = getattr(config.model_class, "trainer_class", None)
    if isinstance(own, str):
        own = import_class(own)
    own = own or recbole.utils.get_trainer(config["MODEL_TYPE"], recbole_name(config.model_class))
    if issubclass(own, ProtocolTrainer):
        return own
    return ProtocolTrainer if own is Trainer else type(own.__name__, (ProtocolTrainer, own), {})
