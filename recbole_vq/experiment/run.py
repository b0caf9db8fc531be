"""One run: train, test, and write the model folder and the result."""

import logging
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from recbole_vq.config import Config
from recbole_vq.data.preparation import create_dataset, data_preparation, training_loader
from recbole_vq.data.ranking_loader import require_test_rows
from recbole_vq.evaluation.breakdown import by_group, tie_range, user_metrics
from recbole_vq.experiment.export import folder_content
from recbole_vq.experiment.fitting import changed, fit_model
from recbole_vq.experiment.result import Run, describe_protocol, finish
from recbole_vq.experiment.run_folder import check_same_data, run_folder
from recbole_vq.files import replacing
from recbole_vq.store.folder import write_folder

logger = logging.getLogger(__name__)


def train(
    model: str | type | None = None,
    *,
    dataset: str | None = None,
    config_files: str | Path | Sequence[str | Path] = (),
    **settings: Any,
) -> Run:
    """Train `model` on `dataset` and test it. Any setting can be a keyword, and keywords win over `config_files`."""
    files = [config_files] if isinstance(config_files, str | Path) else config_files
    return run(Config(model, dataset, files, settings))


def run(config: Config, *, on_validation: Callable[[int, float], None] | None = None) -> Run:
    started = time.perf_counter()
    with run_folder(config) as folder:
        dataset = create_dataset(config)
        facts: dict[str, Any] = {"dataset": dataset.describe()}
        logger.info(
            "{name}: {users:,} users, {items:,} items, {interactions:,} interactions".format(**facts["dataset"])
        )
        train_data, valid_data, test_data = data_preparation(config, dataset)
        require_test_rows(test_data)
        if not valid_data:
            logger.warning("There is no validation data to stop early on, so all %d epochs run.", config["epochs"])
        facts["protocol"] = describe_protocol(test_data)
        check_same_data(folder, facts["dataset"]["fingerprint"] + facts["protocol"]["fingerprint"])

        trainer = fit_model(config, train_data, valid_data, on_validation=on_validation)
        testing = time.perf_counter()
        facts["test"] = trainer.evaluate(test_data, load_best_model=False)
        facts["seconds"] = {"train": trainer.seconds, "test": time.perf_counter() - testing}
        ranks = trainer.eval_collector.ranks
        assert ranks is not None
        facts |= {"test_ties": tie_range(config, ranks), **by_group(config, test_data, ranks)}
        columns: dict[str, Any] = user_metrics(config, ranks)
        with replacing(folder / "per_user.npz") as draft:
            np.savez_compressed(draft, user_id=dataset.id2token(dataset.uid_field, test_data.users), **columns)

        served, served_data = trainer.model, train_data
        if config["refit"]:
            logger.info("Refitting on all interactions, up to epoch %d", trainer.best_epoch)
            again = changed(config, epochs=trainer.best_epoch, checkpoint_dir=str(folder / "checkpoints" / "refit"))
            served_data = training_loader(again, dataset.with_nothing_held_out())
            served = fit_model(again, served_data, None).model
        if content := folder_content(config, served, served_data.dataset):
            write_folder(folder / "model", content)
            facts["bytes_per_item"] = content.parts["items.safetensors"]["codes"].shape[1]
        return finish(folder, config, trainer, started, **facts)
