"""RecGURU's three phases: reconstruction, the game against a critic, and the next item."""

import logging
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_vq.errors import DataError
from recbole_vq.families.sequence.nn.autoencoder import critic_gap, critic_loss, new_critic, sequence_numbers
from recbole_vq.families.sequence.nn.packing import Windows, pack
from recbole_vq.plugin.data.packed_loader import PackedLoader
from recbole_vq.plugin.data.split import Stage
from recbole_vq.plugin.training.packed import PackedTrainer

logger = logging.getLogger(__name__)

_SHARED_USERS_PER_STEP = 256


class RecGURUTrainer(PackedTrainer):
    """An epoch is a pass of the last phase. The first begins with the other two, of at most `epochs` passes each."""

    def diagnostics(self) -> dict[str, Any]:
        return {}

    def _run_epoch(self, train_data: Any, epoch_idx: int, show_progress: bool = False) -> float:
        if epoch_idx == 0:
            self._earlier_phases(train_data)
        return super()._run_epoch(train_data, epoch_idx, show_progress)

    def _earlier_phases(self, train_data: Any) -> None:
        model, options = self.model.train(), self.model.options
        others = [] if model.source is None else [_endless(PackedLoader(model.source.config, model.source))]
        shared = shared_users(train_data.dataset, model.source) if others and options.shared_user_weight else None

        def passes(name: str, count: int) -> Iterator[list[Interaction]]:
            """A batch of each domain at a time. A pass is over the target, and the source keeps pace."""
            for number in range(min(count, self.epochs)):
                logger.info("%s, pass %d", name, number + 1)
                for batches in zip(train_data, *others, strict=False):
                    yield [batch.to(self.device) for batch in batches]

        for batches in passes("Reconstruction", options.reconstruction_epochs):
            losses = [model.reconstruct(batch, domain)[1] for domain, batch in enumerate(batches)]
            self._descend(self.optimizer, torch.stack(losses).sum())
        if others:
            self._play(passes("Against the critic", options.adversarial_epochs), train_data.dataset, shared)

    def _play(self, steps: Iterable[list[Interaction]], target: Any, shared: np.ndarray | None) -> None:
        """The critic learns to tell the domains' user vectors apart, and the auto-encoder to make them alike."""
        model, options = self.model, self.model.options
        critic = new_critic(options.hidden_size).to(self.device)
        critic_optimizer, optimizer = (
            torch.optim.Adam(player.parameters(), lr=options.adversarial_learning_rate, betas=(0.5, 0.9))
            for player in (critic, model)
        )
        for batches in steps:
            users, losses = zip(
                *(model.reconstruct(batch, domain) for domain, batch in enumerate(batches)), strict=True
            )
            for _ in range(options.critic_steps):
                self._descend(critic_optimizer, critic_loss(critic, *(side.detach() for side in users)))
            loss = sum(losses) + critic_gap(critic, *users)
            if shared is not None:
                some = shared[:, torch.randperm(shared.shape[1])[:_SHARED_USERS_PER_STEP].numpy()]
                here, there = self._users(target, some[0], domain=0), self._users(model.source, some[1], domain=1)
                loss = loss + options.shared_user_weight * (here - there).square().mean()
            self._descend(optimizer, loss)

    def _users(self, dataset: Any, users: np.ndarray, *, domain: int) -> Tensor:
        """[users, hidden], from the end of each one's training history."""
        split = dataset.split
        known = split.known_before(Stage.VALID_CONTEXT)[users]
        lengths = known.clip(max=self.config["MAX_ITEM_LIST_LENGTH"])
        windows = Windows(split.starts()[users] + known - lengths, lengths, np.ones_like(users))
        packed = pack(split.items, windows).to(self.device)
        return self.model.network.users(packed, domain)[sequence_numbers(packed).flatten()[packed.readout]]

    def _descend(self, optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
        self._check_nan(loss)
        optimizer.zero_grad()
        loss.backward()
        if self.clip_grad_norm:
            torch.nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], **self.clip_grad_norm)
        optimizer.step()


def shared_users(target: Any, source: Any) -> np.ndarray:
    """[2, users]: the numbers, in each data set, of the users whose id has training interactions in both."""
    numbers = [np.flatnonzero(side.split.known_before(Stage.VALID_CONTEXT)) for side in (target, source)]
    ids = [side.id2token(side.uid_field, own) for side, own in zip((target, source), numbers, strict=True)]
    _, here, there = np.intersect1d(*ids, return_indices=True)
    if not len(here):
        raise DataError(
            f"{target.dataset_name} and {source.dataset_name} share no user id. Set shared_user_weight to 0."
        )
    return np.stack([numbers[0][here], numbers[1][there]])


def _endless(loader: PackedLoader) -> Iterator[Interaction]:
    while True:
        yield from loader
