"""Jobs for two processes, one after another, since each launch takes seconds. `test_processes.py` judges them.

Each process works in a folder of its own, and only the first one's has the data.
"""

import json
import os
import sys
from functools import partial
from pathlib import Path
from unittest.mock import patch

import torch
from planted import SHOP_COLUMNS, SMALL, shop_orders
from torch import distributed

import recbole_vq
from recbole_vq.cli import main
from recbole_vq.plugin.training.base import ProtocolTrainer
from recbole_vq.plugin.training.packed import PackedTrainer

DATA = {"data_path": "data", "item_vectors": "vectors.npy"}
RING = {**DATA, **SMALL, "dataset": "A", "yardsticks": False, "quantiser": "PQ", "enable_amp": False}
LEARNING = {**RING, "epochs": 8, "learning_rate": 0.01, "hidden_dropout_prob": 0.1}
EXACT = {"hidden_dropout_prob": 0, "attn_dropout_prob": 0, "weight_averaging": 0, "learner": "sgd", "epochs": 2}
EXACT = RING | EXACT | {"learning_rate": 0.02, "train_batch_size": 256, "eval_step": 2}
"""Nothing random is left but the order of the batches, which all processes share."""


class WithASpare(recbole_vq.PackedRecommender):
    def __init__(self, config, dataset):
        super().__init__(config, dataset)
        self.spare = torch.nn.Parameter(torch.ones(1))


def pretrained(output, **settings):
    shared = {key: value for key, value in EXACT.items() if key != "dataset"}
    return recbole_vq.pretrain("VQRec", datasets="A,B", **shared | settings, pretrain_loss="softmax", output=output)


def fine_tuned(output, **settings):
    stages = {"alignment_epochs": 1, "gumbel_noise": 0, "freeze_encoder": False, "pretrained": "pretrained/model"}
    return recbole_vq.train(**EXACT | stages | settings, output=output)


def trained(model, output, **settings):
    return recbole_vq.train(model, **EXACT | settings, output=output)


SAME_STEPS = {
    "pretrained": pretrained,
    "fine_tuned": fine_tuned,
    "refitted": partial(trained, "ZESRec", refit=True),
    "own": partial(trained, WithASpare),
}


def failing(rank, when):
    def fail(*arguments):
        if distributed.get_rank() == rank:
            raise ZeroDivisionError("planted")

    class Failing(recbole_vq.PackedRecommender):
        def __setstate__(self, state):
            if when == "arrival":
                fail()
            super().__setstate__(state)

        def calculate_loss(self, interaction):
            loss = super().calculate_loss(interaction)
            if when == "forward":
                fail()
            if when == "backward":
                loss.register_hook(fail)
            return loss * torch.nan if when == "nan" and distributed.get_rank() == rank else loss

    return trained(Failing, f"failing-{rank}-{when}")


def killed():
    with patch.object(ProtocolTrainer, "_report_time_left", side_effect=ZeroDivisionError("planted")):
        recbole_vq.train("UniSRec", **RING, epochs=3, output="resumed")


def with_own_loop():
    class Looping(PackedTrainer):
        def _run_epoch(self, train_data, epoch_idx, show_progress=False):
            return sum(self.model.calculate_loss(batch).item() for batch in train_data)

    return trained(type("Own", (recbole_vq.PackedRecommender,), {"trainer_class": Looping}), "looping")


def fitted():
    small = {key: value for key, value in SMALL.items() if key != "code_positions"}
    model = recbole_vq.fit(shop_orders(users=40), **SHOP_COLUMNS, **small, epochs=1, output="shop", quiet=True)
    return model.recommend(users="c0")["item_id"].tolist()


FAILURES = [(1, "arrival"), (0, "forward"), (1, "forward"), (1, "backward"), (1, "nan")]
JOBS = {
    **{f"failing {rank} {when}": partial(failing, rank, when) for rank, when in FAILURES},
    "no data": partial(trained, "ZESRec", "none", dataset="absent"),
    "bits": partial(recbole_vq.train, "DLPR", data_path="data", dataset="A", output="bits"),
    "own loop": with_own_loop,
    **{name: partial(job, name) for name, job in SAME_STEPS.items()},
    "learned": partial(recbole_vq.train, "VQRecPlus", **LEARNING, output="learned"),
    "whole": partial(recbole_vq.train, "UniSRec", **RING, epochs=3, output="whole"),
    "killed": killed,
    "resumed": partial(recbole_vq.train, config_files="resumed/settings.yaml", resume=True, output="resumed"),
    "fit": fitted,
    "command": partial(main, ["--config_files=whole/settings.yaml", "--minutes=0.000001", "--output=command"]),
}

if __name__ == "__main__":
    os.chdir(os.environ["RANK"])
    outcomes, errors = {}, []
    for name, job in JOBS.items():
        try:
            outcome = job()
            outcomes[name] = getattr(outcome, "result", outcome)
        except Exception as error:
            # Kept, with all that its traceback refers to: the other process must be set free nonetheless.
            errors.append(error)
            outcomes[name] = f"{type(error).__name__}: {error}"
    Path(sys.argv[1], f"{os.environ['RANK']}.json").write_text(json.dumps(outcomes))
