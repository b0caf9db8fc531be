"""The chart of gains over the baseline. The page draws it in rows of text, so that a long label can wrap."""

from typing import NamedTuple

from matplotlib.ticker import MaxNLocator

from recbole_vq.studies.report.significance import SIGNIFICANCE
from recbole_vq.studies.report.summary import Group


class Gain(NamedTuple):
    """`low`, `mean` and `high` are places along the axis, from 0 to 100."""

    label: str
    low: float
    mean: float
    high: float
    significant: bool
    text: str


class GainChart(NamedTuple):
    gains: list[Gain]
    zero: float
    ticks: list[tuple[float, str]]


def gain_chart(group: Group) -> GainChart | None:
    tested = [(row.label, row.corrected, row.gain.p) for row in group.ranked if row.corrected and row.gain]
    if not tested:
        return None
    ends = [0, *(end for _, interval, _ in tested for end in (interval.low, interval.high))]
    margin = 0.08 * (max(ends) - min(ends)) or 0.01
    start, stop = min(ends) - margin, max(ends) + margin

    def place(value: float) -> float:
        return round(100 * (value - start) / (stop - start), 2)

    gains = []
    for label, (mean, low, high, _), p in tested:
        text = f"{mean:+.4f}, from {low:+.4f} to {high:+.4f}"
        gains.append(Gain(label, place(low), place(mean), place(high), p < SIGNIFICANCE, text))
    values = (round(value, 9) for value in MaxNLocator(5).tick_values(start, stop))
    ticks = [(place(value), f"{value:+g}" if value else "0") for value in values if 5 < place(value) < 95]
    return GainChart(gains, place(0), ticks)
