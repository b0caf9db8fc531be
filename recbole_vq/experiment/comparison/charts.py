"""A group's charts, as SVG to place inside a page. They hold no labels of models: the page's legend does."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from recbole_vq.experiment.comparison.summary import Group, Row
from recbole_vq.experiment.comparison.tables import breakdown, metric_name

# Okabe and Ito's colours, which colour-blind readers can tell apart. Eight by five styles repeat after forty models.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222", "#8c8c8c")
_MARKERS = {"o": "●", "s": "■", "^": "▲", "D": "◆", "v": "▼"}
_STYLE: Any = {
    "svg.fonttype": "none", "svg.hashsalt": "report", "font.size": 10, "axes.spines.top": False,
    "axes.spines.right": False, "axes.edgecolor": "#9aa3ad", "axes.grid": True, "axes.axisbelow": True,
    "grid.color": "#e8ebee", "xtick.color": "#4a545e", "ytick.color": "#4a545e", "axes.labelcolor": "#4a545e",
}  # fmt: skip


class Style(NamedTuple):
    colour: str
    marker: str
    glyph: str


class Chart(NamedTuple):
    title: str
    svg: str


def styles(groups: list[Group]) -> dict[str, Style]:
    """A label looks the same in every chart of the page."""
    labels = dict.fromkeys(row.label for group in groups for row in group.rows)
    markers = [*_MARKERS.items()]
    return {
        label: Style(_COLOURS[number % len(_COLOURS)], *markers[number % len(markers)])
        for number, label in enumerate(labels)
    }


def charts(group: Group, looks: dict[str, Style]) -> list[Chart]:
    rows = [(row, looks[row.label]) for row in group.rows if row.mean(group.metric) is not None]
    drawn: list[Chart] = []
    if not rows:
        return drawn
    name = metric_name(group.metric)
    for key, title, label in (
        ("train_seconds", "Accuracy against training time", "Training seconds"),
        ("bytes_per_item", "Accuracy against size", "Bytes per item"),
    ):
        if placed := [(row, style) for row, style in rows if row.mean(key)]:
            with _chart(drawn, title, label, f"Test {name}, with 95% interval") as axes:
                _against(axes, placed, key, group.metric)
    with _chart(drawn, "Learning curves, a line per seed", "Epoch", f"Validation {name}") as axes:
        _curves(axes, rows)
    for key, title, label in (
        ("by_popularity", "Accuracy by item popularity", "Training interactions of the test item"),
        ("by_history_length", "Accuracy by history length", "Earlier interactions of the user"),
    ):
        metric, counts, means = breakdown(group, key)
        with _chart(drawn, title, label, f"Test {metric_name(metric)}") as axes:
            for row, style in rows:
                values = [means.get(row.label, {}).get(bucket, float("nan")) for bucket in counts]
                axes.plot(values, color=style.colour, marker=style.marker, clip_on=False)
            axes.set_xticks(range(len(counts)), [f"{bucket}\nn={count:,}" for bucket, count in counts.items()])
    return drawn


def _against(axes: Any, rows: list[tuple[Row, Style]], key: str, metric: str) -> None:
    for row, style in rows:
        if row.interval:
            axes.vlines(row.mean(key), row.interval.low, row.interval.high, color=style.colour, alpha=0.45)
        axes.plot(row.mean(key), row.mean(metric), color=style.colour, marker=style.marker, markersize=8)
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    axes.set_xlim(low / 1.5, high * 1.5)
    axes.xaxis.set_major_locator(LogLocator(subs=(1,) if high > 300 * low else (1, 2, 5)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())


def _curves(axes: Any, rows: list[tuple[Row, Style]]) -> None:
    for row, style in rows:
        for result in row.results:
            points = {entry["epoch"]: entry["valid"] for entry in result["history"] if entry["valid"] is not None}
            if len(points) == 1:
                # A model fitted in one step is a level for the others to reach.
                axes.axhline(*points.values(), color=style.colour, linestyle=":", linewidth=1.2)
            best = [number for number, epoch in enumerate(points) if epoch == result["best_epoch"]]
            axes.plot(
                [*points], [*points.values()], color=style.colour, marker=style.marker, markevery=best, alpha=0.85
            )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


@contextmanager
def _chart(drawn: list[Chart], title: str, across: str, up: str) -> Iterator[Any]:
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(4.8, 3.5), layout="constrained")
        axes = figure.add_subplot(xlabel=across, ylabel=up)
        yield axes
        axes.set_ylim(0, max(1.05 * axes.dataLim.y1, axes.get_ylim()[1]))
        svg = io.StringIO()
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    drawn.append(Chart(title, svg.getvalue()[svg.getvalue().index("<svg") :]))
