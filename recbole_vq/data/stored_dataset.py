"""A model folder's own events as a data set, with its numbering, its codes and nothing held out."""

import logging
from functools import cached_property
from typing import Any

import numpy as np
import torch
from recbole.data.interaction import Interaction
from recbole.utils import FeatureSource, FeatureType

from recbole_vq.codes.quantiser import Quantiser
from recbole_vq.codes.text import TextEncoder
from recbole_vq.data.split import Split
from recbole_vq.data.text_dataset import ItemCodes, TextDataset
from recbole_vq.errors import SettingsError
from recbole_vq.schema.events import Events
from recbole_vq.store.content import ModelFolder


class StoredDataset(TextDataset):
    """Where items are codes, it leaves out the events of an item that has none."""

    def __init__(self, config: Any, content: ModelFolder) -> None:
        self.config, self.content, self.dataset_name = config, content, content.info["dataset"]["name"]
        self.logger = logging.getLogger(__name__)
        self._get_preset()
        self._get_field_from_config()
        self.user_feat = self.item_feat = None
        self.tests_on_validation, self.test_cutoffs = False, {}
        events, item_ids = content.events.liked(), content.items.ids
        if "quantiser" in content.arrays:
            stored = content.arrays["items"]
            item_ids = item_ids[: len(stored["codes"])]
            coded = stored.get("encoded", np.ones(len(item_ids), dtype=bool))
            events = events.take(np.isin(events.items, np.flatnonzero(coded)))
        if events.times is not None:
            events = events.take(np.argsort(events.times, kind="stable"))
        self._events = events
        for field, ids in ((self.uid_field, content.user_ids), (self.iid_field, item_ids)):
            self.field2id_token[field] = np.array(["[PAD]", *ids], dtype=object)
            self.set_field_property(field, FeatureType.TOKEN, FeatureSource.INTERACTION, 1)
        users, items = (column.astype(np.int64) + 1 for column in (events.users, events.items))
        columns = {self.uid_field: torch.from_numpy(users), self.iid_field: torch.from_numpy(items)}
        self.table = self.inter_feat = Interaction(columns)
        self.split = Split.from_table(users, items, np.zeros_like(users), (self.user_num, self.item_num))

    def events(self) -> Events:
        return self._events.take(self.split.rows)

    @cached_property
    def text_encoder(self) -> TextEncoder | None:
        stored = self.content.info["text_encoder"]
        return stored and TextEncoder(**stored)

    def item_vectors(self) -> np.ndarray:
        if not self.text_encoder:
            raise SettingsError("This model was trained on precomputed vectors, which its folder lacks. Train again.")
        items = self.content.items
        return self.text_encoder.encode([text or item for text, item in zip(items.texts, items.ids, strict=True)])

    def item_codes(self) -> ItemCodes:
        arrays = self.content.arrays
        return ItemCodes(Quantiser.from_tensors(arrays["quantiser"]), arrays["items"]["codes"])
