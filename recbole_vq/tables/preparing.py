"""From a user's log of events to a data set, with an account of every row."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_vq.errors import DataError, SettingsError
from recbole_vq.tables.datasets import INTER_TYPES, dataset_files, in_core, write_dataset
from recbole_vq.tables.formats import open_table
from recbole_vq.tables.items import ID_COLUMNS, TEXT_COLUMNS, id_column, read_item_fields, usual_texts
from recbole_vq.tables.numbers import MISSING, parse_numbers
from recbole_vq.tables.table import Table
from recbole_vq.tables.times import parse_times

logger = logging.getLogger(__name__)

PAIR = ["user_id", "item_id"]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The options of `recbole-vq prepare`, whose --help describes them."""

    events: Path
    output: Path
    user: str
    item: str
    time: str | None = None
    text: Sequence[str] = ()
    items: Path | None = None
    items_id: str | None = None
    at_least: Sequence[tuple[str, float]] = ()
    at_most: Sequence[tuple[str, float]] = ()
    duplicates: str = "keep"
    k_core: int = 1
    encoding: str = "utf-8-sig"
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    time_format: str | None = None


@dataclass
class Report:
    """What became of the rows. A dropped row counts under the first reason that applies to it."""

    read: int
    dropped: dict[str, int] = field(default_factory=dict)
    kept: int = 0
    users: int = 0
    items: int = 0
    items_without_text: int | None = None
    repeat_share: float = 0.0
    tied_share: float | None = None

    def drop(self, rows: pd.DataFrame, unwanted: pd.Series | np.ndarray, reason: str) -> pd.DataFrame:
        if not (count := int(unwanted.sum())):
            return rows
        self.dropped[reason] = self.dropped.get(reason, 0) + count
        return rows[~unwanted]


def prepare(recipe: Recipe) -> Report:
    """Write the data set that `recipe` describes. On an error, the output folder is as it was."""
    _check(recipe)
    expected = [recipe.user, recipe.item, *filter(None, [recipe.time])]
    table = open_table(recipe.events, expected=expected, encoding=recipe.encoding, separator=recipe.separator)
    roles = {"user_id": table.find(recipe.user, "--user"), "item_id": table.find(recipe.item, "--item")}
    if recipe.time:
        roles["timestamp"] = table.find(recipe.time, "--time")
    if len(set(roles.values())) < len(roles):
        raise SettingsError("--user, --item and --time must name different columns.")
    bounds = [(table.find(name, "--at_least"), "below", limit) for name, limit in recipe.at_least]
    bounds += [(table.find(name, "--at_most"), "above", limit) for name, limit in recipe.at_most]
    inline = [] if recipe.items else list(dict.fromkeys(table.find(name, "--text") for name in recipe.text))
    texts = _read_items(recipe.items, recipe) if recipe.items else None

    rows = table.read([*roles.values(), *(name for name, _, _ in bounds), *inline])
    report = Report(read=len(rows))
    events = _usable_events(rows, table, roles, bounds, recipe, report)
    events = report.drop(events, _duplicated(events, recipe.duplicates), "duplicates")
    core = in_core(events, per_user=recipe.k_core, per_item=recipe.k_core)
    events = report.drop(events, ~core, f"outside the {recipe.k_core}-core")
    if events.empty:
        reasons = "".join(f", {count:,} dropped as {reason!r}" for reason, count in report.dropped.items())
        raise DataError(
            f"{table.path}: no rows are left ({report.read:,} read{reasons}). Check the columns and loosen the filters."
        )

    items = events["item_id"].unique()
    if inline:
        texts = _inline_texts(rows[roles["item_id"]], rows[inline], events)
    elif texts is not None and not texts.index.isin(list(items)).any():
        raise DataError(
            f"{recipe.items} has none of the items in {table.path}: its ids look like {texts.index[0]!r}, "
            f"not {items[0]!r}. Name its id column with --items_id, and spell ids alike in both files."
        )
    del rows
    if texts is not None:
        texts = texts.reindex(items, fill_value="").set_axis(_field_names(texts.columns), axis="columns")
        report.items_without_text = int((texts == "").all(axis="columns").sum())
    report.kept, report.users, report.items = len(events), events["user_id"].nunique(), len(items)
    report.repeat_share = float(events.duplicated(PAIR).mean())
    if recipe.time:
        report.tied_share = float(events.duplicated(["user_id", "timestamp"], keep=False).mean())
    write_dataset(recipe.output, events, texts)
    return report


def _check(recipe: Recipe) -> None:
    outputs = {path.resolve() for path in dataset_files(recipe.output)}
    for path in filter(None, [recipe.events, recipe.items]):
        if path.resolve() in outputs:
            raise SettingsError(f"--output={recipe.output} would overwrite {path}. Choose another folder.")
    if recipe.output.is_file():
        raise SettingsError(f"--output={recipe.output} is a file. Name a folder, such as dataset/shop.")
    if recipe.items_id and not recipe.items:
        raise SettingsError("--items_id names a column of the --items file. Pass that file too.")
    if (recipe.date_order or recipe.time_format) and not recipe.time:
        raise SettingsError("--date_order and --time_format describe the --time column. Name that column too.")


def _read_items(path: Path, recipe: Recipe) -> pd.DataFrame:
    expected = [recipe.items_id or recipe.item, *ID_COLUMNS, *(recipe.text or TEXT_COLUMNS)]
    table = open_table(path, expected=expected, encoding=recipe.encoding, separator=recipe.separator)
    if recipe.items_id:
        return read_item_fields(table, table.find(recipe.items_id, "--items_id"), recipe.text)
    return read_item_fields(table, id_column(table, "--items_id", [recipe.item]), recipe.text)


def _usable_events(
    rows: pd.DataFrame,
    table: Table,
    roles: dict[str, str],
    bounds: list[tuple[str, str, float]],
    recipe: Recipe,
    report: Report,
) -> pd.DataFrame:
    """The rows with a user, an item and a time that are within the bounds, as user_id, item_id and timestamp."""
    events = pd.DataFrame({role: rows[roles[role]] for role in PAIR})
    for role in PAIR:
        events = report.drop(events, events[role] == "", f"no {roles[role]}")
        _check_ids(events[role].drop_duplicates(), roles[role], table)
    if "timestamp" in roles:
        cells = rows[roles["timestamp"]].loc[events.index]
        times = parse_times(cells, table, date_order=recipe.date_order, time_format=recipe.time_format)
        events = report.drop(events.assign(timestamp=times), times.isna(), f"no {cells.name}")
    for name, side, limit in bounds:
        values = parse_numbers(rows[name].loc[events.index], table, decimal=recipe.decimal)
        events = report.drop(events, values.isna(), f"no {name}")
        outside = values.dropna() < limit if side == "below" else values.dropna() > limit
        events = report.drop(events, outside, f"{name} {side} {limit:g}")
    return events


def _check_ids(ids: pd.Series, name: str, table: Table) -> None:
    """Ids stay as typed, so point out those that look damaged by an export."""
    if (broken := ids.str.contains("[\t\r\n]")).any():
        line = broken.idxmax()
        raise table.refuse(line, f"the {name} {ids[line][:80]!r} holds a tab or a line break. Take it out.")
    floats = ids[ids.str.endswith(".0")]
    suspects = {
        "may stand for a missing value": ids[ids.str.lower().isin(MISSING)],
        "may have been rounded by a spreadsheet": ids[ids.str.fullmatch(r"\d([.,]\d+)?[eE]\+\d+")],
        "also occurs without its .0": floats[_among(floats.str.removesuffix(".0"), ids)],
    }
    for doubt, found in suspects.items():
        if len(found):
            logger.warning(
                f"{table.path}, {table.unit} {found.index[0]}: the {name} {found.iloc[0]!r} {doubt}. "
                "It is kept as an id of its own; correct the file if that is wrong."
            )


def _duplicated(events: pd.DataFrame, rule: str) -> np.ndarray:
    if rule == "keep":
        return np.zeros(len(events), dtype=bool)
    if rule == "same_time":
        return events.duplicated().to_numpy()
    in_time = events.sort_values("timestamp", kind="stable") if "timestamp" in events else events
    return in_time.duplicated(PAIR, keep=rule).sort_index().to_numpy()


def _inline_texts(ids: pd.Series, fields: pd.DataFrame, events: pd.DataFrame) -> pd.DataFrame:
    """Take text from the rows that are kept, since returns and corrections often hold notes such as "damaged"."""
    kept = ids.index.isin(events.index)
    described = kept & np.any([(fields[name] != "").to_numpy(dtype=bool) for name in fields], axis=0)
    useful = kept | (_among(ids, events["item_id"]) & ~_among(ids, ids[described]))
    return usual_texts(ids[useful], fields[useful])


def _among(ids: pd.Series, others: pd.Series) -> np.ndarray:
    # Series.isin would make a Python object of each of `others`.
    return np.asarray(pc.is_in(pa.array(ids), value_set=pc.unique(pa.array(others))))


def _field_names(columns: Sequence[str]) -> list[str]:
    """Column names that an atomic header can hold, distinct from each other and from the interactions' fields."""
    names = list(INTER_TYPES)
    for column in columns:
        name = re.sub(r"\W+", "_", column.lower()).strip("_") or "text"
        while name in names:
            name += "_text"
        names.append(name)
    return names[len(INTER_TYPES) :]
