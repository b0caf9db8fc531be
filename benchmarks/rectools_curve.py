"""Trains RecTools' SASRec, and prints each epoch's CPU seconds so far and validation NDCG@10. Run by race.py."""

import sys
import time

import numpy as np
import pandas as pd
from rectools import Columns
from rectools.dataset import Dataset
from rectools.models import SASRecModel
from rectools_sasrec import dataset_of, quiet_trainer

# What RecTools' authors chose for Beauty in their benchmark, eSASRec (RecSys 2025).
SIZES = {"n_factors": 256, "n_blocks": 1, "n_heads": 1, "session_max_len": 50}
TRAINING = {"dropout_rate": 0.2, "loss": "sampled_softmax", "n_negatives": 256}


def ndcg(model: SASRecModel, dataset: Dataset, targets: pd.DataFrame) -> float:
    """Each user has one target."""
    lists = model.recommend(targets[Columns.User], dataset, k=10, filter_viewed=True)
    ranks = lists.merge(targets)[Columns.Rank]
    return float((1 / np.log2(1 + ranks)).sum() / len(targets))


def main(file: str, minutes: str) -> None:
    rows = np.load(file)
    dataset, targets = dataset_of(*rows["train"]), pd.DataFrame(rows["valid"].T, columns=Columns.UserItem)
    model, seconds = SASRecModel(**SIZES, **TRAINING, get_trainer_func=quiet_trainer), 0.0
    while seconds < 60 * float(minutes):
        started = time.process_time()
        model.fit_partial(dataset, 1, 1)
        seconds += time.process_time() - started
        print(seconds, ndcg(model, dataset, targets), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
