"""Lists from a RecBole model itself. Each request becomes a test row, so it is scored as evaluation scores."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from recbole.utils import ModelType

from recbole_vq.errors import DataError, SettingsError
from recbole_vq.plugin.config import Config
from recbole_vq.plugin.data.dataset import InteractionDataset
from recbole_vq.plugin.data.ranking_loader import RankingBatch, RankingLoader
from recbole_vq.plugin.data.split import Split, Stage
from recbole_vq.plugin.training.base import ProtocolTrainer

logger = logging.getLogger(__name__)


def lists_for_users(
    config: Config, trainer: ProtocolTrainer, dataset: InteractionDataset, users: Sequence[str] | None, k: int
) -> pd.DataFrame:
    """Columns user_id, rank, item_id and score, in the order of `users`."""
    whole = dataset.with_nothing_held_out()
    numbers = np.unique(whole.split.users) if users is None else _numbers(dataset, dataset.uid_field, users, "user")
    own = np.isin(whole.split.users, numbers)
    loader = _loader(config, whole, whole.split.users[own], whole.split.rows[own])
    lists = pd.concat([_best(trainer, loader, batch, k) for batch in loader], ignore_index=True)
    order = pd.Index(pd.unique(numbers)).get_indexer(lists["user_id"])
    lists["user_id"] = dataset.id2token(dataset.uid_field, lists["user_id"].to_numpy())
    return lists.iloc[np.argsort(order, kind="stable")].reset_index(drop=True)


def lists_for_history(
    config: Config, trainer: ProtocolTrainer, dataset: InteractionDataset, history: Sequence[str], k: int
) -> pd.DataFrame:
    """Columns rank, item_id and score. A model with a table of users reads its padding row for the visitor."""
    if config["MODEL_TYPE"] != ModelType.SEQUENTIAL:
        raise SettingsError(f"{config['model']} scores only the users that it was trained on. Name one with --user.")
    items = _numbers(dataset, dataset.iid_field, history, "item")
    some_row = np.zeros(dataset.item_num, dtype=np.int64)
    some_row[dataset.table[dataset.iid_field].numpy()] = np.arange(len(dataset.table))
    loader = _loader(config, dataset.with_nothing_held_out(), np.ones_like(items), some_row[items])
    batch = loader.collate_fn([0])
    batch.interaction[dataset.uid_field] = torch.zeros(1, dtype=torch.int64)
    # The row borrows the first user's number, and must not get that user's dislikes.
    seen = loader.dataset.split.matrix(np.full(len(items) + 1, config["exclude_seen"]))[[1]]
    return _best(trainer, loader, batch._replace(hidden=seen), k).drop(columns="user_id")


def _numbers(dataset: InteractionDataset, field: str, ids: Sequence[str], kind: str) -> np.ndarray:
    ids = [ids] if isinstance(ids, str) else [*map(str, ids)]
    numbers = np.array([dataset.field2token_id[field].get(name, 0) for name in ids], dtype=np.int64)
    if not numbers.any():
        raise DataError(f"{dataset.dataset_name} has no {kind} {', '.join(ids[:3])}. Check the ids.")
    if not numbers.all():
        logger.warning("Skipping %d unknown %ss, such as %r.", (numbers == 0).sum(), kind, ids[numbers.argmin()])
    return numbers[numbers > 0]


def _loader(config: Config, whole: InteractionDataset, users: np.ndarray, rows: np.ndarray) -> RankingLoader:
    """Ranks after the table's `rows`, grouped by `users`. Each one's last row is repeated, to stand for a target."""
    lasts = np.flatnonzero(np.diff(users, append=-1))
    stages = np.insert(np.zeros(len(users), dtype=np.int8), lasts + 1, Stage.TEST)
    users, rows = (np.insert(column, lasts + 1, column[lasts]) for column in (users, rows))
    whole.split = Split(users, whole.table[whole.iid_field].numpy()[rows], stages, rows, whole.split.shape)
    return RankingLoader(config, whole, Stage.TEST)


@torch.no_grad()
def _best(trainer: Any, loader: RankingLoader, batch: RankingBatch, k: int) -> pd.DataFrame:
    dataset = loader.dataset
    trainer.tot_item_num = dataset.item_num
    if trainer.item_tensor is None:
        trainer.item_tensor = dataset.get_item_feature().to(trainer.device)
    scores, items = trainer._full_sort_batch_eval(batch)[1].topk(min(k, dataset.item_num))
    rows, ranks = torch.isfinite(scores).nonzero(as_tuple=True)
    return pd.DataFrame(
        {
            "user_id": batch.interaction[dataset.uid_field][rows].numpy(),
            "rank": ranks.numpy() + 1,
            "item_id": dataset.id2token(dataset.iid_field, items[rows, ranks].numpy()),
            "score": scores[rows, ranks].numpy(),
        }
    )
