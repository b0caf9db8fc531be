"""The report as one HTML page that needs no other file, no network and no script."""

from datetime import UTC, datetime
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from recbole_vq.serving.impact.intervals import Interval
from recbole_vq.serving.impact.records import CONTROL, MODEL
from recbole_vq.serving.impact.report import MEASURES, PlacementReport, Report, control_name, lift_range


class Bar(NamedTuple):
    """One group's mean. `low`, `estimate` and `high` are per cent of the plot's width."""

    group: str
    label: str
    figure: str
    interval: str
    low: float
    estimate: float
    high: float


class Plot(NamedTuple):
    """`end` labels the right end of an axis that begins at 0."""

    title: str
    decides: bool
    bars: list[Bar]
    end: str
    lift: str


def page(report: Report) -> str:
    loader = PackageLoader("recbole_vq.serving.impact")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return environment.get_template("impact.html").render(report=report, plots=plots, labels=_labels, day=_day)


def text(report: Report) -> str:
    """The same for a terminal."""
    blocks = []
    for placement in report.placements:
        lines = [f"{placement.placement}: {placement.verdict}"]
        for name, group in placement.groups.items():
            lines.append(f"  {_labels(placement)[name]}, with {group.users:,} users and {group.lists:,} lists")
            bars = ((plot.title, bar) for plot in plots(placement) for bar in plot.bars if bar.group == name)
            lines += [f"    {title:<30}{bar.figure:>10}  ({bar.interval})" for title, bar in bars]
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks) or report.summary


def plots(placement: PlacementReport) -> list[Plot]:
    """One for each measure that the placement has."""
    found = []
    for name, measure in MEASURES.items():
        means = {group: mean for group, own in placement.groups.items() if (mean := getattr(own, name))}
        if not means:
            continue
        style = ".2%" if measure.is_rate else ",.2f"
        end = max(mean.high for mean in means.values())
        bars = []
        for group, mean in means.items():
            places = (round(100 * value / end, 2) for value in (mean.low, mean.estimate, mean.high))
            interval = f"{mean.low:{style}} to {mean.high:{style}}"
            bars.append(Bar(group, _labels(placement)[group], f"{mean.estimate:{style}}", interval, *places))
        decides = len(means) > 1 and name == placement.decided_by
        lift = _lift(getattr(placement.lift, name))
        found.append(Plot(measure.words.capitalize(), decides, bars, f"{end:{style}}", lift))
    return found


def _labels(placement: PlacementReport) -> dict[str, str]:
    return {MODEL: "Model", CONTROL: f"Control: {control_name(placement.control or '')}"}


def _lift(lift: Interval | None) -> str:
    return f"Lift {lift.estimate:+.1%} ({lift_range(lift)})" if lift else ""


def _day(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M}"
