"""Some of a large log's events as a data set, under the log's own numbers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from recbole.utils import FeatureSource, FeatureType

from recbole_vq.data.split import Stage
from recbole_vq.data.text_dataset import TextDataset
from recbole_vq.schema.events import Events
from recbole_vq.store.log import EventLog
from recbole_vq.tables.datasets import RECIPE_SUFFIX, read_recipe


class SampledDataset(TextDataset):
    """It is split as any data set is. Its folder holds the recipe and the items, and no interactions.

    Its `warnings` are not logged. `counted`, once set, is the log that counts are read from.
    """

    counted: EventLog | None = None

    def __init__(self, config: Any, events: Events, user_ids: Sequence[str], item_ids: Sequence[str]) -> None:
        self._in_time = np.arange(len(events)) if events.times is None else np.argsort(events.times, kind="stable")
        events = events.take(self._in_time)
        self.log = replace(events, users=events.users.astype(np.int64) + 1, items=events.items.astype(np.int64) + 1)
        self._ids = user_ids, item_ids
        super().__init__(config)

    def held_out(self) -> np.ndarray:
        """The places, among the events that were given, of the interactions that are not for training."""
        return self._in_time[self._places()[self.split.stages != Stage.TRAIN]]

    def training_log(self) -> EventLog:
        return super().training_log() if self.counted is None else self.counted

    def _load_data(self, token: str, dataset_path: str) -> None:
        self._recipe, self._inter_files = read_recipe(self.atomic_file(RECIPE_SUFFIX)), [self.atomic_file("inter")]
        self.log_stages = self.user_feat = self.item_feat = None
        self.has_histories = self.tests_on_validation = False
        self.warnings = []
        for field, ids in zip((self.uid_field, self.iid_field), self._ids, strict=True):
            self.field2id_token[field] = np.array(["[PAD]", *ids], dtype=object)
            self.set_field_property(field, FeatureType.TOKEN, FeatureSource.INTERACTION, 1)

    def _data_processing(self) -> None:
        self.liked = np.ones(len(self.log), dtype=bool) if self.log.weights is None else self.log.weights >= 0
        liked = self.log.liked()
        self.inter_feat = pd.DataFrame({self.uid_field: liked.users, self.iid_field: liked.items})
        self.times, self.feat_name_list = liked.times, ["inter_feat"]

    def _warn(self, text: str) -> None:
        self.warnings.append(text)
