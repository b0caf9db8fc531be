"""Pre-training on several domains, in one process or in several under DistributedDataParallel."""

import logging
import statistics
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from recbole.data.interaction import Interaction
from recbole.utils import init_seed
from torch import Tensor, distributed, nn

from recbole_vq.data.packed_loader import SHARD_WEIGHT
from recbole_vq.data.ranking_loader import RankingLoader
from recbole_vq.training.packed import PackedTrainer

logger = logging.getLogger(__name__)


def process_rank() -> tuple[int, int]:
    """This process's number, and how many there are."""
    return (distributed.get_rank(), distributed.get_world_size()) if distributed.is_initialized() else (0, 1)


def from_first_process(value: Any) -> Any:
    shared = [value]
    if distributed.is_initialized():
        distributed.broadcast_object_list(shared)
    return shared[0]


class PretrainingTrainer(PackedTrainer):
    """Takes a loader per domain for evaluation, keyed by the offset of its item ids, and reports their mean.

    Every process holds the same weights. The first one validates for all, and is the only one to write.
    """

    def __init__(self, config: Any, model: Any) -> None:
        super().__init__(config, model)
        self.by_domain: dict[str, dict[str, float]] = {}
        self._replica: nn.Module | None = None

    @property
    def writes(self) -> bool:
        return process_rank()[0] == 0

    def evaluate(
        self, eval_data: Any, load_best_model: bool = True, model_file: Any = None, show_progress: bool = False
    ) -> dict[str, float]:
        if self.writes:
            if load_best_model:
                self.load_best(model_file)
            self.by_domain = self._evaluate_domains(eval_data)
        self.by_domain = from_first_process(self.by_domain)
        results = list(self.by_domain.values())
        return {name: round(statistics.fmean(result[name] for result in results), 6) for name in results[0]}

    def _evaluate_domains(self, loaders: Mapping[int, RankingLoader]) -> dict[str, dict[str, float]]:
        results = {}
        for offset, loader in loaders.items():
            name, self.item_tensor = loader.dataset.dataset_name, None
            self.eval_collector.data_collect(loader)
            with self._catalogue_of(offset, loader.dataset.item_num):
                results[name] = super().evaluate(loader, load_best_model=False)
            logger.info("  %s: %s %.4f", name, self.valid_metric, results[name][self.valid_metric])
        return results

    @contextmanager
    def _catalogue_of(self, offset: int, size: int) -> Iterator[None]:
        """Show the model one domain's items, under that domain's own ids. The row before them serves as padding."""
        model, whole = self.model, (self.model.item_inputs, self.model.item_counts)
        model.item_inputs, model.item_counts = (part[offset : offset + size] for part in whole)
        try:
            yield
        finally:
            model.item_inputs, model.item_counts = whole

    def _run_epoch(self, train_data: Any, epoch_idx: int, show_progress: bool = False) -> float:
        # Each process needs dropout masks of its own, and only the first one's random state is in a checkpoint.
        rank, processes = process_rank()
        init_seed((self.config["seed"] + 1 + epoch_idx * processes + rank) % 2**32, self.config["reproducibility"])
        self._replica = None
        return super()._run_epoch(train_data, epoch_idx, show_progress)

    def _loss(self, batch: Interaction) -> Tensor:
        if not distributed.is_initialized():
            return super()._loss(batch)
        if self._replica is None:
            # Made anew each epoch, because it fixes which parameters train, and the stages of transfer change that.
            self._replica = nn.parallel.DistributedDataParallel(
                _Loss(self.model, super()._loss), broadcast_buffers=False
            )
        return self._replica(batch) * batch[SHARD_WEIGHT][0]


class _Loss(nn.Module):
    """DistributedDataParallel synchronises what passes through `forward`, and a RecBole model's loss does not."""

    def __init__(self, model: nn.Module, loss: Any) -> None:
        super().__init__()
        self.model, self.loss = model, loss

    def forward(self, batch: Interaction) -> torch.Tensor:
        return self.loss(batch)
