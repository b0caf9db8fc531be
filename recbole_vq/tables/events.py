"""The events in a user's table: its rows with ids, times and weights that pass the filters."""

import logging
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_vq.errors import SettingsError
from recbole_vq.tables.datasets import in_core
from recbole_vq.tables.grid import GridTable
from recbole_vq.tables.ids import find_id
from recbole_vq.tables.numbers import MISSING, parse_numbers
from recbole_vq.tables.recipe import ROLES, Recipe
from recbole_vq.tables.report import Report
from recbole_vq.tables.table import Table
from recbole_vq.tables.text import tidy
from recbole_vq.tables.times import parse_times

logger = logging.getLogger(__name__)

PAIR = ["user_id", "item_id"]
MAX_KINDS = 1000
_LIKE_DATA = re.compile(r"-?\d[\d.,:/ TZ+-]*")


class EventReader:
    """Finds its columns at once, so that a wrong name is refused before any row is read.

    After `read`, `rows` holds the cells as typed, and `settled` the options that they have settled.
    """

    def __init__(self, table: Table, recipe: Recipe) -> None:
        self.table, self._recipe = table, recipe
        named = {option: getattr(recipe, option) for option in ROLES}
        self.columns = {ROLES[option]: table.find(name, f"--{option}") for option, name in named.items() if name}
        distinct = [self.columns[role] for role in (*PAIR, "timestamp") if role in self.columns]
        if len(set(distinct)) < len(distinct):
            raise SettingsError("--user, --item and --time must name different columns.")
        self._bounds = [(table.find(name, "--at_least"), "below", limit) for name, limit in recipe.at_least]
        self._bounds += [(table.find(name, "--at_most"), "above", limit) for name, limit in recipe.at_most]
        self.settled: dict[str, str] = {}

    def read(self, extra: Sequence[str]) -> tuple[pd.DataFrame, Report]:
        """The events, with a column for each of `ROLES` that the log has. `extra` columns are read into `rows` too."""
        self.rows = self.table.read([*self.columns.values(), *(name for name, _, _ in self._bounds), *extra])
        for name in self.columns.values():
            self.table.refuse_lists(name)
        self._refuse_missing_header()
        self._report = report = Report(read=len(self.rows))
        events = self._with_ids()
        if "timestamp" in self.columns:
            events = self._with_times(events)
        for name, side, limit in self._bounds:
            values = self._numbers(name, events)
            events = report.drop(events, values.isna(), f"no {name}")
            outside = values.dropna() < limit if side == "below" else values.dropna() > limit
            events = report.drop(events, outside, f"{name} {side} {limit:g}")
        if "basket_id" in self.columns:
            baskets = self._cells("basket_id", events)
            events = events.assign(basket_id=baskets.mask(baskets.str.lower().isin(MISSING), ""))
            self._check_ids(events["basket_id"], self.columns["basket_id"])
        if "event_kind" in self.columns:
            events = self._with_kinds(events)
        if "event_weight" in self.columns:
            events = self._with_weights(events)
        if "event_weight" in events:
            events = report.drop(events, events["event_weight"] == 0, "weight 0")
        events = report.drop(events, _duplicated(events, self._recipe.duplicates), "duplicates")
        if (k := self._recipe.k_core) > 1:
            events = report.drop(events, ~_in_liked_core(events, k), f"outside the {k}-core")
        report.count(events)
        return events, report

    def _cells(self, role: str, events: pd.DataFrame) -> pd.Series:
        return self.rows[self.columns[role]].loc[events.index]

    def _numbers(self, name: str, events: pd.DataFrame) -> pd.Series:
        values = parse_numbers(self.rows[name].loc[events.index], self.table, decimal=self._recipe.decimal)
        self.settled |= values.attrs
        return values

    def _refuse_missing_header(self) -> None:
        """Else a first row whose values were passed as names would be lost."""
        table = self.table
        if not (isinstance(table, GridTable) and table.header):
            return
        if any(table.columns == [str(start + n) for n in range(len(table.columns))] for start in (0, 1)):
            return  # pandas numbers the columns that have no names.
        ids = [self.columns[role] for role in PAIR]
        numbers = [name for name in table.columns if _LIKE_DATA.fullmatch(name)]
        recurring = [name for name in ids if (self.rows[name] == name).any()]
        if set(numbers) & set(self.columns.values()) or (recurring and (numbers or len(recurring) == len(ids))):
            problem = f"{table.listing()} looks like a row of data, and no header. Name the columns with --columns."
            raise table.refuse(table.header, problem)
        for name in recurring:
            line = (self.rows[name] == name).idxmax()
            logger.warning(
                f"{table.name}, {table.unit} {line}: the id {name!r} is also its column's name. If the table has no "
                "header, its first row is lost: name its columns with --columns."
            )

    def _with_ids(self) -> pd.DataFrame:
        events = pd.DataFrame({role: self.rows[self.columns[role]] for role in PAIR})
        for role in PAIR:
            events = self._report.drop(events, events[role] == "", f"no {self.columns[role]}")
            self._check_ids(events[role], self.columns[role])
        return events

    def _with_times(self, events: pd.DataFrame) -> pd.DataFrame:
        cells = self._cells("timestamp", events)
        keys = ("date_order", "time_format", "time_unit", "times_are", "decimal")
        times = parse_times(cells, self.table, **{key: getattr(self._recipe, key) for key in keys})
        self.settled |= times.attrs
        return self._report.drop(events.assign(timestamp=times), times.isna(), f"no {cells.name}")

    def _with_kinds(self, events: pd.DataFrame) -> pd.DataFrame:
        name, weights = self.columns["event_kind"], self._recipe.weights
        events = self._report.drop(events, self._cells("event_kind", events) == "", f"no {name}")
        cells = self._cells("event_kind", events)
        spellings = {tidy(kind).casefold(): kind for kind in weights}
        kinds = {}
        for line, cell in cells.drop_duplicates().items():
            key = find_id(tidy(cell).casefold(), spellings)
            if weights and key not in spellings:
                cure = "Add it to --weights, with 0 to leave such rows out."
                raise self.table.refuse(line, f"the {name} {cell[:80]!r} has no weight. {cure}")
            kinds[cell] = spellings.setdefault(key, tidy(cell))
            if len(spellings) > MAX_KINDS:
                cure = "Set --kind to a column with a few values, such as view and buy."
                raise self.table.refuse(line, f"{name!r} holds more than {MAX_KINDS:,} kinds. {cure}")
        events = events.assign(event_kind=cells.map(kinds).astype(object))
        return events.assign(event_weight=events["event_kind"].map(weights).astype(float)) if weights else events

    def _with_weights(self, events: pd.DataFrame) -> pd.DataFrame:
        name = self.columns["event_weight"]
        weights = self._numbers(name, events)
        return self._report.drop(events.assign(event_weight=weights), weights.isna(), f"no {name}")

    def _check_ids(self, cells: pd.Series, name: str) -> None:
        """Ids stay as typed, so point out those that look damaged by an export."""
        table, ids = self.table, cells[cells != ""].drop_duplicates()
        if (broken := ids.str.contains("[\t\r\n]")).any():
            line = broken.idxmax()
            raise table.refuse(line, f"the {name} {ids[line][:80]!r} holds a tab or a line break. Take it out.")
        if (listed := ids.str.fullmatch(r"""\[.*,.*\]|\['.*' '.*'\]""")).any():
            table.lists[name] = listed.idxmax()
            table.refuse_lists(name)
        floats = ids[ids.str.endswith(".0")]
        suspects = {
            "may stand for a missing value": ids[ids.str.lower().isin(MISSING)],
            "may have been rounded as a number": ids[ids.str.fullmatch(r"\d([.,]\d+)?[eE]\+\d+")],
            "also occurs without its .0": floats[among(floats.str.removesuffix(".0"), ids)],
        }
        for doubt, found in suspects.items():
            if len(found):
                logger.warning(
                    f"{table.name}, {table.unit} {found.index[0]}: the {name} {found.iloc[0]!r} {doubt}. "
                    "It is kept as an id of its own; correct the file if that is wrong."
                )


def among(ids: pd.Series, others: pd.Series) -> np.ndarray:
    # Series.isin would make a Python object of each of `others`.
    return np.asarray(pc.is_in(pa.array(ids), value_set=pc.unique(pa.array(others))))


def _duplicated(events: pd.DataFrame, rule: str) -> np.ndarray:
    """A purchase is no duplicate of a view."""
    if rule == "keep":
        return np.zeros(len(events), dtype=bool)
    if rule == "same_time":
        return events.duplicated([name for name in events if name != "event_weight"]).to_numpy()
    in_time = events.sort_values("timestamp", kind="stable") if "timestamp" in events else events
    alike = [name for name in (*PAIR, "event_kind") if name in events]
    return in_time.duplicated(alike, keep=rule).sort_index().to_numpy()


def _in_liked_core(events: pd.DataFrame, k: int) -> np.ndarray:
    """Dislikes count for nothing, and stay where their user and their item do."""
    if "event_weight" not in events:
        return in_core(events, per_user=k, per_item=k)
    liked = events[events["event_weight"] > 0]
    core = liked[in_core(liked, per_user=k, per_item=k)]
    return among(events["user_id"], core["user_id"]) & among(events["item_id"], core["item_id"])
