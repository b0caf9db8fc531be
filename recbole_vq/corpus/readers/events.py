"""The events in a user's table: its rows with ids, times and weights that pass the filters."""

import logging
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_vq.corpus.readers import cleaning, ratings
from recbole_vq.corpus.readers.coded import among, duplicated, firsts, respelt
from recbole_vq.corpus.readers.datasets import in_core
from recbole_vq.corpus.readers.delimited import GridTable
from recbole_vq.corpus.readers.ids import NO_IDS, find_id
from recbole_vq.corpus.readers.numbers import MISSING, is_filled, parse_numbers
from recbole_vq.corpus.readers.recipe import ROLES, Recipe
from recbole_vq.corpus.readers.report import Report
from recbole_vq.corpus.readers.table import A_LIST, Table
from recbole_vq.corpus.readers.text import tidy
from recbole_vq.corpus.readers.times import parse_times
from recbole_vq.errors import DataError, SettingsError

logger = logging.getLogger(__name__)

PAIR = ["user_id", "item_id"]
MAX_KINDS = 1000
_NUMBERS = ("timestamp", "event_weight")
_LIKE_DATA = re.compile(r"-?\d[\d.,:/ TZ+-]*")


class EventReader:
    """Finds its columns at once, so that a wrong name is refused before any row is read.

    After `read`, `rows` holds the ids and the further cells as typed, `kept` a bool for each row, and `settled` the
    options that the cells have settled. A `later` table follows the one that the recipe was settled on.
    """

    def __init__(self, table: Table, recipe: Recipe, *, later: bool) -> None:
        self.table = table
        self._recipe = recipe
        self._later = later
        named = {option: getattr(recipe, option) for option in ROLES}
        self.columns = {ROLES[option]: table.find(name, f"--{option}") for option, name in named.items() if name}
        distinct = [self.columns[role] for role in (*PAIR, "timestamp") if role in self.columns]
        if len(set(distinct)) < len(distinct):
            raise SettingsError("--user, --item and --time must name different columns.")
        self._bounds = [(table.find(name, "--at_least"), "below", limit) for name, limit in recipe.at_least]
        self._bounds += [(table.find(name, "--at_most"), "above", limit) for name, limit in recipe.at_most]
        self.settled: dict[str, Any] = {}

    def read(self, extra: Sequence[str]) -> tuple[pd.DataFrame, Report]:
        """The events, with a column for each of `ROLES` that the log has. `extra` columns are read into `rows` too.

        Every column of text is one of categories, and may have some that no kept row has.
        """
        named = [*(name for role, name in self.columns.items() if role not in _NUMBERS), *extra]
        wanted = [*self.columns.values(), *(name for name, _, _ in self._bounds), *extra]
        rated = self._rating_columns(wanted)
        self.rows = self.table.read(wanted, coded=named, spare=rated)
        self.table.refuse_unfit(self.columns.values())
        self._refuse_missing_header()
        self._report = Report(read=len(self.rows))
        self.kept = np.ones(len(self.rows), dtype=bool)
        self._filters: list[tuple[np.ndarray, str]] = []
        columns = self._columns(rated)
        self.rows = pd.DataFrame({name: self.rows[name] for name in named}, copy=False)
        pa.default_memory_pool().release_unused()

        events = pd.DataFrame(columns, index=self.rows.index, copy=False)
        events = events if self.kept.all() else events[self.kept]
        events = self._without(events, _duplicated(events, self._recipe.duplicates), "duplicates")
        for unwanted, reason in self._filters:
            events = self._without(events, unwanted[self.kept], reason)
        if self._recipe.drop_withdrawn and "event_weight" in events:
            events = self._without(events, cleaning.withdrawn(events), "disliked later")
        if (k := self._recipe.k_core) > 1:
            events = self._without(events, ~_in_liked_core(events, k), f"outside the {k}-core")
        self._report.count(events)
        return events, self._report

    def _columns(self, rated: list[str]) -> dict[str, Any]:
        """The rules that look at one row at a time. A column covers all rows, and only those `kept` are checked."""
        for role in PAIR:
            self._respell_ids(self.columns[role], NO_IDS)
        if "basket_id" in self.columns:
            self._respell_ids(self.columns["basket_id"], NO_IDS | set(MISSING))
            self._fill_orders(self.columns["basket_id"])
        columns: dict[str, Any] = {role: self._ids(self.columns[role], needed=True) for role in PAIR}
        self._drop_guests(columns["user_id"])
        if "timestamp" in self.columns:
            columns["timestamp"] = self._times(self.columns["timestamp"])
        for name, side, limit in self._bounds:
            values = self._parsed(name, parse_numbers)
            self._filter(values < limit if side == "below" else values > limit, f"{name} {side} {limit:g}")
        if "basket_id" in self.columns:
            columns["basket_id"] = self._ids(self.columns["basket_id"], needed=False)
        if "event_kind" in self.columns:
            columns["event_kind"] = kinds = self._kinds(self.columns["event_kind"])
            if weights := self._recipe.weights:
                columns["event_weight"] = np.array([weights.get(kind, 0.0) for kind in kinds.categories])[kinds.codes]
        if "event_weight" in self.columns:
            columns["event_weight"] = self._parsed(self.columns["event_weight"], parse_numbers)
        if "event_weight" in columns:
            self._filter(columns["event_weight"] == 0, "weight 0")
        if (low := self._low_ratings(rated, columns["user_id"], columns["item_id"])) is not None:
            columns["event_weight"] = np.where(low, -1.0, columns.get("event_weight", 1.0))
        return columns

    def _drop(self, unwanted: pd.Series | np.ndarray, reason: str) -> None:
        self._report.drop(self.kept, unwanted, reason)

    def _filter(self, unwanted: np.ndarray, reason: str) -> None:
        """Where the last row counts, it is chosen first: else a rating that was lowered would leave the earlier one."""
        if self._recipe.duplicates == "last":
            self._filters.append((unwanted, reason))
        else:
            self._drop(unwanted, reason)

    def _without(self, events: pd.DataFrame, unwanted: np.ndarray, reason: str) -> pd.DataFrame:
        """`events` are the rows that are kept so far."""
        if not unwanted.any():
            return events
        of_all_rows = self.kept.copy()
        of_all_rows[self.kept] = unwanted
        self._drop(of_all_rows, reason)
        return events[~unwanted]

    def _parsed(self, name: str, parse: Callable[..., pd.Series], **options: Any) -> np.ndarray:
        values = parse(self.rows[name], self.table, rows=self.kept, decimal=self._recipe.decimal, **options)
        self.settled |= values.attrs
        self._drop(values.isna(), f"no {name}")
        return values.to_numpy()

    def _times(self, name: str) -> np.ndarray:
        options = {key: getattr(self._recipe, key) for key in ("date_order", "time_format", "time_unit", "times_are")}
        seconds = self._parsed(name, parse_times, later=self._later, **options)
        if not self.kept.any() or self.settled["times_are"] == "positions":
            return seconds
        first, last = cleaning.possible_times(seconds, self.kept)
        if last == np.inf and not (self._later or self._recipe.time_unit):
            logger.warning(f"Most times in {name!r} lie in the future. If they should not, correct them.")
        self.settled["earliest"] = first if self._recipe.earliest is None else self._recipe.earliest
        self._drop(seconds < self.settled["earliest"], f"{name} decades too early")
        self._drop(seconds > last, f"{name} in the future")
        return seconds

    def _fill_orders(self, basket: str) -> None:
        """Shops' exports name what belongs to the whole order on one of its lines only."""
        order_cells = [self.columns[role] for role in ("user_id", "timestamp", "event_kind") if role in self.columns]
        if "timestamp" in self.columns and (self.rows[basket] == "").any():
            # Even the order's number may be named once. A line with no order, user or time then continues the last.
            begins = np.any([_has_value(self.rows[name]) for name in (basket, *order_cells[:2])], axis=0)
            self.rows[basket] = self.rows[basket].array[np.maximum.accumulate(np.arange(len(begins)) * begins)]
        baskets = np.where(self.rows[basket] == "", -1, self.rows[basket].array.codes)
        filled_in = []
        for name in dict.fromkeys([*order_cells, *(name for name, _, _ in self._bounds)]):
            filled = _has_value(self.rows[name])
            is_known = name in (self._recipe.order_cells or ())
            if is_known or cleaning.is_named_once(baskets, filled, in_all_orders=name not in order_cells):
                self.rows[name] = self.rows[name].array[cleaning.order_lines(baskets, filled)]
                self._report.notes.append(f"{name}: named once for each {basket}, and taken for all of its lines.")
                filled_in.append(name)
        self.settled["order_cells"] = tuple(filled_in)

    def _drop_guests(self, users: pd.Categorical) -> None:
        guests = self._recipe.guests
        if guests is None and not self._later:
            guests = self.settled["guests"] = cleaning.guest_ids(users, self.kept)
            for guest in guests:
                note = f"{guest!r} is taken for the id of all guests, and no customer. --guests=none keeps it."
                self._report.notes.append(f"{self.columns['user_id']}: {note}")
        for guest in guests or ():
            self._drop(users == find_id(guest, users.categories), f"guest id {guest}")

    def _rating_columns(self, taken: Sequence[str]) -> list[str]:
        """The column of ratings, or those that may be it."""
        name = self._recipe.rating
        if name == "auto":
            candidates = ratings.rating_columns(self.table.columns)
            # Who weighs or filters rows by a rating has said what it means.
            is_said = self._recipe.weight or any(bound[0] in candidates for bound in self._bounds)
            return [] if is_said else [name for name in candidates if name not in taken]
        if name in (None, "none") or (self._later and not self.table.present([name])):
            return []
        return [self.table.find(name, "--rating")]

    def _low_ratings(self, names: list[str], users: pd.Categorical, items: pd.Categorical) -> np.ndarray | None:
        """For each row, whether its rating is a dislike. None for a log without ratings."""
        recipe = self._recipe
        for name in names:
            values = np.where(self.kept, ratings.read_ratings(self.rows[name]), np.nan)
            if recipe.rating != "auto" or ratings.are_own_ratings(name, values, users.codes, items.codes):
                break
        else:
            if recipe.liked_from is not None and not self._later:
                raise SettingsError("--liked_from describes the --rating column. Name that column too.")
            return np.zeros(len(self.kept), dtype=bool) if recipe.rating not in (None, "none", "auto") else None
        cut, unrated = recipe.liked_from, recipe.unrated
        if not self._later or cut is None:
            if np.isnan(values).all():
                raise DataError(f"{self.table.name}: {name!r} holds no ratings. Set --rating to a column of numbers.")
            cut = ratings.lowest_liking(values) if cut is None else cut
            unrated = ratings.unrated_mark(values, cut)
        self.settled |= {"rating": name, "liked_from": cut, "unrated": unrated}
        note = f"{name}: the users' own ratings. Below {cut:g} is a dislike"
        note += "" if unrated is None else f", and {unrated:g} is no rating"
        self._report.notes.append(f"{note}. --liked_from=N or --rating=none overrules this.")
        return (values < cut) & (values != unrated)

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

    def _respell_ids(self, name: str, missing: frozenset[str]) -> None:
        """The `missing` become empty, and 7.0 beside 7 becomes 7."""
        ids = pa.array(self.rows[name].cat.categories.array)
        whole = pc.replace_substring_regex(ids, r"^(0|-?[1-9]\d*)\.0$", r"\1")
        spellings = ids if whole.equals(ids) else pc.if_else(pc.is_in(whole, ids), whole, ids)
        spellings = pc.if_else(pc.is_in(pc.ascii_lower(ids), pa.array(missing)), "", spellings)
        if not spellings.equals(ids):
            self.rows[name] = respelt(self.rows[name], pd.Series(pd.arrays.ArrowStringArray(spellings)))

    def _ids(self, name: str, *, needed: bool) -> pd.Categorical:
        """Ids stay as typed, so refuse those that an export has damaged."""
        table = self.table
        if needed:
            self._drop(self.rows[name] == "", f"no {name}")
        ids = firsts(self.rows[name], self.kept)
        if (broken := ids.str.contains("[\t\r\n]")).any():
            line = broken.idxmax()
            raise table.refuse(line, f"the {name} {ids[line][:80]!r} holds a tab or a line break. Take it out.")
        if (listed := ids.str.fullmatch(r"""\[.*,.*\]|\['.*' '.*'\]""")).any():
            raise table.refuse(listed.idxmax(), f"{name!r} {A_LIST}")
        for line, found in ids[ids.str.fullmatch(r"\d([.,]\d+)?[eE]\+\d+")].head(1).items():
            cure = "Different ids then look alike. Export the column as text, from its source."
            raise table.refuse(line, f"the {name} {found!r} has been rounded as a number. {cure}")
        for line in ids.index[ids == "NA"]:
            cure = "It is kept as an id of its own; correct the file if that is wrong."
            logger.warning(table.refuse(line, f"the {name} 'NA' may stand for a missing value. {cure}"))
        return self.rows[name].array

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


def _has_value(cells: pd.Series) -> np.ndarray:
    return (cells != "").to_numpy() if cells.dtype == "category" else is_filled(cells)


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
