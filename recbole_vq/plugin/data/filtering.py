"""Filtering and ordering the loaded rows, to the same interactions whichever features are loaded."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd
from recbole.utils import FeatureType

from recbole_vq.corpus.events import Events
from recbole_vq.corpus.readers.events import MAX_KINDS
from recbole_vq.corpus.readers.ids import basket_numbers, id_text
from recbole_vq.errors import DataError, SettingsError
from recbole_vq.plugin.data.loading import BASKET, KIND, WEIGHT, AtomicDataset
from recbole_vq.settings.common import check_interval

logger = logging.getLogger(__name__)


class FilteredDataset(AtomicDataset):
    """`inter_feat` is oldest first and holds no dislikes. `times` holds its float64 timestamps, if there are any.

    `log` holds the rows with the dislikes among them, and RecBole's ids. `liked` marks those of `inter_feat`.
    """

    alias: dict[str, np.ndarray]

    @property
    def file_stages(self) -> np.ndarray | None:
        """The stage of each row of the table, where the files are already split."""
        return None if self.log_stages is None else self.log_stages[self.liked]

    def _data_filtering(self) -> None:
        for field, interval in (self.config["val_interval"] or {}).items():
            if field not in self.field2type:
                raise SettingsError(f"val_interval names {field!r}, which no file of {self.dataset_name} has.")
            if field in self.float_like_fields:
                check_interval(f"val_interval of {field}", interval)
        before = len(self.inter_feat)
        super()._data_filtering()
        if len(self.inter_feat) < before:
            logger.info("The filters kept %d of %d interactions", len(self.inter_feat), before)

    def _set_label_by_threshold(self) -> None:
        for field, least in (self.config["threshold"] or {}).items():
            if field not in self.inter_feat or self.field2type[field] != FeatureType.FLOAT:
                raise SettingsError(f"threshold names {field!r}, which is no float field of {self._inter_files[0]}.")
            if below := (self.inter_feat[field] < least).sum():
                self._warn(
                    f"threshold only sets labels, so the {below:,} interactions with {field} below {least} are still "
                    "trained on and counted as hits. To leave them out, "
                    f'set val_interval to {{{field}: "[{least},inf)"}}.'
                )
        super()._set_label_by_threshold()

    def _remove_duplication(self) -> None:
        """RecBole's sorts unstably, which scrambles rows with equal times."""
        if keep := self.config["rm_dup_inter"]:
            table = self.inter_feat
            ordered = table.sort_values(self.time_field, kind="stable") if self.time_field in table else table
            table.drop(ordered.index[ordered.duplicated([self.uid_field, self.iid_field], keep=keep)], inplace=True)

    def _filter_by_inter_num(self) -> None:
        # RecBole counts in Python even for its default interval, which excludes nothing.
        if not {self.config[f"{side}_inter_num_interval"] for side in ("user", "item")} - {None, "[0,inf)"}:
            return
        whole = self.inter_feat
        if WEIGHT in whole:
            self.inter_feat = whole[whole[WEIGHT] >= 0].copy()
        super()._filter_by_inter_num()
        if WEIGHT in whole:
            # Dislikes count for nothing, and stay where their user and their item do.
            users, items = (whole[field].isin(self.inter_feat[field]) for field in (self.uid_field, self.iid_field))
            self.inter_feat = whole[users & items].copy()

    def _reset_index(self) -> None:
        if self.inter_feat.empty:
            raise DataError(
                f"The filters removed every interaction of {self.dataset_name}. "
                "Loosen val_interval, user_inter_num_interval or item_inter_num_interval."
            )
        super()._reset_index()
        self._align_features()

    def _remap_ID_all(self) -> None:
        """Also puts the rows in time order, before RecBole scales timestamps and rounds them to float32."""
        self.alias = {name: fields[np.isin(fields, list(self.field2type))] for name, fields in self.alias.items()}
        super()._remap_ID_all()
        table = self.inter_feat
        if self.time_field in table and self.config["eval_args"]["order"] != "FO":
            order = np.argsort(table[self.time_field].to_numpy(), kind="stable")
            table = table.iloc[order].reset_index(drop=True)
            self.log_stages = None if self.log_stages is None else self.log_stages[order]
        self.log = self._take_events(table)
        self.liked = np.ones(len(table), dtype=bool) if self.log.weights is None else self.log.weights >= 0
        if not self.liked.any():
            raise DataError(f"Every interaction of {self.dataset_name} has a negative weight. Check WEIGHT_FIELD.")
        self.inter_feat = table if self.liked.all() else table[self.liked].reset_index(drop=True)
        self.times = self.log.times if self.liked.all() else self.log.liked().times

    def _take_events(self, table: pd.DataFrame) -> Events:
        """The table's rows as events. The columns that are not RecBole's leave the table."""
        users, items = (table[field].to_numpy() for field in (self.uid_field, self.iid_field))
        times = table[self.time_field].to_numpy(copy=True) if self.time_field in table else None
        events = Events(users, items, times)
        if BASKET in table:
            events = replace(events, baskets=basket_numbers(table.pop(BASKET).fillna(""), times))
        if KIND in table:
            kinds, names = pd.factorize(table.pop(KIND).fillna(""))
            if len(names) > MAX_KINDS:
                raise DataError(f"{self.dataset_name} has more than {MAX_KINDS:,} kinds of event. Check KIND_FIELD.")
            events = replace(events, kinds=kinds.astype(np.int16), kind_names=tuple(map(id_text, names)))
        if WEIGHT in table:
            events = replace(events, weights=table.pop(WEIGHT).to_numpy(dtype=np.float32))
        return events
