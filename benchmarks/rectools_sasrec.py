"""Prints the seconds of one training pass of RecTools' SASRec, without its set-up. Run by epoch_speed.py."""

import sys
import time
from typing import Any

import numpy as np
import pandas as pd
from pytorch_lightning import Callback, Trainer
from rectools import Columns
from rectools.dataset import Dataset
from rectools.models import SASRecModel


class Stopwatch(Callback):
    def on_train_epoch_start(self, *arguments: Any) -> None:
        self.started = time.perf_counter()

    def on_train_epoch_end(self, *arguments: Any) -> None:
        print(time.perf_counter() - self.started)


def quiet_trainer(*callbacks: Callback) -> Trainer:
    silent = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False)
    return Trainer(max_epochs=1, accelerator="cpu", callbacks=[*callbacks], **silent)


def timed_trainer() -> Trainer:
    return quiet_trainer(Stopwatch())


def dataset_of(users: np.ndarray, items: np.ndarray) -> Dataset:
    """The events are oldest first."""
    times = pd.to_datetime(np.arange(len(users)), unit="s")
    table = pd.DataFrame({Columns.User: users, Columns.Item: items, Columns.Weight: 1.0, Columns.Datetime: times})
    return Dataset.construct(table)


def main(events: str, *sizes: str) -> None:
    shape = dict(zip(("n_factors", "n_blocks", "n_heads", "session_max_len"), map(int, sizes), strict=True))
    SASRecModel(**shape, loss="softmax", get_trainer_func=timed_trainer).fit(dataset_of(*np.load(events)))


if __name__ == "__main__":
    main(*sys.argv[1:])
