"""A group's charts, as SVG to place inside a page."""

import io
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from matplotlib.transforms import Bbox

from recbole_vq.jobs.runs.identity import data_keys
from recbole_vq.studies.report.looks import COLOURS, Look
from recbole_vq.studies.report.summary import Group, Row
from recbole_vq.studies.report.tables import metric_name

# Matplotlib takes only real colours, so each variable of the style sheet has a stand-in until the SVG is written.
_VARIABLES = ("paper", "ink", "muted", "rule", *(f"c{number}" for number in range(COLOURS)))
_STAND_IN = {name: f"#0101{number:02x}" for number, name in enumerate(_VARIABLES)}
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "report",
    "font.size": 10,
    "text.parse_math": False,
    "text.usetex": False,
    "text.color": _STAND_IN["ink"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.major.pad": 7,  # Clear of the other axis's 0, in the corner.
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": _STAND_IN["rule"],
    **dict.fromkeys(("axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"), _STAND_IN["muted"]),
}
_WIDEST_LETTER = 5.5
"""In points: a letter of a label in a monospaced font."""
_SIDES = (
    ((7, 0), "left", "center"), ((-7, 0), "right", "center"), ((0, 7), "center", "bottom"), ((0, -7), "center", "top"),
    ((5, 5), "left", "bottom"), ((5, -5), "left", "top"), ((-5, 5), "right", "bottom"), ((-5, -5), "right", "top"),
)  # fmt: skip


@dataclass
class Chart:
    """`legend` holds the labels that the drawing does not spell out, and `points` what it shows, in words."""

    title: str
    note: str = ""
    legend: list[str] = field(default_factory=list)
    points: list[str] = field(default_factory=list)
    svg: str = ""


def charts(group: Group, looks: Mapping[str, Look]) -> list[Chart]:
    key, across = "train_seconds", "Training seconds"
    if group.was_crowded:
        key, across = "cpu_seconds", "CPU seconds of the run"
    if any(row.mean("pretraining_seconds") for row in group.rows):
        across += ", with pre-training"
    drawn = [
        _against(group, looks, "training time", [key, "pretraining_seconds"], across),
        _against(group, looks, "size", ["model_mb"], "Model MB"),
        _learning_curves(group, looks),
    ]
    return [chart for chart in drawn if chart]


def share_curves(groups: list[Group], looks: Mapping[str, Look]) -> list[Chart]:
    """Accuracy against `train_share`, wherever groups differ in that alone."""
    families: dict[tuple[str, ...], list[Group]] = {}
    for group in sorted(groups, key=lambda group: group.protocol.train_share):
        config = group.baseline.entries[0].config
        others = (str(config[key]) for key in data_keys() if key not in ("train_share", "seed", "MODEL_TYPE"))
        families.setdefault((config["dataset"], group.metric, *others), []).append(group)
    drawn = []
    for (dataset, metric, *_), family in families.items():
        lines: dict[str, dict[float, float]] = {}
        for group in reversed(family):
            for label, score in group.scores.items():
                lines.setdefault(label, {})[100 * group.protocol.train_share] = score
        if all(len(points) == 1 for points in lines.values()):
            continue
        hiding = "" if family[0].protocol.exclude_seen else ", earlier items ranked"
        drawn.append(Chart(f"{dataset} by training share{hiding}", legend=[*lines]))
        with _drawing(drawn[-1], "Users trained on, %", f"Test {metric_name(metric)}") as axes:
            for label, points in lines.items():
                axes.plot([*points], [*points.values()], **_pen(looks[label]))
                drawn[-1].points += (f"{label}: {score:.4f} at {share:g}%" for share, score in points.items())
            _from_zero(axes)
    return drawn


def _against(group: Group, looks: Mapping[str, Look], title: str, keys: list[str], across: str) -> Chart | None:
    """The cost is the sum of `keys`. A model of which one is unknown is left out, since it would look cheap."""
    scores = group.scores
    costs = {row.label: row.values[keys].mean().sum(skipna=False) for row in group.rows if row.label in scores}
    rows = [row for row in group.ranked if costs.get(row.label, 0) > 0]
    if not rows:
        return None
    chart = Chart(f"Accuracy against {title}")
    if unknown := [label for label in scores if label not in {row.label for row in rows}]:
        chart.note = f"Not measured for {', '.join(unknown)}."
    with _drawing(chart, across, f"Test {metric_name(group.metric)}, with 95% CI") as axes:
        marks = {}
        for row in rows:
            cost = costs[row.label]
            pen = _pen(looks[row.label])
            if row.interval:
                axes.vlines(cost, row.interval.low, row.interval.high, color=pen["color"], alpha=0.5)
            [marks[row.label]] = axes.plot(cost, scores[row.label], **pen)
            chart.points.append(f"{row.label}: {scores[row.label]:.4f} at {cost:,.4g}")
        _logarithmic(axes, 2.5)
        _from_zero(axes)
        axes.figure.draw_without_rendering()
        taken = [mark.get_window_extent() for mark in marks.values()]
        for label, mark in marks.items():
            if not _write_beside(axes, mark, looks[label].short, taken) or looks[label].short != label:
                chart.legend.append(label)
    return chart


def _write_beside(axes: Any, mark: Any, name: str, taken: list[Any]) -> bool:
    """Write on the first side of the mark that is free, if any is. The browser's font may be wider than ours."""
    for offset, across, up in _SIDES:
        text = axes.annotate(name, mark.get_xydata()[0], offset, textcoords="offset points", ha=across, va=up, size=9)
        text.set_in_layout(False)
        box = text.get_window_extent()
        width = max(box.width, len(name) * _WIDEST_LETTER * axes.figure.dpi / 72)
        start = box.x0 - (width - box.width) * {"left": 0, "center": 0.5, "right": 1}[across]
        box = Bbox.from_bounds(start, box.y0, width, box.height).padded(1.5)
        if axes.bbox.count_contains(box.corners()) == 4 and not box.count_overlaps(taken):
            taken.append(box)
            return True
        text.remove()
    return False


def _learning_curves(group: Group, looks: Mapping[str, Look]) -> Chart | None:
    rows = [row for row in group.ranked if any(len(_curve(result)) > 1 for result in row.results)]
    if not rows:
        return None
    chart = Chart("Learning curves", "A mark shows the epoch that was kept.", [row.label for row in rows])
    with _drawing(chart, "Epoch", f"Valid {metric_name(group.metric)}") as axes:
        for row in rows:
            for result in row.results:
                points, kept = _curve(result), result["best_epoch"]
                marked = [number for number, epoch in enumerate(points) if epoch == kept]
                axes.plot([*points], [*points.values()], markevery=marked, **_pen(looks[row.label]))
                chart.points.append(f"{row.label}: epoch {kept} of {result['epochs']} was kept")
        if level := _best_without_epochs(group, rows):
            label, score = level
            axes.axhline(score, color=_STAND_IN[looks[label].colour], linestyle=":", linewidth=1.5)
            chart.note += f" The dotted line is {label}, the best of those fitted in one step."
        if axes.dataLim.x1 > 30:
            _logarithmic(axes, 1)
        else:
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        _from_zero(axes)
    return chart


def _curve(result: Mapping[str, Any]) -> dict[int, float]:
    return {entry["epoch"]: entry["valid"] for entry in result["history"] if entry["valid"] is not None}


def _best_without_epochs(group: Group, with_epochs: list[Row]) -> tuple[str, float] | None:
    drawn = {row.label for row in with_epochs}
    others = ((row.label, row.mean(f"valid_{group.metric}")) for row in group.rows if row.label not in drawn)
    levels = [(label, score) for label, score in others if score is not None]
    return (max if group.higher_is_better else min)(levels, key=lambda level: level[1], default=None)


def _pen(look: Look) -> dict[str, Any]:
    colour = _STAND_IN[look.colour]
    inside = _STAND_IN["paper"] if look.hollow else colour
    return {"color": colour, "marker": look.marker, "markersize": 7, "markerfacecolor": inside}


def _logarithmic(axes: Any, margin: float) -> None:
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    axes.set_xlim(low / margin, high * margin)
    axes.xaxis.set_major_locator(LogLocator(subs=(1,) if high * margin**2 > 200 * low else (1, 2, 5)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())


def _from_zero(axes: Any) -> None:
    axes.set_ylim(0, max(1.1 * axes.dataLim.y1, axes.get_ylim()[1]))


@contextmanager
def _drawing(chart: Chart, across: str, up: str) -> Iterator[Any]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(4.4, 3.4), layout="constrained")
        yield figure.add_subplot(xlabel=across, ylabel=up)
        written = io.StringIO()
        unsaid = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(written, format="svg", transparent=True, metadata=unsaid)
    chart.points.insert(0, f"{up}, against {across}")
    svg = written.getvalue()
    chart.svg = re.sub(r"<\w[^<>]*>", _themed, svg[svg.index("<svg") :])


def _themed(tag: re.Match[str]) -> str:
    text = tag[0]
    for name, colour in _STAND_IN.items():
        text = text.replace(colour, f"var(--{name})")
    return text
