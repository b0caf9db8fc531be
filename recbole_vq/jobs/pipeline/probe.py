"""Training the network only if it adds to a ranker that is fitted without it, to judge by a few steps."""

import logging
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from recbole_vq.families.registry import build_scorer
from recbole_vq.jobs.pipeline.deadline import Deadline
from recbole_vq.jobs.pipeline.model_export import inputs_of
from recbole_vq.jobs.pipeline.model_training import changed, fit_model
from recbole_vq.jobs.pipeline.second_stage import RANKER
from recbole_vq.jobs.pipeline.training_data import TrainingData
from recbole_vq.jobs.pipeline.trial import Trial, train_and_validate
from recbole_vq.plugin.config import Config
from recbole_vq.plugin.data.packed_loader import PackedLoader
from recbole_vq.plugin.training.processes import process_count
from recbole_vq.ranker.residual import Gain

logger = logging.getLogger(__name__)

STEPS = 40
_LEAST_GAIN = 0.02
"""In nats for each target. A smaller gain hardly moves NDCG."""
_LEAST_EVIDENCE = 5
"""The gain of all the lists together. Noise alone reaches this once in about a thousand runs."""


def can_probe(config: Config) -> bool:
    is_packed = getattr(config.model_class, "packed_training", False)
    return bool(is_packed and config["ranker"] and config["fit_ranker"] and not config["pretrained"])


def train_if_it_pays(config: Config, data: TrainingData, deadline: Deadline) -> tuple[Trial, dict[str, Any] | None]:
    """The trial, and what result.json says of the probe, if there was one."""
    batches = data.batches(config)
    if process_count() > 1 or len(batches) * config["epochs"] <= 2 * STEPS:
        return train_and_validate(config, data, deadline=deadline), None
    folder = Path(config["checkpoint_dir"], "untrained")
    untrained = train_and_validate(changed(config, epochs=0, checkpoint_dir=str(folder)), data, deadline=deadline)
    gain = _gain_of_training(untrained, batches.shortened(STEPS))
    pays = gain is None or (gain.mean >= _LEAST_GAIN and gain.total >= _LEAST_EVIDENCE)
    facts = {"steps": STEPS, "gain": gain and round(gain.mean, 6), "trained": pays}
    if not pays:
        logger.info(f"{STEPS} steps of training add next to nothing to the ranker, so the network stays as it starts.")
        return untrained, facts
    logger.info("The network may add to the ranker, so it is trained, and the ranker is fitted again.")
    del untrained
    return train_and_validate(config, data, deadline=deadline), facts


def _gain_of_training(untrained: Trial, batches: PackedLoader) -> Gain | None:
    """None where no ranker serves, and so there is nothing to add to."""
    stage = untrained.stage
    if not (stage and stage.served == RANKER and (residual := stage.networks.residual)):
        return None
    with TemporaryDirectory() as scratch:
        config = changed(untrained.config, epochs=1, checkpoint_dir=scratch, resume=False)
        model = fit_model(config, batches, None, Deadline(None)).model
    inputs = inputs_of(config, model, batches.dataset, stage.inputs.log)
    if inputs is None:
        return None
    # A sample's model knows only the first of the catalogue's items.
    scorer = build_scorer(replace(inputs, items=stage.inputs.items, tie_order=stage.inputs.tie_order))
    return residual.gain_of(scorer)
