"""Which trainer a model gets."""

from typing import Any

import recbole.utils
from recbole.trainer import Trainer

from recbole_vq.models.hashing import HashingRecommender
from recbole_vq.models.packed import PackedRecommender
from recbole_vq.training.base import ProtocolTrainer
from recbole_vq.training.hashing import HashingTrainer
from recbole_vq.training.packed import PackedTrainer


def get_trainer(config: Any) -> type[ProtocolTrainer]:
    """The trainer class for the config's model. RecBole's models keep their own, under our protocol."""
    if issubclass(config.model_class, PackedRecommender):
        return PackedTrainer
    if issubclass(config.model_class, HashingRecommender):
        return HashingTrainer
    own = recbole.utils.get_trainer(config["MODEL_TYPE"], config["model"])
    return ProtocolTrainer if own is Trainer else type(own.__name__, (ProtocolTrainer, own), {})
