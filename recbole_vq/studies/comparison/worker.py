"""The process of one run in a comparison."""

import _thread
import json
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from pathlib import Path
from typing import Any, NamedTuple

import numba
import torch
import yaml
from numba.core.event import install_listener
from threadpoolctl import threadpool_limits

from recbole_vq.errors import RecboleVQError
from recbole_vq.files import write_json, write_text
from recbole_vq.jobs.pipeline.steps import Job, run
from recbole_vq.plugin.config import Config
from recbole_vq.plugin.settings_files import read_settings
from recbole_vq.studies.comparison.costs import SPENT, Meter
from recbole_vq.studies.comparison.folder_costs import folder_costs

COSTS, FAILURE, CONSOLE = "costs.json", "failure.txt", "console.txt"
GRACE_SECONDS = 5


class Order(NamedTuple):
    """`model` is pickled apart, so that failing to load it is a failure of the run, with its message."""

    model: bytes
    settings: dict[str, Any]
    folder: Path
    threads: int
    jobs: int


def is_finished(folder: Path) -> bool:
    return all((folder / name).is_file() for name in ("result.json", "per_user.npz", COSTS))


def read_finished(folder: Path) -> dict[str, Any]:
    """result.json, under costs.json. A run that lacks the costs which its folder shows gets them now, and for good."""
    result, costs = (json.loads((folder / name).read_bytes()) for name in ("result.json", COSTS))
    if "model_bytes" not in costs:
        costs |= folder_costs(folder, result)
        write_json(folder / COSTS, costs)
    return result | costs


def work(order: Order, environment: dict[str, str]) -> None:
    """Train or resume the run, then write its costs; or else write why it failed."""
    _end_with_parent()
    os.environ.clear()
    os.environ.update(environment)
    _limit_threads(order.threads)
    with (order.folder / CONSOLE).open("wb") as console:
        for stream in (1, 2):
            os.dup2(console.fileno(), stream)
    try:
        _train_and_measure(order)
    except Exception as error:
        traceback.print_exc()
        known = isinstance(error, RecboleVQError | OSError)
        write_text(order.folder / FAILURE, str(error) if known else f"{type(error).__name__}: {error}")
        sys.exit(1)


def _limit_threads(threads: int) -> None:
    kernels = min(threads, int(os.environ.get("NUMBA_NUM_THREADS") or threads))
    os.environ.update(OMP_NUM_THREADS=str(threads), NUMBA_NUM_THREADS=str(kernels))
    torch.set_num_threads(threads)
    threadpool_limits(threads)
    # numba read the environment when the fork server imported it.
    numba.config.reload_config()


def _train_and_measure(order: Order) -> None:
    folder, afresh = order.folder, order.settings["overwrite"]
    own = {"output": str(folder), "resume": not afresh, "yardsticks": False}
    config = Config(pickle.loads(order.model), config_dict=order.settings | own, quiet=True)
    if not afresh and (folder / "settings.yaml").is_file():
        # The folder's name vouches for the contents of the inputs, but they may have moved since a kill.
        earlier = read_settings(folder / "settings.yaml")
        places = {key: config.settings[key] for key in earlier.keys() & config.settings.keys()}
        write_text(folder / "settings.yaml", yaml.safe_dump(places))
    meter = Meter(folder, resuming=not afresh)
    with install_listener("numba:compile", meter.clock):
        result = run(config, Job(on_validation=meter.save, measure=meter.measure)).result
    sharing = {"threads": order.threads, "jobs": order.jobs, "device": config["device"].type}
    write_json(folder / COSTS, sharing | meter.costs(result))
    (folder / SPENT).unlink(missing_ok=True)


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
