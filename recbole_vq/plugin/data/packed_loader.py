"""Training batches in which sequences share rows and every position is a target."""

import copy
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import torch
from recbole.data.interaction import Interaction

from recbole_vq.errors import DataError, SettingsError
from recbole_vq.families.sequence.nn.packing import Packed, pack, training_windows
from recbole_vq.plugin.data.split import Stage

PACKED_FIELDS = tuple(f"packed_{name}" for name in Packed._fields)
SHARD_WEIGHT = "shard_weight"


class PackedLoader:
    """Yields an `Interaction` with the `PACKED_FIELDS`, and the user and the target item of each readout slot.

    With `shards` processes, each draws the same batches and packs its own share of the windows. `SHARD_WEIGHT` is
    the factor on its mean loss that makes the processes' average gradient that of the whole batch.
    """

    def __init__(self, config: Any, dataset: Any, *, shard: int = 0, shards: int = 1) -> None:
        self.config = config
        self.dataset = dataset
        self.shard = shard
        self.shards = shards
        self.generator = torch.Generator().manual_seed(config["seed"])
        width = config["MAX_ITEM_LIST_LENGTH"]
        stride = config["window_stride"] or width
        if stride > width:
            raise SettingsError(
                f"window_stride={stride} would skip targets. Use at most MAX_ITEM_LIST_LENGTH, {width}."
            )
        split = dataset.split
        self.times = dataset.events().times
        self.windows = training_windows(
            split.starts(), split.known_before(Stage.VALID_CONTEXT), width=width, stride=stride
        )
        if len(self.windows.starts) < shards:
            raise DataError(
                f"{dataset.dataset_name} has too few users with two training interactions to learn what comes next. "
                "Leave-one-out holds out each user's last two: add data, or use a general model such as DLPRPlus."
            )

    def shortened(self, steps: int) -> Self:
        """One whose epoch has about so many steps: of random windows, or of all of them several times."""
        count = round(len(self.windows.starts) * steps / len(self))
        order = np.random.default_rng(self.config["seed"]).permutation(len(self.windows.starts))
        other = copy.copy(self)
        other.windows = self.windows.take(np.resize(order, max(count, 1)))
        return other

    def __len__(self) -> int:
        steps = round(self.windows.wanted.sum() / self.config["train_batch_size"])
        return int(np.clip(steps, 1, len(self.windows.starts) // self.shards))

    def __iter__(self) -> Iterator[Interaction]:
        count = len(self.windows.starts)
        order = torch.randperm(count, generator=self.generator).numpy() if self.config["shuffle"] else np.arange(count)
        split = self.dataset.split
        for batch in np.array_split(order, len(self)):
            own = self.windows.take(batch[self.shard :: self.shards])
            weight = self.shards * own.wanted.sum() / self.windows.wanted[batch].sum()
            fields = dict(zip(PACKED_FIELDS, pack(split.items, own, self.times), strict=True))
            fields[self.config["ITEM_ID_FIELD"]] = torch.from_numpy(split.items[own.wanted_events() + 1])
            fields[self.config["USER_ID_FIELD"]] = torch.from_numpy(split.users[own.wanted_events()])
            fields[SHARD_WEIGHT] = torch.tensor([weight], dtype=torch.float32)
            yield Interaction(fields)
