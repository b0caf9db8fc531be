"""The report as one HTML page that needs no other file, no network and no script."""

from datetime import date
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from recbole_vq.studies.comparison.plan import ComparisonPlan
from recbole_vq.studies.report import tables
from recbole_vq.studies.report.charts import charts, share_curves
from recbole_vq.studies.report.gains import gain_chart
from recbole_vq.studies.report.looks import looks
from recbole_vq.studies.report.summary import Group, Row
from recbole_vq.studies.report.verdict import split_warnings, verdicts

_SAID_ELSEWHERE = {"model", "seed", "exclude_seen", "train_share", "data_path", "overwrite", "resume", "yardsticks"}
# As many as fit a phone, and a sheet of A4.
_MOST_COLUMNS = 6


def page(plan: ComparisonPlan, groups: list[Group]) -> str:
    styles = looks(groups)
    sections = [
        {
            "group": group,
            "verdict": verdict,
            "metric": tables.metric_name(group.metric),
            "facts": tables.facts(group),
            "failures": tables.failures(group),
            "accuracy": _accuracy(group, plan.show_valid),
            "gains": gain_chart(group),
            "charts": charts(group, styles),
            "costs": [part for part in tables.costs(group).in_parts(_MOST_COLUMNS) if part.rows],
            "breakdowns": tables.breakdowns(group),
            "runs": [*map(_runs, group.ranked)],
        }
        for group, verdict in zip(groups, verdicts(groups), strict=True)
    ]
    loader = PackageLoader("recbole_vq.studies.report")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return environment.get_template("report.html").render(
        title=plan.title,
        date=date.today().isoformat(),
        versions=[*map(_version, ("recbole-vq", "RecBole"))],
        overview=[part for table in tables.overview(groups) for part in table.in_parts(_MOST_COLUMNS - 1)],
        curves=share_curves(groups, styles),
        warnings=split_warnings(groups),
        sections=sections,
        looks=styles,
    )


def _accuracy(group: Group, show_valid: bool) -> list[tables.ReportTable]:
    """Metrics that would push the gain and p out of sight get a table of their own."""
    metrics = tables.shown_metrics(group, show_valid)
    whole = tables.accuracy(group, metrics)
    if len(whole.header) - 1 <= _MOST_COLUMNS:
        return [whole]
    others = tables.scores(group, [name for name in metrics if name != group.metric])
    # A cell with ± is wider.
    has_spreads = any(len(row.finished) > 1 for row in group.rows)
    return [tables.accuracy(group, [group.metric]), *others.in_parts(_MOST_COLUMNS - has_spreads)]


def _version(package: str) -> str:
    try:
        return f"{package} {version(package)}"
    except PackageNotFoundError:
        return package


def _runs(row: Row) -> dict[str, Any]:
    config = row.entries[0].config
    given = {} if row.is_added_baseline else config.given
    return {
        "label": row.label,
        "model": config["model"],
        "settings": [f"{key}={value}" for key, value in given.items() if key not in _SAID_ELSEWHERE],
        "folders": [entry.place for entry in row.entries],
    }
