"""The entrants of race.py that run on RecBole: its own models, and this package's."""

import itertools
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
import torch._dynamo  # An optimizer would import it on the clock.
from numba.core import event
from race_curve import TEST, TRAIN, VALID, Curve, Events, Trial
from recbole.utils import init_seed

import recbole_vq
from recbole_vq import Config, create_dataset, data_preparation, get_trainer
from recbole_vq.plugin.data.split import Stage
from recbole_vq.studies.comparison.compiling import CompileClock

PROTOCOL: dict[str, Any] = {"exclude_seen": True, "use_gpu": False}
_VECTORS = "item_vectors.npy"


def write_events(folder: Path, data: dict[str, Any]) -> None:
    """The split and the text vectors, for every entrant."""
    dataset = create_dataset(Config("VQRecPlus", config_dict=data | PROTOCOL))
    split = dataset.split
    vectors = dataset.item_vectors()
    listed = dataset.listed_items()
    by_row_of_file = np.zeros((len(listed), vectors.shape[1]), dtype=np.float32)
    by_row_of_file[listed.get_indexer(dataset.tokens(dataset.iid_field))] = vectors
    np.save(folder / _VECTORS, by_row_of_file)
    stages = np.select([split.stages == Stage.VALID, split.stages == Stage.TEST], [VALID, TEST], TRAIN)
    events = Events(split.users, split.items, stages, np.pad(vectors, ((1, 0), (0, 0))))

    # The other libraries' models are scored by `Events.ndcg`, which must agree with the package's evaluator.
    popularity = np.asarray(events.before(VALID).sum(0))
    with tempfile.TemporaryDirectory() as output:
        run = recbole_vq.train("MostPop", **data, **PROTOCOL, output=output, yardsticks=False)
    ndcg = events.ndcg(VALID, lambda users: popularity.repeat(len(users), axis=0))
    np.testing.assert_allclose(ndcg, run.result["valid"]["ndcg@10"], atol=2e-5)
    np.savez(folder / "events.npz", **events._asdict())


def by_epochs(trial: Trial, folder: Path, data: dict[str, Any]) -> Curve:
    """The clock starts with the data in memory, and counts building the model, which fits any quantiser."""

    def ndcg(stage: int) -> float:
        return trainer.evaluate(loaders[stage], load_best_model=False)["ndcg@10"]

    with _fresh_start() as (scratch, clock):
        settings = _settings(trial, folder, data) | {"checkpoint_dir": scratch}
        config = Config(settings.pop("model"), config_dict=settings)
        loaders = data_preparation(config, create_dataset(config))
        init_seed(config["seed"], config["reproducibility"])
        curve = Curve(trial, clock)
        trainer = get_trainer(config)(config, config.model_class(config, loaders[TRAIN].dataset))
        trainer.eval_collector.data_collect(loaders[TRAIN])
        assert not torch.is_anomaly_enabled()
        for epoch in itertools.count():
            curve.record(epoch, ndcg)
            if curve.is_finished:
                break
            trainer._run_epoch(loaders[TRAIN], epoch)
        trainer.tensorboard.close()
    return curve


def as_a_whole(trial: Trial, folder: Path, data: dict[str, Any]) -> Curve:
    """One point, for a model with a ranker. The clock counts all of `train`: reading, validating and testing too."""
    with _fresh_start() as (scratch, clock):
        curve = Curve(trial, clock)
        result = recbole_vq.train(**_settings(trial, folder, data), output=f"{scratch}/run", yardsticks=False).result
        scores = {VALID: result["valid"], TEST: result["test"]}
        curve.record(result["epochs"], lambda stage: scores[stage]["ndcg@10"])
    return curve


def _settings(trial: Trial, folder: Path, data: dict[str, Any]) -> dict[str, Any]:
    settings: dict[str, Any] = data | PROTOCOL | trial.settings
    if settings["model"].startswith("VQ"):
        settings["item_vectors"] = str(folder.absolute() / _VECTORS)
    return settings


@contextmanager
def _fresh_start() -> Iterator[tuple[str, Callable[[], float]]]:
    """A scratch folder that is also the cache, so no quantiser is found, and a CPU clock that leaves out compiling."""
    compiling = CompileClock()
    with (
        tempfile.TemporaryDirectory() as scratch,
        patch.dict(os.environ, RECBOLE_VQ_CACHE=scratch),
        event.install_listener("numba:compile", compiling),
    ):
        yield scratch, lambda: time.process_time() - compiling.cpu_seconds
