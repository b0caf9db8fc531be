"""The costs that result.json leaves out, as a finished run's folder shows them."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from recbole_vq.jobs.pipeline import from_scratch
from recbole_vq.jobs.runs.files import CHECKPOINTS, MODEL, RESULT, SETTINGS
from recbole_vq.plugin.settings_files import read_settings
from recbole_vq.plugin.training.checkpoint import load_checkpoint
from recbole_vq.store.folder import read_folder
from recbole_vq.store.reading import holds_model

_CPU = torch.device("cpu")
_REFIT = "refit"


def folder_costs(folder: Path, result: Mapping[str, Any]) -> dict[str, Any]:
    """For costs.json. A figure is None where the files that would show it are gone."""
    costs: dict[str, Any] = {"other_training_seconds": _other_training_seconds(folder, result)}
    settings = read_settings(folder / SETTINGS)
    if source := settings.get("pretrained") or settings.get("pre_model_path"):
        costs["pretraining_seconds"] = _seconds_of_run_around(Path(source))
    if holds_model(folder / MODEL):
        return costs | _served_sizes(folder / MODEL, result.get("bytes_per_item"))
    had_a_folder = result.get("version") or result.get("ranker")
    return costs | {"model_bytes": None if had_a_folder else _checkpoint_bytes(folder)}


def _served_sizes(model: Path, bytes_of_a_code: int | None) -> dict[str, float | None]:
    content = read_folder(model)
    items = len(content.items)
    stored = [array for part in content.arrays.values() for array in part.values()]
    if content.info["kind"] == "counts" or "ranker" in content.arrays:
        # These count in the log of all users as they are asked, so it is a part of the model.
        stored += content.events.columns().values()
    by_item = [*content.arrays.get("ease", {}).values()]
    by_item += (array for array in content.arrays.get("ranker", {}).values() if items in array.shape)
    per_item = (bytes_of_a_code or 0) + _bytes(by_item) / items
    return {"model_bytes": _bytes(stored)} | ({"bytes_per_item": round(per_item, 1)} if per_item else {})


def _checkpoint_bytes(folder: Path) -> int | None:
    """Of a model that has no folder: all that it saved to score with. Tied weights count once."""
    for path in (folder / CHECKPOINTS).glob("*.pth"):
        if not path.name.endswith(".progress.pth"):
            tensors = _tensors_in(load_checkpoint(path, _CPU))
            return sum({tensor.data_ptr(): tensor.nbytes for tensor in tensors}.values())
    return None


def _tensors_in(value: object) -> list[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        return [value.coalesce().indices(), value.coalesce().values()] if value.is_sparse else [value]
    if isinstance(value, dict):
        value = [*value.values()]
    return [tensor for part in value for tensor in _tensors_in(part)] if isinstance(value, list | tuple) else []


def _other_training_seconds(folder: Path, result: Mapping[str, Any]) -> float:
    """result.json times the training whose weights were tested. S3Rec pre-trains first, and a check trains twice."""
    checkpoints = folder / CHECKPOINTS
    tested = checkpoints
    if result.get("pretraining") and not result["pretraining"]["kept"]:
        tested = checkpoints / from_scratch.CHECKPOINTS
    others = [path for path in checkpoints.rglob("*.progress.pth") if path.parent not in (tested, checkpoints / _REFIT)]
    return round(sum(load_checkpoint(path, _CPU)["counters"]["seconds"] for path in others), 3)


def _seconds_of_run_around(source: Path) -> float | None:
    """The training time of the run that holds this model folder or checkpoint."""
    for run in source.absolute().parents:
        if source.absolute().relative_to(run).parts[0] in (MODEL, CHECKPOINTS) and (run / RESULT).is_file():
            return json.loads((run / RESULT).read_bytes())["seconds"]["train"]
    return None


def _bytes(arrays: Iterable[np.ndarray]) -> int:
    return sum(array.nbytes for array in arrays)
