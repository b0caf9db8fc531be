"""Gathers, batch by batch, where the held-out items stand."""

import copy
from typing import Any

import numpy as np
import torch
from recbole.evaluator import Collector
from recbole.evaluator.collector import DataStruct
from torch import Tensor

from recbole_vq.errors import SettingsError
from recbole_vq.families.search.ranks import tie_counts, tie_order, top_rows
from recbole_vq.plugin.evaluation.metrics import RANKS, Ranks


class TieAwareCollector(Collector):
    """After an evaluation, `ranks` lists the held-out items in the order of the loader's `positives`."""

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        # Ranks are counted on the CPU, and RecBole's GAUC makes its own tensors on this device.
        self.device = torch.device("cpu")
        self.needs_lists = self.register.need("rec.items")
        # Where this is false, the metrics read only the places of held-out items within the largest cut-off.
        self.needs_scores = self.needs_lists or self.register.need("rec.meanrank")
        for replaced in ("rec.topk", "rec.items"):
            setattr(self.register, replaced, False)
        self.ranks: Ranks | None = None
        self.reset()

    def data_collect(self, train_data: Any) -> None:
        items = train_data.dataset.item_num - 1
        if self.needs_lists:
            if items < max(self.topk):
                raise SettingsError(
                    f"Metrics of coverage and popularity need lists of {max(self.topk)}, and there are only {items} "
                    "items. Lower --topk."
                )
            self._tie_order = tie_order(items, self.config["seed"])
        super().data_collect(train_data)

    def reset(self) -> None:
        self._batches: list[Ranks] = []
        self._lists: list[np.ndarray] = []
        self._rows = 0

    def eval_batch_collect(
        self, scores_tensor: Tensor, interaction: Any, positive_u: Tensor, positive_i: Tensor
    ) -> None:
        scores_tensor = scores_tensor.cpu()
        scores = scores_tensor.numpy()
        rows = positive_u.numpy()
        self.collect_ranks(rows, *tie_counts(scores, rows, positive_i.numpy()))
        if self.needs_lists:
            self._lists.append(top_rows(scores[:, 1:], max(self.topk), self._tie_order)[0] + 1)
        super().eval_batch_collect(scores_tensor, interaction, positive_u, positive_i)

    def collect_ranks(self, rows: np.ndarray, above: np.ndarray, tied: np.ndarray) -> None:
        """Take one batch's counts, for a ranker that needs no matrix of scores. `rows` rise from 0."""
        self._batches.append(Ranks(rows.astype(np.int64) + self._rows, above.astype(np.int64), tied.astype(np.int64)))
        self._rows += int(rows[-1]) + 1

    def get_data_struct(self) -> DataStruct:
        """RecBole 1.2.1's calls `.cpu()` on everything it holds, counters and integers included."""
        collected = copy.deepcopy(self.data_struct)
        if "rec.meanrank" in collected:
            del self.data_struct["rec.meanrank"]
        self.ranks = collected[RANKS] = Ranks(*map(np.concatenate, zip(*self._batches, strict=True)))
        if self.needs_lists:
            collected["rec.items"] = torch.from_numpy(np.concatenate(self._lists))
        self.reset()
        return collected
