"""A report on codes as one figure: the use of each position, and what sharing a code says of two items."""

import math
import warnings
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from recbole_vq.codes.report import CodeReport
from recbole_vq.files import replacing

_MOST_TICKS = 16
_MARKERS = "os^DvPX"


def draw(report: CodeReport, path: Path) -> None:
    """In the format that the suffix of `path` names."""
    lifts = report.lifts.dropna(axis="columns", how="all")
    panels = 1 if lifts.columns.empty else 3
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        # An attribute may be named in a script that the font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(4.8 * panels, 4.2), layout="constrained")
        use, *others = figure.subplots(1, panels, squeeze=False)[0]
        _draw_use(figure, use, report)
        if others:
            positions = len(report.positions)
            _draw_lifts(others[0], lifts.iloc[:positions], "Items that share one position's code", "none")
            _draw_lifts(others[1], pd.concat([lifts.iloc[:1], lifts.iloc[positions:]]), "Items that begin alike", "-")
            figure.legend(others[0].lines[: len(lifts.columns)], lifts.columns, loc="outside lower right", ncols=5)
        with replacing(path) as draft:
            figure.savefig(draft, format=path.suffix[1:].lower(), dpi=130)


def _draw_use(figure: Figure, axes: Axes, report: CodeReport) -> None:
    counts = np.ma.masked_equal(-np.sort(-report.counts), 0)
    image = axes.imshow(counts, aspect="auto", interpolation="nearest", norm=LogNorm(1, max(10, counts.max())))
    axes.set(title="Use of each position", xlabel="Codes, the commonest first; white is unused", ylabel="Position")
    axes.set_yticks(*_ticks(report.positions.index))
    figure.colorbar(image, label="Items", format=StrMethodFormatter("{x:,g}"))


def _draw_lifts(axes: Axes, lifts: pd.DataFrame, title: str, line: str) -> None:
    for number, (_, column) in enumerate(lifts.items()):
        axes.plot(column.where(column > 0).to_numpy(), marker=_MARKERS[number % len(_MARKERS)], linestyle=line)
    axes.axhline(1, color="grey", linestyle=":")
    axes.set(title=title, xlabel="Shared", ylabel="Times as alike as any pair", yscale="log")
    axes.set_xticks(*_ticks(lifts.index.str.removeprefix("the ")))
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())


def _ticks(names: pd.Index) -> tuple[range, list[str]]:
    step = math.ceil(len(names) / _MOST_TICKS)
    return range(0, len(names), step), [*names[::step]]
