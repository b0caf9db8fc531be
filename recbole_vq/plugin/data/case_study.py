"""What RecBole's `full_sort_scores` and `full_sort_topk` read of an evaluation loader and of its data set."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from recbole.data.interaction import Interaction

from recbole_vq.errors import DataError
from recbole_vq.plugin.data.dataset import InteractionDataset
from recbole_vq.plugin.data.ranking_loader import RankingLoader


class CaseStudyLoader(RankingLoader):
    """For a sequential model, `dataset[rows]` gives the histories of those rows' users, as it does in RecBole."""

    def __getattribute__(self, name: str) -> Any:
        # RecBole's loaders redirect `dataset` in this method, which passes over a property.
        value = super().__getattribute__(name)
        if name == "dataset" and isinstance(value, InteractionDataset) and self.is_sequential:
            return _WithHistories(value, self)
        return value

    @cached_property
    def uid2history_item(self) -> np.ndarray:
        """[users] of tensors: the items that are hidden from each user."""
        items = np.empty(self._dataset.user_num, dtype=object)
        items.fill(torch.zeros(0, dtype=torch.int64))
        split = self._dataset.split
        if self.config["exclude_seen"]:
            for user, (start, count) in enumerate(zip(split.starts(), split.known_before(self.stage), strict=True)):
                items[user] = torch.from_numpy(split.items[start : start + count].astype(np.int64))
        # A row of this loader may hide more, such as disliked items.
        for row, user in enumerate(self.users.tolist()):
            own = self.hidden.indices[self.hidden.indptr[row] : self.hidden.indptr[row + 1]]
            items[user] = torch.from_numpy(own.astype(np.int64))
        return items

    def rows_of(self, users: np.ndarray) -> Interaction:
        if len(absent := np.setdiff1d(users, self.users)):
            name = self._dataset.id2token(self._dataset.uid_field, int(absent[0]))
            raise DataError(f"The user {name} has no history to rank from at this stage. Leave that user out.")
        rows = [self.collate_fn([row]).interaction for row in np.searchsorted(self.users, users).tolist()]
        return Interaction({field: torch.cat([row[field] for row in rows]) for field in rows[0]})


class _WithHistories:
    """A part of the data set, whose rows come with their users' histories."""

    def __init__(self, dataset: InteractionDataset, loader: CaseStudyLoader) -> None:
        self._dataset, self._loader = dataset, loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._dataset, name)

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitem__(self, rows: Any) -> Interaction:
        users = self._dataset.inter_feat[self._dataset.uid_field][rows]
        if not users.numel():
            raise DataError("None of these users has a held-out item at this stage. Ask for other users.")
        return self._loader.rows_of(users.numpy().reshape(-1))
