"""A group's charts, as SVG to place inside a page."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from recbole_vq.comparison.significance import Estimate
from recbole_vq.comparison.summary import Group, Row
from recbole_vq.comparison.tables import breakdown, metric_name, one_line
from recbole_vq.experiment.identity import data_keys

# Okabe and Ito's colours, which colour-blind readers can tell apart. Eight by five styles repeat after forty models.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222", "#8c8c8c")
_MARKERS = {"o": "●", "s": "■", "^": "▲", "D": "◆", "v": "▼"}
_STYLE: Any = {
    "svg.fonttype": "none", "svg.hashsalt": "report", "font.size": 10, "axes.spines.top": False,
    "axes.spines.right": False, "axes.edgecolor": "#9aa3ad", "axes.grid": True, "axes.axisbelow": True,
    "grid.color": "#e8ebee", "xtick.color": "#4a545e", "ytick.color": "#4a545e", "axes.labelcolor": "#4a545e",
    "text.parse_math": False, "text.usetex": False, "text.color": "#1b232b",
}  # fmt: skip
# A smaller bucket's mean is noise that would draw the eye. The tables still have it.
_FEWEST = 30
_SIDES = (
    ((8, 0), "left", "center"), ((-8, 0), "right", "center"), ((0, 8), "center", "bottom"), ((0, -8), "center", "top"),
    ((6, 6), "left", "bottom"), ((6, -6), "left", "top"), ((-6, 6), "right", "bottom"), ((-6, -6), "right", "top"),
)  # fmt: skip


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
    time = ("cpu_seconds", "CPU seconds of the run") if group.was_crowded else ("train_seconds", "Training seconds")
    for title, (key, label) in (("training time", time), ("size", ("bytes_per_item", "Bytes per item"))):
        if placed := [(row, style) for row, style in rows if row.mean(key)]:
            with _chart(drawn, f"Accuracy against {title}", label, f"Test {name}, with 95% CI") as axes:
                _against(axes, placed, key, group.metric)
    if gains := [(row.label, row.gain, style) for row, style in rows if row.gain]:
        with _chart(drawn, f"Gain over {group.baseline.label}", f"Test {name}, with 95% CI", "") as axes:
            _gains(axes, gains)
    with _chart(drawn, "Learning curves", "Epoch (a mark at the best; dotted if only one)", f"Valid {name}") as axes:
        _curves(axes, rows)
    for key, title, label in (
        ("by_popularity", "Accuracy by item popularity", "Test item's training interactions (items)"),
        ("by_history_length", "Accuracy by history length", "User's earlier interactions (users)"),
    ):
        metric, counts, means = breakdown(group, key)
        counts = {bucket: count for bucket, count in counts.items() if count >= _FEWEST} or counts
        with _chart(drawn, title, label, f"Test {metric_name(metric)}") as axes:
            for row, style in rows:
                values = [means.get(row.label, {}).get(bucket, float("nan")) for bucket in counts]
                axes.plot(values, color=style.colour, marker=style.marker, clip_on=False)
            axes.set_xticks(range(len(counts)), [f"{bucket}\n({count:,})" for bucket, count in counts.items()])
            axes.tick_params("x", labelsize=9)
            _from_zero(axes)
    return drawn


def share_curves(groups: list[Group], looks: dict[str, Style]) -> list[Chart]:
    """Accuracy against `train_share`, wherever groups differ in that alone."""
    families: dict[tuple[str, ...], list[Group]] = {}
    for group in sorted(groups, key=lambda group: group.protocol.train_share):
        config = group.baseline.entries[0].config
        others = (str(config[key]) for key in data_keys() if key not in ("train_share", "seed", "MODEL_TYPE"))
        families.setdefault((config["dataset"], group.metric, *others), []).append(group)
    drawn: list[Chart] = []
    for (dataset, metric, *_), family in families.items():
        lines: dict[str, dict[float, float]] = {}
        for group in family:
            for row in group.rows:
                if (mean := row.mean(metric)) is not None:
                    lines.setdefault(row.label, {})[100 * group.protocol.train_share] = mean
        if any(len(points) > 1 for points in lines.values()):
            title = f"{dataset} by training share{'' if family[0].protocol.exclude_seen else ', earlier items ranked'}"
            with _chart(drawn, title, "Users trained on, %", f"Test {metric_name(metric)}") as axes:
                for label, points in lines.items():
                    axes.plot([*points], [*points.values()], color=looks[label].colour, marker=looks[label].marker)
                _from_zero(axes)
    return drawn


def _against(axes: Any, rows: list[tuple[Row, Style]], key: str, metric: str) -> None:
    marks = []
    for row, style in rows:
        if row.interval:
            axes.vlines(row.mean(key), row.interval.low, row.interval.high, color=style.colour, alpha=0.45)
        marks += axes.plot(row.mean(key), row.mean(metric), color=style.colour, marker=style.marker, markersize=8)
    _logarithmic(axes, 2)
    _from_zero(axes)
    _name(axes, marks, [row.label for row, _ in rows])


def _name(axes: Any, marks: list[Any], labels: list[str]) -> None:
    """Write each label by its mark, on the first side that is free. Where none is, the legend has to do."""
    axes.figure.draw_without_rendering()
    taken = [mark.get_window_extent() for mark in marks]
    for mark, label in zip(marks, labels, strict=True):
        for offset, across, up in _SIDES:
            point = mark.get_xydata()[0]
            text = axes.annotate(_short(label), point, offset, textcoords="offset points", ha=across, va=up)
            text.set_in_layout(False)
            box = text.get_window_extent()
            if axes.bbox.count_contains(box.corners()) == 4 and not box.count_overlaps(taken):
                taken.append(box)
                break
            text.remove()


def _gains(axes: Any, gains: list[tuple[str, Estimate, Style]]) -> None:
    axes.axvline(0, color="#4a545e", linewidth=1)
    for place, (_, gain, style) in enumerate(gains):
        axes.hlines(place, gain.low, gain.high, color=style.colour, linewidth=2)
        axes.plot(gain.mean, place, color=style.colour, marker=style.marker)
    axes.set_yticks(range(len(gains)), [_short(label) for label, *_ in gains])
    axes.set_ylim(len(gains) - 0.5, -0.5)
    axes.xaxis.set_major_locator(MaxNLocator(5))


def _curves(axes: Any, rows: list[tuple[Row, Style]]) -> None:
    for row, style in rows:
        for result in row.results:
            points = {entry["epoch"]: entry["valid"] for entry in result["history"] if entry["valid"] is not None}
            if len(points) == 1:
                # A model fitted in one step is a level for the others to reach.
                axes.axhline(*points.values(), color=style.colour, linestyle=":", linewidth=1.2)
            best = [number for number, epoch in enumerate(points) if epoch == result["best_epoch"]]
            axes.plot([*points], [*points.values()], color=style.colour, marker=style.marker, markevery=best)
    if axes.dataLim.x1 > 30:
        _logarithmic(axes, 1)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    _from_zero(axes)


def _logarithmic(axes: Any, margin: float) -> None:
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    axes.set_xlim(low / margin, high * margin)
    axes.xaxis.set_major_locator(LogLocator(subs=(1,) if high > 300 * low else (1, 2, 5)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())


def _from_zero(axes: Any) -> None:
    axes.set_ylim(0, max(1.08 * axes.dataLim.y1, axes.get_ylim()[1]))


def _short(label: str) -> str:
    return one_line(label if len(label) <= 24 else f"{label[:11]}…{label[-12:]}")


@contextmanager
def _chart(drawn: list[Chart], title: str, across: str, up: str) -> Iterator[Any]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(4.4, 3.2), layout="constrained")
        yield figure.add_subplot(xlabel=across, ylabel=up)
        svg = io.StringIO()
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    drawn.append(Chart(title, svg.getvalue()[svg.getvalue().index("<svg") :]))
