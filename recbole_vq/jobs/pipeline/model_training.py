"""Building a model and training it, or going on from where a killed run stopped."""

import copy
import logging
import time
from pathlib import Path
from typing import Any

import numpy as np
from recbole.utils import init_seed

from recbole_vq.jobs.pipeline.deadline import Deadline
from recbole_vq.plugin.compat.failures import explaining_failures
from recbole_vq.plugin.compat.models import recbole_name
from recbole_vq.plugin.config import Config
from recbole_vq.plugin.training.base import ProtocolTrainer
from recbole_vq.plugin.training.selection import get_trainer
from recbole_vq.plugin.training.sharing import shared_trainer
from recbole_vq.store.content import Arrays

logger = logging.getLogger(__name__)

_STAGES = {"S3Rec": ("pretrain", "finetune"), "RaCT": ("actor_pretrain", "critic_pretrain", "finetune")}


def changed(config: Config, **settings: Any) -> Config:
    other = copy.copy(config)
    other.final_config_dict = config.final_config_dict | settings
    return other


def fit_model(
    config: Config,
    train_data: Any,
    valid_data: Any,
    deadline: Deadline,
    *,
    start: Arrays | None = None,
    trainer_class: Any = None,
    on_validation: Any = None,
) -> ProtocolTrainer:
    """Train for one share of the `deadline`, and return the trainer, whose model holds the best weights.

    `start` holds stored weights to go on from, under the data set's own numbers.
    """
    config = changed(config)
    has_stages = recbole_name(config.model_class) in _STAGES and not config["pre_model_path"]
    with explaining_failures(config):
        if has_stages:
            config = _earlier_stages(changed(config, minutes=deadline.minutes_to_train()), train_data)
        trainer = _start(config, train_data, trainer_class, start)
        if not has_stages:
            # Only now, since building a model may have encoded the items' text.
            config["minutes"] = deadline.minutes_to_train()
        trainer.fit(train_data, valid_data, show_progress=config["show_progress"], callback_fn=on_validation)
    trainer.load_best()
    return trainer


def restore_model(config: Config, train_data: Any, weights: Path) -> ProtocolTrainer:
    """Return a trainer whose model holds the `weights` of a finished run, ready to score."""
    if stages := _STAGES.get(recbole_name(config.model_class)):
        config = changed(config, train_stage=stages[-1], pre_model_path=str(weights))
    with explaining_failures(config):
        trainer = _start(changed(config, resume=False), train_data)
    trainer.tensorboard.close()
    trainer.load_best(weights)
    trainer.model.eval()
    return trainer


def _start(config: Config, train_data: Any, trainer_class: Any = None, start: Arrays | None = None) -> ProtocolTrainer:
    init_seed(config["seed"], config["reproducibility"])
    started = time.perf_counter()
    trainer_class = shared_trainer(trainer_class or get_trainer(config))
    dataset = train_data.dataset
    model = config.model_class(config, dataset)
    if start:
        model.load_stored(start, np.arange(dataset.item_num - 1), np.arange(dataset.user_num - 1))
    trainer = trainer_class(config, model)
    if not getattr(trainer.model, "reads_text", False):
        # EASE, ItemKNN and others do all their fitting as they are built. A text model only encodes its items then.
        trainer.seconds = time.perf_counter() - started
    if config["resume"] and trainer.progress_file.is_file():
        trainer.resume_checkpoint(trainer.progress_file)
    return trainer


def _earlier_stages(config: Config, train_data: Any) -> Config:
    """Run the stages for which RecBole needs a command each, and return the config of the last."""
    *earlier, last = _STAGES[recbole_name(config.model_class)]
    config = changed(config, minutes=config["minutes"] and config["minutes"] / (len(earlier) + 1))
    epochs = min(config["pretrain_epochs"], config["epochs"])
    weights = ""
    for stage in earlier:
        logger.info("Stage %s, for %d epochs", stage, epochs)
        folder = Path(config["checkpoint_dir"], stage)
        options = {"pretrain_epochs": epochs, "save_step": epochs + 1, "checkpoint_dir": str(folder)}
        trainer = _start(changed(config, train_stage=stage, pre_model_path=weights, **options), train_data)
        trainer.fit(train_data, show_progress=config["show_progress"])
        weights = trainer.saved_model_file
    logger.info("Stage %s", last)
    return changed(config, train_stage=last, pre_model_path=weights)
