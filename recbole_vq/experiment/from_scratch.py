"""The check on a pre-trained start: the same model is trained from scratch too, and validation picks one."""

import logging
from pathlib import Path
from typing import Any, NamedTuple

from recbole_vq.config import Config
from recbole_vq.data.dataset import InteractionDataset
from recbole_vq.data.preparation import create_dataset
from recbole_vq.experiment.fitting import changed
from recbole_vq.experiment.trial import Trial, train_and_validate
from recbole_vq.experiment.yardsticks import merit

logger = logging.getLogger(__name__)

CHECKPOINTS = "from-scratch"
"""The folder of that training, inside the run's checkpoints."""


class Kept(NamedTuple):
    """The better trial, the whole data set that it was built from, and what result.json says of the choice."""

    trial: Trial
    dataset: InteractionDataset
    facts: dict[str, Any]


def is_checked(config: Config) -> bool:
    """A run that trains nothing, or asks to keep a part of the source, wants that source whatever it scores."""
    keeping = config["reuse_quantiser"] or not config["epochs"] or config["freeze_encoder"]
    return bool(config["pretrained"] and config["also_from_scratch"] and not keeping)


def without_pretraining(config: Config) -> Config:
    """The sizes and the text encoder stay those that were inherited."""
    other = changed(config, pretrained=None, checkpoint_dir=str(Path(config["checkpoint_dir"], CHECKPOINTS)))
    other.settings = config.settings | {"pretrained": None}
    return other


def keep_the_better(tuned: Trial, dataset: InteractionDataset) -> Kept:
    logger.info("Training from scratch too, to see whether pre-training helps; --also_from_scratch=False skips this")
    config = without_pretraining(tuned.config)
    own_dataset = create_dataset(config)
    scratch = train_and_validate(config, own_dataset)

    helps = merit(config, tuned.valid) >= merit(config, scratch.valid)
    metric = tuned.trainer.valid_metric
    scores = f"validation {metric} is {tuned.valid[metric]:.4f} with it, and {scratch.valid[metric]:.4f} from scratch"
    if helps:
        logger.info("The pre-trained start is kept: %s.", scores)
    else:
        logger.warning("Pre-training does not help here: %s. The model from scratch is kept.", scores)
    facts = {"pretraining": {"kept": helps, "valid_with": tuned.valid, "valid_without": scratch.valid}}
    return Kept(tuned, dataset, facts) if helps else Kept(scratch, own_dataset, facts)
