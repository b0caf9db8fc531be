"""`train`: one model on one data set."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from recbole_vq.jobs.pipeline.result import Run
from recbole_vq.jobs.pipeline.steps import Job, run
from recbole_vq.jobs.runs.files import MODEL
from recbole_vq.jobs.runs.folder import choose_folder
from recbole_vq.plugin.config import Config
from recbole_vq.plugin.training.processes import shared_job
from recbole_vq.serving.changes.joining import follow_store


@shared_job
def train(
    model: str | type | None = None,
    *,
    dataset: str | None = None,
    config_files: str | Path | Sequence[str | Path] = (),
    store: str | None = None,
    **settings: Any,
) -> Run:
    """Train a model, test it, and write the run's folder. Launch with torchrun to share the training.

    Args:
        model: One of ours or of RecBole's by name, `package.module:Class`, or a class.
        dataset: The name of a folder under `data_path`. By default RecBole's bundled ml-100k.
        config_files: YAML files of settings, later ones winning.
        store: The URL of a PostgreSQL that the model folder is to follow from now on.
        **settings: Any setting. These win over `config_files`.
    """
    files = [config_files] if isinstance(config_files, str | Path) else config_files
    config = Config(model, dataset, files, settings)
    if store is not None:
        follow_store(choose_folder(config) / MODEL, store)
    return run(config, Job())
