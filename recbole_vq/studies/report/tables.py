"""A comparison's tables: their cells and notes, which every format shares."""

import math
import re
import statistics
from collections.abc import Callable, Sequence
from typing import NamedTuple

import pandas as pd
from recbole.evaluator import metrics_dict

from recbole_vq.studies.report.significance import SIGNIFICANCE
from recbole_vq.studies.report.summary import Group, Row

DASH = "–"
# A smaller group's mean is noise that would draw the eye.
_FEWEST = 30
_NAMES = {name: kind.__name__ for name, kind in metrics_dict.items()}
_COSTS = {
    "epochs": "Epochs",
    "train_seconds": "Training s",
    "pretraining_seconds": "Pre-training s",
    "cpu_seconds": "CPU s",
    "peak_memory_mb": "Memory MB",
    "model_mb": "Model MB",
    "bytes_per_item": "Bytes/item",
    "query_ms": "Query ms",
}


class Cell(NamedTuple):
    """`kind` tells the page how to set the text, and `bar` is the length of a bar beside it, from 0 to 1."""

    text: str
    best: bool = False
    kind: str = ""
    bar: float | None = None


class ReportTable(NamedTuple):
    caption: str
    header: list[str]
    rows: list[list[Cell]]
    note: str

    def in_parts(self, most: int) -> list["ReportTable"]:
        """Tables of up to `most` columns beside the labels. The first has the caption, and the last the note."""
        columns = len(self.header) - 1
        width = math.ceil(columns / math.ceil(columns / most))
        parts: list[ReportTable] = []
        for start in range(1, columns + 1, width):
            own = slice(start, start + width)
            header, rows = [self.header[0], *self.header[own]], [[row[0], *row[own]] for row in self.rows]
            parts.append(
                ReportTable("" if parts else self.caption, header, rows, self.note if own.stop > columns else "")
            )
        return parts


def one_line(text: str) -> str:
    """Without control characters, which a terminal would obey and a table's row could not hold."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)


def metric_name(key: str) -> str:
    name, at, k = key.removeprefix("valid_").partition("@")
    return f"{'Valid ' if key.startswith('valid_') else ''}{_NAMES.get(name, name)}{at}{k}"


def p_text(p: float) -> str:
    """Never rounded across the level of significance."""
    if p < 0.001:
        return "<0.001"
    return f"{min(p, SIGNIFICANCE - 0.001) if p < SIGNIFICANCE else p:.3f}"


def facts(group: Group) -> list[tuple[str, str]]:
    """The data and the protocol, as the runs recorded them."""
    if not group.results:
        return []
    data, protocol = group.results[0]["dataset"], group.results[0]["protocol"]
    fingerprints = {result["protocol"]["fingerprint"] for result in group.results}
    share = group.protocol.train_share
    return [
        ("Data", "{name}: {users:,} users, {items:,} items, {interactions:,} interactions".format(**data)),
        ("Split", protocol["split"] + (f", training on {share * 100:g}% of users" if share < 1 else "")),
        ("Test users", f"{protocol['test_users']:,}"),
        ("Candidates", "the whole catalogue" if protocol["candidates"] == "full" else protocol["candidates"]),
        ("Earlier items", "hidden" if protocol["exclude_seen"] else "ranked like any other"),
        ("Ties", protocol["ties"]),
        ("Fingerprint", f"{protocol['fingerprint']}, for every run" if len(fingerprints) == 1 else "one per seed"),
    ]


def shown_metrics(group: Group, show_valid: bool) -> list[str]:
    return [*([f"valid_{group.metric}"] if show_valid else []), *group.metrics]


def accuracy(group: Group, metrics: Sequence[str]) -> ReportTable:
    plain, tested = scores(group, metrics), metric_name(group.metric)
    header = ["Model", "Seeds", *plain.header[1:], f"95% CI of {tested}", f"Gain in {tested}", "p"]
    rows = []
    for row, (label, *cells) in zip(group.ranked, plain.rows, strict=True):
        interval = f"{row.interval.low:.4f} to {row.interval.high:.4f}" if row.interval else DASH
        gain, p = "baseline" if row is group.baseline else DASH, DASH
        if row.gain:
            gain, p = f"{row.gain.mean:+.4f}{_star(row)}", p_text(row.gain.p)
        seeds = Cell(str(len(row.finished))) if row.status == "done" else _status(row)
        rows.append([label, seeds, *cells, Cell(interval), Cell(gain), Cell(p)])
    note = (
        f"The confidence interval is over test users. Gain is the difference from {group.baseline.label}, and p comes "
        f"from a paired t-test over users with Holm's correction; * marks p < {SIGNIFICANCE}."
    )
    if any(row.is_added_baseline for row in group.rows):
        note += " Added baselines are counting rules at their defaults, and their p is corrected among themselves."
    if any(len(row.finished) > 1 for row in group.rows):
        note = f"Mean ± standard deviation over seeds; each user's value is a mean over seeds. {note}"
    return ReportTable("Accuracy", header, rows, note)


def scores(group: Group, metrics: Sequence[str]) -> ReportTable:
    rows = group.ranked
    columns = zip(map(_label, rows), *(_metric_column(rows, name) for name in metrics), strict=True)
    return ReportTable("Other metrics", ["Model", *map(metric_name, metrics)], [[*cells] for cells in columns], "")


def overview(groups: Sequence[Group]) -> list[ReportTable]:
    """Of several groups, one table with a column for each: its tested metric. Rows go by their mean place."""
    if len(groups) < 2:
        return []
    columns: list[dict[str, Cell]] = []
    labels: dict[str, Cell] = {}
    places: dict[str, list[float]] = {}
    for group in groups:
        rows = group.ranked
        columns.append({})
        for place, (row, cell) in enumerate(zip(rows, _metric_column(rows, group.metric), strict=True)):
            columns[-1][row.label] = cell._replace(text=cell.text + _star(row)) if row.results else _status(row)
            labels.setdefault(row.label, _label(row))
            places.setdefault(row.label, []).append(place / len(rows))
    order = sorted(labels, key=lambda label: statistics.mean(places[label]))
    absent = Cell("not run", kind="faint")
    cells = [[labels[label], *(column.get(label, absent) for column in columns)] for label in order]
    metrics = " or ".join(dict.fromkeys(metric_name(group.metric) for group in groups))
    baselines = " or ".join(dict.fromkeys(group.baseline.label for group in groups))
    note = (
        f"Test {metrics}, as in each column's own table; * marks a difference from {baselines} at p < {SIGNIFICANCE}."
    )
    return [ReportTable("Overview", ["Model", *(group.title for group in groups)], cells, note)]


def costs(group: Group) -> ReportTable:
    columns = dict(_COSTS)
    if not any("pretraining_seconds" in result for result in group.results):
        del columns["pretraining_seconds"]
    rows = [
        [_label(row), _cell(row.mean("coverage"), "{:.1%}".format)]
        + [_cell(row.mean(name), _amount) for name in columns]
        for row in group.ranked
        if row.results
    ]
    topk = group.baseline.entries[0].config["topk"]
    threads, devices = ({str(result[key]) for result in group.results} for key in ("threads", "device"))
    note = (
        "Coverage is the share of items in any test user's list. Training is wall time with validation, of every "
        "stage and the ranker. CPU time and peak memory are the whole run's; only the first run to need them pays for "
        "text vectors and a quantiser. A model's size is all that it scores with, the log too if it counts in that. "
        "Bytes per item are the part that each further item adds. A query is the wall time of the batched test pass, "
        "per user."
    )
    if "pretraining_seconds" in columns:
        note += " Pre-training is the training of the run that a model starts from, and is in no other column."
    if group.results and all("compiling" in result for result in group.results):
        note += " No time includes compiling kernels."
    if group.results:
        note += f" Threads per run: {', '.join(sorted(threads))}. Device: {', '.join(sorted(devices))}."
    if (jobs := max((result["jobs"] for result in group.results), default=1)) > 1:
        note += f" Up to {jobs} runs were made at once."
    if group.was_crowded:
        note += " The cores were shared with other work, so wall times are too long: compare CPU times."
    return ReportTable("Cost", ["Model", f"Coverage@{10 if 10 in topk else topk[0]}", *columns.values()], rows, note)


def breakdowns(group: Group) -> list[ReportTable]:
    if not group.results:
        return []
    by_item = "the test item's number of training interactions, with the number of test cases"
    by_user = "the user's number of earlier interactions, with the number of users"
    return [
        _breakdown(group, "by_popularity", "item popularity", by_item),
        _breakdown(group, "by_history_length", "history length", by_user),
    ]


def failures(group: Group) -> list[str]:
    return [f"{entry} failed: {message}" for row in group.rows for entry, message in row.failures]


def _breakdown(group: Group, key: str, by: str, meaning: str) -> ReportTable:
    """Sizes and values are means over seeds."""
    metric = next(name for name in group.results[0][key][0] if "@" in name)
    buckets = pd.DataFrame(
        bucket | {"label": row.label} for row in group.rows for result in row.results for bucket in result[key]
    ).dropna(subset=metric)
    order = sorted({*buckets["group"]}, key=lambda name: int(name.rstrip("+").split("-")[0]))
    counts = buckets.groupby("group")["count"].mean().round().astype(int)[order]
    means = buckets.groupby(["label", "group"])[metric].mean()
    best = means.groupby("group").max()
    few = [name for name in order if counts[name] < _FEWEST]

    def cell(label: str, name: str) -> Cell:
        if (value := means.get((label, name))) is None:
            return Cell(DASH)
        if name in few:
            return Cell(f"{value:.4f}", kind="faint")
        return _cell(value, "{:.4f}".format, best[name])._replace(bar=value / (best[name] or 1))

    rows = [[_label(row), *(cell(row.label, name) for name in order)] for row in group.ranked if row.results]
    note = f"Columns are {meaning} in brackets."
    if few:
        note += f" Under {_FEWEST} are too few to rank the models by: {', '.join(few)}."
    header = ["Model", *(f"{name} ({count:,})" for name, count in counts.items())]
    return ReportTable(f"{metric_name(metric)} by {by}", header, rows, note)


def _label(row: Row) -> Cell:
    return Cell(row.label, kind="added" if row.is_added_baseline else "")


def _status(row: Row) -> Cell:
    return Cell(row.status.removesuffix(" seeds"), kind="failed" if row.failures else "faint")


def _star(row: Row) -> str:
    return "*" if row.gain and row.gain.p < SIGNIFICANCE else ""


def _metric_column(rows: list[Row], name: str) -> list[Cell]:
    means = [mean for row in rows if (mean := row.mean(name)) is not None]
    # RecBole's metrics of popularity and concentration have no best end.
    ranked = not any(word in name for word in ("popularity", "gini", "tail", "entropy"))
    cells = [_cell(row.mean(name), "{:.4f}".format, max(means, default=0) if ranked else 0) for row in rows]
    spreads = [row.spread(name) for row in rows]
    return [
        cell if spread is None else Cell(f"{cell.text} ± {spread:.4f}", cell.best)
        for cell, spread in zip(cells, spreads, strict=True)
    ]


def _cell(value: float | None, show: Callable[[float], str], best: float = 0) -> Cell:
    return Cell(DASH) if value is None else Cell(show(value), value == best != 0)


def _amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
