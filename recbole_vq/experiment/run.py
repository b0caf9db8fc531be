"""One run: train, test, and write the model folder and the result."""

import logging
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from recbole_vq.config import Config
from recbole_vq.data.dataset import InteractionDataset
from recbole_vq.data.preparation import create_dataset, training_loader
from recbole_vq.data.ranking_loader import RankingLoader, require_test_rows
from recbole_vq.data.split import Stage
from recbole_vq.evaluation.breakdown import by_group, tie_range, user_metrics
from recbole_vq.evaluation.metrics import Ranks
from recbole_vq.experiment.export import folder_content
from recbole_vq.experiment.fitting import changed, fit_model
from recbole_vq.experiment.from_scratch import is_checked, keep_the_better
from recbole_vq.experiment.inputs import input_digest, pretraining_leaks
from recbole_vq.experiment.result import Run, describe_protocol, describe_training
from recbole_vq.experiment.run_files import PER_USER
from recbole_vq.experiment.run_folder import run_folder
from recbole_vq.experiment.trial import Trial, train_and_validate
from recbole_vq.experiment.yardsticks import best_yardstick
from recbole_vq.families.registry import family_of
from recbole_vq.files import replacing
from recbole_vq.store.content import ModelFolder
from recbole_vq.store.log import EventLog
from recbole_vq.training.processes import process_count, shared_job
from recbole_vq.training.sharing import require_shareable

logger = logging.getLogger(__name__)

Measure = Callable[[Trial, RankingLoader], dict[str, Any]]


@shared_job
def train(
    model: str | type | None = None,
    *,
    dataset: str | None = None,
    config_files: str | Path | Sequence[str | Path] = (),
    **settings: Any,
) -> Run:
    """Train a model, test it, and write the run's folder. Launch with torchrun to share the training.

    Args:
        model: One of ours or of RecBole's by name, `package.module:Class`, or a class.
        dataset: The name of a folder under `data_path`. By default RecBole's bundled ml-100k.
        config_files: YAML files of settings, later ones winning.
        **settings: Any setting. These win over `config_files`.
    """
    files = [config_files] if isinstance(config_files, str | Path) else config_files
    return run(Config(model, dataset, files, settings))


def run(
    config: Config,
    *,
    on_validation: Callable[[int, float], None] | None = None,
    measure: Measure | None = None,
    per_user: bool = True,
    test_users: int | None = None,
    finish: Callable[[ModelFolder], ModelFolder] | None = None,
) -> Run:
    """What `measure` returns joins the result, and `finish` has the last word on the model folder.

    `per_user` writes each test user's metrics, and `test_users` bounds their number.
    """
    started = time.perf_counter()
    require_shareable(config)
    with run_folder(config) as folder:
        dataset = create_dataset(config)
        facts: dict[str, Any] = {"dataset": dataset.describe()}
        logger.info(
            "{name}: {users:,} users, {items:,} items, {interactions:,} interactions".format(**facts["dataset"])
        )
        test_data = RankingLoader(config, dataset.part(Stage.TEST), Stage.TEST, sample=test_users)
        require_test_rows(test_data)
        facts["protocol"] = describe_protocol(test_data)
        facts["warnings"] = [*dataset.warnings, *pretraining_leaks(config, dataset)]
        folder.check_same_data(
            facts["dataset"]["fingerprint"] + facts["protocol"]["fingerprint"], input_digest(dataset)
        )

        trial = train_and_validate(_sharing_minutes(config), dataset, on_validation)
        if is_checked(config) and trial.valid:
            trial, dataset, choice = keep_the_better(trial, dataset)
            facts |= choice
        tested, ranks = _test(trial, test_data)
        facts |= tested | (measure(trial, test_data) if measure else {})
        if per_user:
            _write_per_user(folder.work / PER_USER, test_data, ranks)
        if content := _content(trial, dataset):
            content = finish(content) if finish else content
            if size := family_of(content.info["kind"]).bytes_per_item(content.arrays):
                facts["bytes_per_item"] = size
        result = describe_training(
            config, trial.trainer, started, valid=trial.valid, processes=process_count(), **facts
        )
        folder.publish(content, result)
    return Run(folder.path, result)


def _sharing_minutes(config: Config) -> Config:
    """Each of a run's trainings gets an equal part of the time, and fitting a ranker counts as one."""
    in_a_trial = 2 if config["ranker"] and config["fit_ranker"] else 1
    trainings = in_a_trial * (2 if is_checked(config) else 1) + bool(config["refit"])
    return changed(config, minutes=config["minutes"] / trainings) if config["minutes"] and trainings > 1 else config


def _test(trial: Trial, loader: RankingLoader) -> tuple[dict[str, Any], Ranks]:
    config, stage, started = trial.config, trial.stage, time.perf_counter()
    metrics, ranks = trial.rank(loader)
    seconds = {"train": trial.seconds, "test": time.perf_counter() - started}
    facts = {"test": metrics, "test_ties": tie_range(config, ranks), **by_group(config, loader, ranks)}
    if stage:
        facts["ranker"] = stage.facts | {"test_without": trial.rank_alone(loader, config)[0]}
    if config["yardsticks"]:
        started = time.perf_counter()
        facts["yardstick"] = best_yardstick(loader, metrics)
        seconds["yardstick"] = time.perf_counter() - started
    return facts | {"seconds": seconds}, ranks


def _write_per_user(path: Path, loader: RankingLoader, ranks: Ranks) -> None:
    dataset = loader.dataset
    columns: dict[str, Any] = user_metrics(loader.config, ranks)
    with replacing(path) as draft:
        np.savez_compressed(draft, user_id=dataset.id2token(dataset.uid_field, loader.users), **columns)


def _content(trial: Trial, dataset: InteractionDataset) -> ModelFolder | None:
    """The model to serve: the tested one, or with `refit` one that was trained in the same way on everything."""
    config, model, trained_on = trial.config, trial.trainer.model, trial.dataset
    if config["refit"]:
        logger.info("Refitting on all interactions, up to epoch %d", trial.trainer.best_epoch)
        checkpoints = str(Path(config["checkpoint_dir"], "refit"))
        again = changed(config, epochs=trial.trainer.best_epoch, checkpoint_dir=checkpoints)
        whole: Any = dataset.with_nothing_held_out()
        if getattr(model, "quantiser", None):
            # The codes come from text alone, so the held-out rows would teach the quantiser nothing.
            whole.use_codes(trained_on.item_codes())
        loader = training_loader(again, whole)
        model, trained_on = fit_model(again, loader, None).model, loader.dataset
    content = folder_content(config, model, trained_on)
    if content is None or trial.stage is None:
        return content
    parts = trial.stage.parts
    if config["refit"]:
        parts = trial.stage.recounted(EventLog(content.events, len(content.user_ids), len(content.items)))
    for name, arrays in parts.items():
        content = content.with_part(name, arrays)
    return content
