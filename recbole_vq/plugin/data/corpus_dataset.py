"""RecBole's data set as a view of a corpus."""

import logging
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from recbole.utils import FeatureSource, FeatureType

from recbole_vq.codes.text import TextEncoder
from recbole_vq.corpus.corpus import Corpus
from recbole_vq.corpus.events import Events
from recbole_vq.corpus.items import Items
from recbole_vq.errors import SettingsError
from recbole_vq.plugin.data.filtering import FilteredDataset
from recbole_vq.plugin.data.loading import FILTERS, WEIGHT, is_set
from recbole_vq.plugin.data.split import Stage, fingerprint
from recbole_vq.plugin.data.text_dataset import ItemCodes, TextDataset
from recbole_vq.store.log import EventLog

CORPUS_NAME = "events"
"""The name of the data set that a model folder is, when `data_path` names the folder."""


class Inherited(NamedTuple):
    """What a data set takes from a stored version, and so need not work out again."""

    encoder: TextEncoder | None
    codes: ItemCodes | None


class CorpusDataset(TextDataset):
    """It has the corpus's own numbers, each one higher for RecBole's padding, and is split as any data set is.

    Args:
        config: The run's.
        corpus: The events and items.
        inherited: The encoder and the codes, if they are settled already.
        hold_out: Whether to split it. If not, every event is for training.
        quiet: Keep its `warnings` without logging them.

    Where it is a sample of a larger log, `counted` is set to the log that counts are read from, and in a replay
    `arriving` to all later events, oldest first.
    """

    counted: EventLog | None = None
    arriving: Events | None = None
    rows_name = "The log"
    text_advice = "Give them one in the column that --text names."

    def __init__(
        self,
        config: Any,
        corpus: Corpus,
        *,
        inherited: Inherited | None = None,
        hold_out: bool = True,
        quiet: bool = False,
    ) -> None:
        self._corpus = corpus
        self._inherited = inherited
        self._hold_out = hold_out
        self._quiet = quiet
        events = corpus.events
        self._in_time = np.arange(len(events))
        if events.times is not None and config["eval_args"]["order"] != "FO":
            self._in_time = np.argsort(events.times, kind="stable")
        events = events.take(self._in_time)
        self.log = replace(events, users=events.users.astype(np.int64) + 1, items=events.items.astype(np.int64) + 1)
        super().__init__(config)

    def corpus(self) -> Corpus:
        return self._corpus

    def items(self) -> Items:
        return self._corpus.items

    def listed_items(self) -> pd.Index | None:
        items = self._corpus.items
        return pd.Index(items.ids) if items.text_fields or items.attributes else None

    def describe(self) -> dict[str, Any]:
        return describe_corpus(self._corpus, self.dataset_name)

    def held_out(self) -> np.ndarray:
        """The rows of the corpus that are not for training."""
        return self._in_time[self._places()[self.split.stages != Stage.TRAIN]]

    def training_log(self) -> EventLog:
        return super().training_log() if self.counted is None else self.counted

    def training_counts(self) -> np.ndarray:
        return super().training_counts() if self.counted is None else np.append(0, self.counted.item_counts)

    def events_to_replay(self) -> tuple[Events, Events]:
        if self.counted is None or self.arriving is None:
            return super().events_to_replay()
        return self.counted.events(), self.arriving

    def index_tokens(self) -> None:
        """For RecBole's `token2id`, which training does without."""
        for field, tokens in self.field2id_token.items():
            self.field2token_id[field] = dict(zip(tokens.tolist(), range(len(tokens)), strict=True))

    @cached_property
    def text_encoder(self) -> TextEncoder | None:
        return self._inherited.encoder if self._inherited else super().text_encoder

    @property
    def reads_vectors(self) -> bool:
        return not self._inherited and super().reads_vectors

    def item_codes(self) -> ItemCodes:
        return self._inherited.codes if self._inherited and self._inherited.codes else super().item_codes()

    def item_vectors(self) -> np.ndarray:
        if self._inherited and not self._inherited.encoder:
            raise SettingsError(
                "This model was trained on precomputed vectors, which its folder lacks. Train it again on its data "
                "set, with --overwrite=True."
            )
        return super().item_vectors()

    def _load_data(self, token: str, dataset_path: str) -> None:
        corpus = self._corpus
        self._recipe = corpus.provenance.recipe
        self.is_in_order = corpus.provenance.ordered
        self.user_feat = self.item_feat = None
        for field, ids in ((self.uid_field, corpus.user_ids), (self.iid_field, corpus.items.ids)):
            self.field2id_token[field] = np.array(["[PAD]", *ids], dtype=object)
            self.set_field_property(field, FeatureType.TOKEN, FeatureSource.INTERACTION, 1)

    def _data_processing(self) -> None:
        self.liked = np.ones(len(self.log), dtype=bool) if self.log.weights is None else self.log.weights >= 0
        liked = self.log.liked()
        self.times = liked.times
        self.inter_feat = pd.DataFrame({self.uid_field: liked.users, self.iid_field: liked.items})
        self.feat_name_list = ["inter_feat"]
        if liked.times is not None and self.time_field:
            self.inter_feat[self.time_field] = liked.times
            self.set_field_property(self.time_field, FeatureType.FLOAT, FeatureSource.INTERACTION, 1)

    def _order(self) -> str:
        return super()._order() if self._hold_out else "FO"

    def _stages(self) -> np.ndarray:
        return super()._stages() if self._hold_out else np.zeros(len(self.table), dtype=np.int8)

    def _warn(self, text: str) -> None:
        if self._quiet:
            self.warnings.append(text)
        else:
            super()._warn(text)


def describe_corpus(corpus: Corpus, name: str) -> dict[str, Any]:
    events = corpus.events
    ids = [np.frombuffer("\n".join(each).encode(), dtype=np.uint8) for each in (corpus.user_ids, corpus.items.ids)]
    return {
        "name": name,
        "users": len(corpus.user_ids),
        "items": len(corpus.items),
        "interactions": len(events) - len(events.disliked_items()),
        "fingerprint": fingerprint(*events.columns().values(), *ids),
    }


def filtered(config: Any, corpus: Corpus) -> Corpus:
    """The events that pass RecBole's filters, such as `user_inter_num_interval`."""
    if not any(is_set(config[key]) for key in FILTERS):
        return corpus
    return corpus.take(np.sort(_Filter(config, corpus).inter_feat[_Filter.ROW].to_numpy()))


class _Filter(FilteredDataset):
    """Runs RecBole's filters over a corpus, and does no more."""

    ROW = ":row"

    def __init__(self, config: Any, corpus: Corpus) -> None:
        self.config = config
        self.dataset_name = config["dataset"]
        self.logger = logging.getLogger(__name__)
        self._get_preset()
        self._get_field_from_config()
        events = corpus.events
        columns = {self.uid_field: events.users, self.iid_field: events.items}
        if events.kinds is not None:
            columns[config["KIND_FIELD"]] = np.array(events.kind_names, dtype=object)[events.kinds]
        columns |= {self.time_field: events.times, config["WEIGHT_FIELD"]: events.weights}
        columns |= {name: values[events.items] for name, values in corpus.items.attributes.items()}
        self.inter_feat = pd.DataFrame({name: values for name, values in columns.items() if values is not None})
        for field, values in self.inter_feat.items():
            kind = FeatureType.FLOAT if values.dtype.kind == "f" else FeatureType.TOKEN
            self.set_field_property(field, kind, FeatureSource.INTERACTION, 1)
        self.inter_feat[self.ROW] = np.arange(len(events))
        if events.weights is not None:
            self.inter_feat[WEIGHT] = events.weights
        self.user_feat = self.item_feat = None
        self.feat_name_list = ["inter_feat"]
        self._data_filtering()
