"""A trial of `UniSRecModel`, the one model that RecTools' `fast_transformers` trains. Run by race.py."""

import logging
import sys
from functools import partial
from typing import Any

import numpy as np
import torch
import torch._dynamo  # An optimizer would import it on the clock.
from pytorch_lightning import Callback, Trainer, seed_everything
from race_curve import TRAIN, Curve, Events, Trial, run_as_peer
from rectools.fast_transformers import UniSRecModel


class Validated(UniSRecModel, Callback):
    """RecTools' own early stopping reads the training rows, so this adds a callback that reads the held-out ones."""

    def __init__(self, events: Events, trial: Trial) -> None:
        settings = dict(trial.settings)
        vectors = events.vectors
        if whitening := settings.pop("text_whitening", 0):
            vectors = whitened(vectors, whitening)
        super().__init__(torch.from_numpy(vectors), **{"epochs": -1, **settings})
        self.events = events
        self.curve = Curve(trial)

    def _make_trainer(self, max_epochs: int, val_dl: Any = None) -> Trainer:
        trainer = super()._make_trainer(max_epochs, val_dl)
        trainer.callbacks.append(self)
        return trainer

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        self._net = module.net.eval()
        self.curve.record(trainer.current_epoch + 1, self._ndcg)
        module.net.train()
        trainer.should_stop = self.curve.is_finished

    @torch.no_grad()
    def _ndcg(self, stage: int) -> float:
        """The model numbers the items that it was trained on from 1, and can neither read nor score any other."""
        numbers = self.map_item_ids(torch.arange(len(self.events.vectors))).numpy()
        histories = torch.from_numpy(self._histories(stage, numbers))
        scores_of = partial(self._scores, histories, self.net.project_all()[numbers], numbers == 0)
        return self.events.ndcg(stage, scores_of)

    def _scores(self, histories: torch.Tensor, items: torch.Tensor, unknown: np.ndarray, users: np.ndarray) -> Any:
        scores = (self.net.encode_last(histories[users]) @ items.T).numpy()
        scores[:, unknown] = -np.inf
        return scores

    def _histories(self, stage: int, numbers: np.ndarray) -> np.ndarray:
        """[users, session_max_len], padded on the left."""
        events = self.events
        known = (events.stages < stage) & (numbers[events.items] > 0)
        users = events.users[known]
        steps_back = users.searchsorted(users, side="right") - np.arange(len(users))
        read = steps_back <= self.session_max_len
        histories = np.zeros((events.users.max() + 1, self.session_max_len), dtype=np.int64)
        histories[users[read], -steps_back[read]] = numbers[events.items[known]][read]
        return histories


def whitened(vectors: np.ndarray, power: float) -> np.ndarray:
    """Unit vectors whose principal directions are evened out, wholly at a `power` of 1. RecTools only rotates them."""
    left, sizes, _ = np.linalg.svd(vectors - vectors[1:].mean(0), full_matrices=False)
    evened = left * sizes ** (1 - power)
    return evened / np.linalg.norm(evened, axis=1, keepdims=True)


def train(events: Events, trial: Trial) -> Curve:
    logging.disable(logging.INFO)
    seed_everything(0)
    training = np.flatnonzero(events.stages == TRAIN)
    model = Validated(events, trial)
    model.fit(*map(torch.from_numpy, (events.users[training], events.items[training], training)))
    return model.curve


if __name__ == "__main__":
    run_as_peer(train, *sys.argv[1:])
