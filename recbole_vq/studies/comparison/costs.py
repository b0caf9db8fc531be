"""What a comparison measures on a run besides its accuracy."""

import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from scipy import sparse

from recbole_vq.files import write_json
from recbole_vq.jobs.pipeline.trial import Trial
from recbole_vq.plugin.models.counting import CountingRecommender, MostPop
from recbole_vq.plugin.models.packed import PackedRecommender
from recbole_vq.studies.comparison.compiling import CompileClock
from recbole_vq.studies.comparison.folder_costs import folder_costs

SPENT = "spent.json"


class Meter:
    """Counts a run's time over all the processes that had a part in it, without compiling and its own measuring."""

    def __init__(self, folder: Path, *, resuming: bool) -> None:
        self.clock, self._file = CompileClock(), folder / SPENT
        earlier = _spent_before(folder) if resuming else {}
        self._cpu_offset = earlier.get("cpu_seconds", 0) - time.process_time()
        self._compiled_before = earlier.get("compiling", 0)
        self._started = time.perf_counter()
        self._measured: dict[str, Any] = {}
        self._input_bytes = 0
        self._tested = self._started

    def save(self, *_: Any) -> None:
        """Record what a process that resumes the run must add to its own count."""
        compiling = self._compiled_before + self.clock.seconds_between(self._started, time.perf_counter())
        write_json(self._file, {"cpu_seconds": self._cpu_seconds(), "compiling": compiling})

    def measure(self, trial: Trial, test_data: Any) -> dict[str, Any]:
        """Called straight after the test pass. Adds nothing to result.json."""
        self._tested, spent, dataset = time.perf_counter(), self._cpu_seconds(), test_data.dataset
        size = bytes_per_item(trial.trainer.model, dataset.user_num, dataset.item_num)
        self._measured = {"bytes_per_item": size, "coverage": coverage(trial, test_data)}
        self._input_bytes = sum(tensor.nbytes for tensor in _item_inputs(trial.trainer.model))
        self._cpu_offset -= self._cpu_seconds() - spent
        return {}

    def costs(self, result: Mapping[str, Any]) -> dict[str, Any]:
        """`compiling` is the part of the seconds of training and testing that went to that."""
        cpu_seconds = self._cpu_seconds()
        shown = folder_costs(self._file.parent, result)
        if shown["model_bytes"] and not result["version"]:
            shown["model_bytes"] += self._input_bytes
        trained = self._tested - result["seconds"]["test"]
        started = trained - result["seconds"]["train"] - shown["other_training_seconds"]
        compiling = {
            "train": self._compiled_before + self.clock.seconds_between(started, trained),
            "test": self.clock.seconds_between(trained, self._tested),
        }
        return {"cpu_seconds": cpu_seconds, "compiling": compiling, **self._measured, **shown}

    def _cpu_seconds(self) -> float:
        return round(self._cpu_offset + time.process_time() - self.clock.cpu_seconds, 3)


def _spent_before(folder: Path) -> dict[str, float]:
    """What earlier processes spent on the run, unless they left no checkpoint to go on from."""
    if (folder / SPENT).is_file() and any(folder.glob("checkpoints/*.progress.pth")):
        return json.loads((folder / SPENT).read_bytes())
    return {}


def coverage(trial: Trial, test_data: Any) -> dict[str, float]:
    """RecBole's ItemCoverage. It has a pass of its own, since listing items would slow every timed validation."""
    shares, _ = trial.rank(test_data, metrics=["ItemCoverage"])
    # RecBole counts its padding id as an item, so that no model could reach 100%.
    ids = test_data.dataset.item_num
    return {name: round(share * ids) / (ids - 1) for name, share in shares.items()}


def bytes_per_item(model: Any, n_users: int, n_items: int) -> float | None:
    """The weights that have an axis over the items, and any item-by-item matrix. None if shapes cannot tell."""
    if isinstance(model, CountingRecommender) and not isinstance(model, MostPop):
        # They count from the log as they are asked, and their folder shows what else they store.
        return None
    # Some models add a row for a mask token.
    sizes = {n_items, n_items + 1}
    weights = {tensor.data_ptr(): tensor for tensor in model.state_dict().values() if not tensor.is_sparse}
    others = [value for value in model.other_parameter().values() if getattr(value, "shape", ()) == (n_items, n_items)]
    arrays = [tensor for tensor in weights.values() if sizes & {*tensor.shape}] + others + _item_inputs(model)
    if n_users in sizes or not arrays:
        return None
    return round(sum(map(_bytes, arrays)) / n_items, 1)


def _item_inputs(model: Any) -> list[torch.Tensor]:
    """The codes or text vectors that a packed model scores with, and that its checkpoint leaves out."""
    is_read = isinstance(model, PackedRecommender) and not isinstance(model.network.items, torch.nn.Embedding)
    return [model.item_inputs] if is_read else []


def _bytes(array: Any) -> int:
    if sparse.issparse(array):
        rows = array.tocsr()
        return rows.data.nbytes + rows.indices.nbytes + rows.indptr.nbytes
    return torch.as_tensor(array).nbytes
