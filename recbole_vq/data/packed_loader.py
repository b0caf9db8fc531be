"""Training batches in which sequences share rows and every position is a target."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from recbole.data.interaction import Interaction

from recbole_vq.data.split import Stage
from recbole_vq.errors import DataError, SettingsError
from recbole_vq.nn.packing import Packed, pack, training_windows

PACKED_FIELDS = tuple(f"packed_{name}" for name in Packed._fields)
SHARD_WEIGHT, SHUFFLED = "shard_weight", "shuffled"


class PackedLoader:
    """Yields an `Interaction` with the `PACKED_FIELDS`, and the user and the target item of each readout slot.

    With `shards` processes, each draws the same batches and packs its own share of the windows. `SHARD_WEIGHT` is
    the factor on its mean loss that makes the processes' average gradient that of the whole batch.

    With `order_noise`, every second batch holds its histories in a slightly shuffled order, and `SHUFFLED` says so.
    """

    def __init__(self, config: Any, dataset: Any, *, shard: int = 0, shards: int = 1) -> None:
        self.config, self.dataset = config, dataset
        self.shard, self.shards = shard, shards
        self.generator = torch.Generator().manual_seed(config["seed"])
        width = config["MAX_ITEM_LIST_LENGTH"]
        stride = config["window_stride"] or width
        if stride > width:
            raise SettingsError(
                f"window_stride={stride} would skip targets. Use at most MAX_ITEM_LIST_LENGTH, {width}."
            )
        split = dataset.split
        self.windows = training_windows(
            split.starts(), split.known_before(Stage.VALID_CONTEXT), width=width, stride=stride
        )
        if len(self.windows.starts) < shards:
            raise DataError(
                f"{dataset.dataset_name} has too few users with two training interactions to learn what comes next. "
                "Leave-one-out holds out each user's last two: add data, or use a general model such as DLPRPlus."
            )

    def __len__(self) -> int:
        steps = round(self.windows.wanted.sum() / self.config["train_batch_size"])
        return int(np.clip(steps, 1, len(self.windows.starts) // self.shards))

    def __iter__(self) -> Iterator[Interaction]:
        count = len(self.windows.starts)
        order = torch.randperm(count, generator=self.generator).numpy() if self.config["shuffle"] else np.arange(count)
        versions, turn = [self.dataset.split.items], 0
        if self.config["order_noise"]:
            versions.append(self._shuffled_events(self.config["order_noise"]))
            turn = int(torch.randint(2, (), generator=self.generator))
        for number, batch in enumerate(np.array_split(order, len(self)), turn):
            version = number % len(versions)
            events, own = versions[version], self.windows.take(batch[self.shard :: self.shards])
            weight = self.shards * own.wanted.sum() / self.windows.wanted[batch].sum()
            fields = dict(zip(PACKED_FIELDS, pack(events, own), strict=True))
            fields[self.config["ITEM_ID_FIELD"]] = torch.from_numpy(events[own.wanted_events() + 1])
            fields[self.config["USER_ID_FIELD"]] = torch.from_numpy(self.dataset.split.users[own.wanted_events()])
            fields[SHARD_WEIGHT] = torch.tensor([weight], dtype=torch.float32)
            yield Interaction({**fields, SHUFFLED: torch.tensor([version == 1])})

    def _shuffled_events(self, noise: float) -> np.ndarray:
        """Each event moves by a normal number of places, but stays with its user and on its side of the split."""
        split = self.dataset.split
        moves = noise * torch.randn(len(split.items), generator=self.generator).numpy()
        return split.items[np.lexsort((np.arange(len(moves)) + moves, split.stages, split.users))]
