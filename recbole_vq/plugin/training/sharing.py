"""Training a packed model in several processes, each on its share of every batch, under DistributedDataParallel."""

from collections.abc import Iterator
from tempfile import TemporaryDirectory
from typing import Any

import torch
from recbole.data.interaction import Interaction
from recbole.utils import init_seed
from torch import Tensor, distributed, nn

from recbole_vq.errors import SettingsError
from recbole_vq.plugin.config.device import choose_device
from recbole_vq.plugin.config.lookup import is_own
from recbole_vq.plugin.data.packed_loader import SHARD_WEIGHT, PackedLoader
from recbole_vq.plugin.models.packed import PackedRecommender
from recbole_vq.plugin.training.determinism import deterministic
from recbole_vq.plugin.training.packed import PackedTrainer
from recbole_vq.plugin.training.processes import Team, current_team, refuse_several
from recbole_vq.plugin.training.selection import get_trainer
from recbole_vq.plugin.training.stopwatch import Stopwatch


def require_shareable(config: Any) -> None:
    """Under torchrun, refuse a model that trains in any other way than a step for each packed batch."""
    kind = config.model_class
    packed = issubclass(kind, PackedRecommender) and kind.packed_training
    if not (packed and issubclass(get_trainer(config), PackedTrainer)):
        refuse_several(f"The training of {config['model']}", ", or use a model on packed batches, such as VQRecPlus")


def shared_trainer(trainer_class: type[Any]) -> type[Any]:
    """The trainer's class, with the other processes at its side if the job has any."""
    return _mixed(_Leading, trainer_class) if current_team() else trainer_class


def _mixed(role: type, trainer_class: type) -> type[Any]:
    return type(trainer_class.__name__, (role, trainer_class), {"alone": trainer_class})


class _Sharing(PackedTrainer):
    """What every process does in an epoch. Gradients are averaged, so all take the same steps."""

    alone: type
    _team: Team
    _gradients: Any = None
    _replica: nn.Module | None = None
    _has_shared = False

    def _open_gradients(self) -> None:
        # A new group would wait for a process that has failed, while the team notices at once.
        self._team.wait_for_all()
        self._gradients = distributed.new_group(backend="nccl" if self.device.type == "cuda" else "gloo")

    def _close_gradients(self) -> None:
        if self._gradients is not None:
            distributed.destroy_process_group(self._gradients)
        self._gradients = None

    def _run_epoch(self, train_data: Any, epoch_idx: int, show_progress: bool = False) -> float:
        try:
            return super()._run_epoch(_InStep(train_data, self), epoch_idx, show_progress)
        finally:
            # It fixes which parameters train, and the stages of transfer change that between epochs.
            self._replica = None

    def _loss(self, batch: Interaction) -> Tensor:
        if self._replica is None:
            self._replica = nn.parallel.DistributedDataParallel(
                _Loss(self.model, super()._loss),
                process_group=self._gradients,
                find_unused_parameters=is_own(type(self.model)),
            )
        self._has_shared = True
        own = self._replica(batch) * batch[SHARD_WEIGHT][0]
        # The value is that of the whole batch, so that all record the same loss, and all see one that is not finite.
        return own - own.detach() + self._team.mean(own)


class _Leading(_Sharing):
    """The first process. Between epochs it is an ordinary trainer, and the others wait."""

    def fit(self, train_data: Any, *arguments: Any, **options: Any) -> tuple[float, Any]:
        team = current_team()
        assert team
        self._team = team
        try:
            share = PackedLoader(train_data.config, train_data.dataset, shard=0, shards=team.size)
            best = super().fit(share, *arguments, **options)
            if self._gradients is not None:
                team.send(None)
            return best
        finally:
            self._close_gradients()

    def _run_epoch(self, train_data: Any, epoch_idx: int, show_progress: bool = False) -> float:
        if self._gradients is None:
            self._team.order(_train_along)
            self._team.send((self.config["gpu_id"], self.device.type == "cuda"))
            _use(self.device)
            self._team.send((self.alone, self.config, self.model, train_data.dataset))
            self._open_gradients()
        # All that a resumed run would need, so whatever validation has changed is in it.
        self._team.send((epoch_idx, self._progress()))
        return super()._run_epoch(train_data, epoch_idx, show_progress)


class _Following(_Sharing):
    @property
    def writes(self) -> bool:
        return False

    def follow(self, team: Team, dataset: Any) -> None:
        config, self._team = self.config, team
        self._train_data = loader = PackedLoader(config, dataset, shard=team.rank, shards=team.size)
        self._stopwatch = Stopwatch(None, 0)
        self._open_gradients()
        try:
            while order := team.receive():
                epoch, progress = order
                self._load_progress(progress)
                loader.generator.set_state(progress["loader"])
                # Dropout masks and negatives of its own, which are the same in a resumed run.
                init_seed((config["seed"] + epoch * team.size + team.rank) % 2**32, config["reproducibility"])
                with deterministic(config):
                    self._run_epoch(loader, epoch)
        finally:
            self._close_gradients()


def _train_along(team: Team) -> None:
    gpu_id, on_gpu = team.receive()
    device = choose_device(gpu_id, on_gpu)
    _use(device)
    trainer_class, config, model, dataset = team.receive()
    model.device = config["device"] = device
    # RecBole's trainer makes the folder as it is constructed.
    with TemporaryDirectory() as scratch:
        config["checkpoint_dir"], config["log_wandb"] = scratch, False
        trainer = _mixed(_Following, trainer_class)(config, model)
    trainer.follow(team, dataset)


def _use(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.set_device(device)


class _InStep:
    """A training loader whose pass ends when the first process's does, as it may at the bound of `minutes`."""

    def __init__(self, loader: Any, trainer: _Sharing) -> None:
        self._loader, self._trainer = loader, trainer

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> Iterator[Interaction]:
        trainer = self._trainer
        for batch in self._loader:
            if not trainer._team.from_first(True):
                return
            trainer._has_shared = False
            yield batch
            if not trainer._has_shared:
                raise SettingsError(
                    f"{type(trainer).__name__} has a loop of its own, so each process would learn from its share "
                    "alone. Have it call PackedTrainer's, or run it without torchrun."
                )
        trainer._team.from_first(False)


class _Loss(nn.Module):
    """DistributedDataParallel synchronises what passes through `forward`, and a RecBole model's loss does not.

    It is shown the parameters alone, or it would send the model's buffers, the whole catalogue, in every step.
    """

    def __init__(self, model: nn.Module, loss: Any) -> None:
        super().__init__()
        self.weights, self.loss = nn.ParameterList(model.parameters()), loss

    def forward(self, batch: Interaction) -> Tensor:
        return self.loss(batch)
