"""The process of one run in a comparison."""

import _thread
import json
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from pathlib import Path
from typing import Any

import torch
import yaml
from threadpoolctl import threadpool_limits

from recbole_vq.comparison.costs import bytes_per_item, coverage
from recbole_vq.config import Config
from recbole_vq.data.preparation import create_dataset, data_preparation
from recbole_vq.errors import RecboleVQError
from recbole_vq.experiment.fitting import fit_model
from recbole_vq.experiment.run import run
from recbole_vq.files import write_json, write_text
from recbole_vq.settings import read_settings

COSTS, FAILURE, CONSOLE = "costs.json", "failure.txt", "console.txt"
GRACE_SECONDS = 5


def is_finished(folder: Path) -> bool:
    return all((folder / name).is_file() for name in ("result.json", "per_user.npz", COSTS))


def work(settings: dict[str, Any], folder: Path, threads: int, jobs: int, environment: dict[str, str]) -> None:
    """Train or resume the run in `folder`, then write its costs; or else write why it failed."""
    _end_with_parent()
    os.environ.clear()
    os.environ.update(environment, OMP_NUM_THREADS=str(threads), NUMBA_NUM_THREADS=str(threads))
    torch.set_num_threads(threads)
    threadpool_limits(threads)
    with (folder / CONSOLE).open("wb") as console:
        for stream in (1, 2):
            os.dup2(console.fileno(), stream)
    try:
        _train_and_measure(settings, folder, {"threads": threads, "jobs": jobs})
    except Exception as error:
        traceback.print_exc()
        known = isinstance(error, RecboleVQError | OSError)
        write_text(folder / FAILURE, str(error) if known else f"{type(error).__name__}: {error}")


def _train_and_measure(settings: dict[str, Any], folder: Path, sharing: dict[str, int]) -> None:
    config = Config(config_dict=settings | {"output": str(folder), "resume": True, "overwrite": False})
    config["checkpoint_dir"] = str(folder / "checkpoints")
    if (folder / "settings.yaml").is_file():
        # The folder's name vouches for the contents of the inputs, but they may have moved since a kill.
        earlier = read_settings(folder / "settings.yaml")
        places = {key: config.settings[key] for key in earlier.keys() & config.settings.keys()}
        write_text(folder / "settings.yaml", yaml.safe_dump(places))
    spent_file = folder / "checkpoints" / "spent.json"
    resuming = spent_file.is_file() and any(folder.glob("checkpoints/*.progress.pth"))
    spent = json.loads(spent_file.read_bytes()) if resuming else {"cpu_seconds": 0.0}
    offset = spent["cpu_seconds"] - time.process_time()

    def record(*_: Any) -> None:
        spent.update(sharing, cpu_seconds=round(offset + time.process_time(), 3))
        write_json(spent_file, spent)

    if not all((folder / name).is_file() for name in ("result.json", "per_user.npz")):
        run(config, on_validation=record)
        record()
    dataset = create_dataset(config)
    train_data, valid_data, test_data = data_preparation(config, dataset)
    trainer = fit_model(config, train_data, valid_data)
    size = bytes_per_item(trainer.model, dataset.user_num, dataset.item_num)
    costs = {
        "bytes_per_item": size,
        "coverage": coverage(trainer, train_data, test_data),
        "device": config["device"].type,
    }
    write_json(folder / COSTS, sharing | spent | costs)


def _end_with_parent() -> None:
    """The parent answers Ctrl-C, by terminating us. If it is killed instead, nobody would."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Leaving by an exception removes any half-written draft.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    parent = multiprocessing.parent_process()
    assert parent

    def watch() -> None:
        parent.join()
        _thread.interrupt_main(signal.SIGTERM)
        time.sleep(GRACE_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
