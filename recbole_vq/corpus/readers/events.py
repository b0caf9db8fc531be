"""The events in a user's table: its rows with ids, times and weights that pass the filters."""

import logging
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_vq.corpus.readers.coded import among, duplicated, firsts, respelt
from recbole_vq.corpus.readers.datasets import in_core
from recbole_vq.corpus.readers.grid import GridTable
from recbole_vq.corpus.readers.ids import find_id
from recbole_vq.corpus.readers.in_parts import parse_in_parts
from recbole_vq.corpus.readers.numbers import MISSING, parse_numbers
from recbole_vq.corpus.readers.recipe import ROLES, Recipe
from recbole_vq.corpus.readers.report import Report
from recbole_vq.corpus.readers.table import Table
from recbole_vq.corpus.readers.text import tidy
from recbole_vq.corpus.readers.times import parse_times
from recbole_vq.errors import SettingsError

logger = logging.getLogger(__name__)

PAIR = ["user_id", "item_id"]
MAX_KINDS = 1000
_NUMBERS = ("timestamp", "event_weight")
_LIKE_DATA = re.compile(r"-?\d[\d.,:/ TZ+-]*")


class EventReader:
    """Finds its columns at once, so that a wrong name is refused before any row is read.

    After `read`, `rows` holds the ids and the further cells as typed, `kept` a bool for each row, and `settled` the
    options that the cells have settled.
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
        """The events, with a column for each of `ROLES` that the log has. `extra` columns are read into `rows` too.

        Every column of text is one of categories, and may have some that no kept row has.
        """
        named = [*(name for role, name in self.columns.items() if role not in _NUMBERS), *extra]
        wanted = [*self.columns.values(), *(name for name, _, _ in self._bounds), *extra]
        self.rows = self.table.read(wanted, coded=named)
        for name in self.columns.values():
            self.table.refuse_lists(name)
        self._refuse_missing_header()
        self._report, self.kept = Report(read=len(self.rows)), np.ones(len(self.rows), dtype=bool)
        columns = self._columns()
        self.rows = pd.DataFrame({name: self.rows[name] for name in named}, copy=False)
        pa.default_memory_pool().release_unused()

        events = pd.DataFrame(columns, index=self.rows.index, copy=False)
        events = events if self.kept.all() else events[self.kept]
        events = self._without(events, _duplicated(events, self._recipe.duplicates), "duplicates")
        if (k := self._recipe.k_core) > 1:
            events = self._without(events, ~_in_liked_core(events, k), f"outside the {k}-core")
        self._report.count(events)
        return events, self._report

    def _columns(self) -> dict[str, Any]:
        """The rules that look at one row at a time. A column covers all rows, and only those `kept` are checked."""
        columns: dict[str, Any] = {role: self._ids(self.columns[role]) for role in PAIR}
        if "timestamp" in self.columns:
            keys = ("date_order", "time_format", "time_unit", "times_are", "decimal")
            options = {key: getattr(self._recipe, key) for key in keys}
            columns["timestamp"] = self._parsed(self.columns["timestamp"], parse_times, **options)
        for name, side, limit in self._bounds:
            values = self._parsed(name, parse_numbers, decimal=self._recipe.decimal)
            self._drop(values < limit if side == "below" else values > limit, f"{name} {side} {limit:g}")
        if "basket_id" in self.columns:
            columns["basket_id"] = self._baskets(self.columns["basket_id"])
        if "event_kind" in self.columns:
            columns["event_kind"] = kinds = self._kinds(self.columns["event_kind"])
            if weights := self._recipe.weights:
                columns["event_weight"] = np.array([weights.get(kind, 0.0) for kind in kinds.categories])[kinds.codes]
        if "event_weight" in self.columns:
            name = self.columns["event_weight"]
            columns["event_weight"] = self._parsed(name, parse_numbers, decimal=self._recipe.decimal)
        if "event_weight" in columns:
            self._drop(columns["event_weight"] == 0, "weight 0")
        return columns

    def _drop(self, unwanted: pd.Series | np.ndarray, reason: str) -> None:
        self._report.drop(self.kept, unwanted, reason)

    def _without(self, events: pd.DataFrame, unwanted: np.ndarray, reason: str) -> pd.DataFrame:
        """`events` are the rows that are kept so far."""
        if not unwanted.any():
            return events
        of_all_rows = self.kept.copy()
        of_all_rows[self.kept] = unwanted
        self._drop(of_all_rows, reason)
        return events[~unwanted]

    def _parsed(self, name: str, parse: Callable[..., pd.Series], **options: Any) -> np.ndarray:
        values, settled = parse_in_parts(partial(parse, table=self.table, **options), self.rows[name], self.kept)
        self.settled |= settled
        self._drop(np.isnan(values), f"no {name}")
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

    def _ids(self, name: str) -> pd.Categorical:
        cells = self.rows[name]
        self._drop(cells == "", f"no {name}")
        self._check_ids(cells, name)
        return cells.array

    def _baskets(self, name: str) -> pd.Categorical:
        cells = self.rows[name]
        texts = pd.Series(cells.cat.categories)
        baskets = respelt(cells, texts.mask(texts.str.lower().isin(MISSING), ""))
        self._check_ids(pd.Series(baskets, index=cells.index), name)
        return baskets

    def _kinds(self, name: str) -> pd.Categorical:
        cells, weights = self.rows[name], self._recipe.weights
        self._drop(cells == "", f"no {name}")
        spellings = {tidy(kind).casefold(): kind for kind in weights}
        kinds = {}
        for line, cell in firsts(cells, self.kept).items():
            key = find_id(tidy(cell).casefold(), spellings)
            if weights and key not in spellings:
                cure = "Add it to --weights, with 0 to leave such rows out."
                raise self.table.refuse(line, f"the {name} {cell[:80]!r} has no weight. {cure}")
            kinds[cell] = spellings.setdefault(key, tidy(cell))
            if len(spellings) > MAX_KINDS:
                cure = "Set --kind to a column with a few values, such as view and buy."
                raise self.table.refuse(line, f"{name!r} holds more than {MAX_KINDS:,} kinds. {cure}")
        return respelt(cells, pd.Series([kinds.get(cell, "") for cell in cells.cat.categories], dtype=object))

    def _check_ids(self, cells: pd.Series, name: str) -> None:
        """Ids stay as typed, so point out those that look damaged by an export."""
        table, ids = self.table, firsts(cells, self.kept)
        ids = ids[ids != ""]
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
            "also occurs without its .0": floats[_is_in(floats.str.removesuffix(".0"), ids)],
        }
        for doubt, found in suspects.items():
            if len(found):
                logger.warning(
                    f"{table.name}, {table.unit} {found.index[0]}: the {name} {found.iloc[0]!r} {doubt}. "
                    "It is kept as an id of its own; correct the file if that is wrong."
                )


def _is_in(ids: pd.Series, others: pd.Series) -> np.ndarray:
    # Series.isin would make a Python object of each of `others`.
    return np.asarray(pc.is_in(pa.array(ids), value_set=pc.unique(pa.array(others))))


def _duplicated(events: pd.DataFrame, rule: Any) -> np.ndarray:
    """A purchase is no duplicate of a view."""
    if rule == "keep":
        return np.zeros(len(events), dtype=bool)
    if rule == "same_time":
        return duplicated(events, [name for name in events if name not in ("user_id", "event_weight")])
    return duplicated(events, [name for name in ("item_id", "event_kind") if name in events], rule, by_time=True)


def _in_liked_core(events: pd.DataFrame, k: int) -> np.ndarray:
    """Dislikes count for nothing, and stay where their user and their item do."""
    if "event_weight" not in events:
        return in_core(events, per_user=k, per_item=k)
    core = events["event_weight"].to_numpy() > 0
    core[core] = in_core(events.loc[core, PAIR], per_user=k, per_item=k)
    return among(events["user_id"], core) & among(events["item_id"], core)
