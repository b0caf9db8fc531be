"""A comparison's tables: their cells and notes, which every format shares."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from recbole.evaluator import metrics_dict

from recbole_vq.comparison.summary import Group, Row

DASH = "–"
SIGNIFICANCE = 0.05
_NAMES = {name: kind.__name__ for name, kind in metrics_dict.items()}
_COSTS = {
    "epochs": "Epochs",
    "train_seconds": "Training s",
    "cpu_seconds": "CPU s",
    "peak_memory_mb": "Memory MB",
    "bytes_per_item": "Bytes/item",
    "query_ms": "Query ms",
}


class Cell(NamedTuple):
    text: str
    best: bool = False


class Table(NamedTuple):
    caption: str
    header: list[str]
    rows: list[list[Cell]]
    note: str


def one_line(text: str) -> str:
    """Without control characters, which a terminal would obey and a table's row could not hold."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)


def metric_name(key: str) -> str:
    name, at, k = key.removeprefix("valid_").partition("@")
    return f"{'Valid ' if key.startswith('valid_') else ''}{_NAMES[name]}{at}{k}"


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


def accuracy(group: Group, show_valid: bool) -> Table:
    metrics = [*([f"valid_{group.metric}"] if show_valid else []), *group.metrics]
    columns = [_metric_column(group.rows, name) for name in metrics]
    tested = metric_name(group.metric)
    header = ["Model", "Seeds", *map(metric_name, metrics), f"95% CI of {tested}", f"Gain in {tested}", "p"]
    rows = []
    for row, *cells in zip(group.rows, *columns, strict=True):
        interval = f"{row.interval.low:.4f} to {row.interval.high:.4f}" if row.interval else DASH
        gain, p = "baseline" if row is group.baseline else DASH, DASH
        if row.gain:
            gain = f"{row.gain.mean:+.4f}{_star(row)}"
            p = "<0.001" if row.gain.p < 0.001 else f"{row.gain.p:.3f}"
        seeds = str(len(row.finished)) if row.status == "done" else row.status.removesuffix(" seeds")
        rows.append([Cell(row.label), Cell(seeds), *cells, Cell(interval), Cell(gain), Cell(p)])
    note = (
        f"The confidence interval is over test users. Gain is the difference from {group.baseline.label}, and p comes "
        f"from a paired t-test over users with Holm's correction; * marks p < {SIGNIFICANCE}."
    )
    if any(len(row.finished) > 1 for row in group.rows):
        note = f"Mean ± standard deviation over seeds; each user's value is a mean over seeds. {note}"
    return Table("Accuracy", header, rows, note)


def overview(groups: Sequence[Group]) -> list[Table]:
    """Of several groups, one table with a column for each: its tested metric."""
    if len(groups) < 2:
        return []
    columns = []
    for group in groups:
        cells = zip(group.rows, _metric_column(group.rows, group.metric), strict=True)
        columns.append({row.label: cell._replace(text=cell.text + _star(row)) for row, cell in cells})
    labels = dict.fromkeys(label for column in columns for label in column)
    rows = [[Cell(label), *(column.get(label, Cell(DASH)) for column in columns)] for label in labels]
    metrics, baselines = (
        " or ".join(dict.fromkeys(names))
        for names in zip(*((metric_name(group.metric), group.baseline.label) for group in groups), strict=True)
    )
    note = (
        f"Test {metrics}, as in each column's own table; * marks a difference from {baselines} at p < {SIGNIFICANCE}."
    )
    return [Table("Overview", ["Model", *(group.title for group in groups)], rows, note)]


def costs(group: Group) -> Table:
    rows = [
        [Cell(row.label), _cell(row.mean("coverage"), "{:.1%}".format)]
        + [_cell(row.mean(name), _amount) for name in _COSTS]
        for row in group.rows
    ]
    topk = group.baseline.entries[0].config["topk"]
    threads, devices = ({str(result[key]) for result in group.results} for key in ("threads", "device"))
    note = (
        "Coverage is the share of items in any test user's list. Training is wall time with validation; CPU time and "
        "peak memory are the whole run's. Bytes count an item's code, or else the weights indexed by item. A query is "
        "the wall time of the batched test pass, per user."
    )
    if group.results:
        note += f" Threads per run: {', '.join(sorted(threads))}. Device: {', '.join(sorted(devices))}."
    if (jobs := max((result["jobs"] for result in group.results), default=1)) > 1:
        note += f" Up to {jobs} runs were made at once."
    if group.was_crowded:
        note += " The cores were shared with other work, so wall times are too long: compare CPU times."
    return Table("Cost", ["Model", f"Coverage@{10 if 10 in topk else topk[0]}", *_COSTS.values()], rows, note)


def breakdown(group: Group, key: str) -> tuple[str, dict[str, int], dict[str, dict[str, float]]]:
    """The metric, each bucket's size, and each label's value by bucket. Sizes and values are means over seeds."""
    metric = next((name for result in group.results for name in result[key][0] if "@" in name), "recall")
    counts: dict[str, list[int]] = {}
    values: dict[str, dict[str, list[float]]] = {}
    for row in group.rows:
        for bucket in (bucket for result in row.results for bucket in result[key] if metric in bucket):
            counts.setdefault(bucket["group"], []).append(bucket["count"])
            values.setdefault(row.label, {}).setdefault(bucket["group"], []).append(bucket[metric])
    order = sorted(counts, key=lambda name: int(name.rstrip("+").split("-")[0]))
    means = {label: {name: sum(some) / len(some) for name, some in own.items()} for label, own in values.items()}
    return metric, {name: round(sum(counts[name]) / len(counts[name])) for name in order}, means


def breakdowns(group: Group) -> list[Table]:
    tables = []
    for key, by, columns in (
        ("by_popularity", "item popularity", "the test item's training interactions, with the number of test items"),
        ("by_history_length", "history length", "the user's earlier interactions, with the number of users"),
    ):
        metric, counts, means = breakdown(group, key)
        best = {name: max(own.get(name, 0) for own in means.values()) for name in counts}
        rows = [
            [Cell(label), *(_cell(own.get(name), "{:.4f}".format, best[name]) for name in counts)]
            for label, own in means.items()
        ]
        header = ["Model", *(f"{name} ({count:,})" for name, count in counts.items())]
        tables.append(Table(f"{metric_name(metric)} by {by}", header, rows, f"Columns are {columns} in brackets."))
    return tables if group.results else []


def failures(group: Group) -> list[str]:
    return [f"{entry} failed: {message}" for row in group.rows for entry, message in row.failures]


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
