"""The report as one HTML page that needs no other file, no network and no script."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from recbole_vq.comparison import tables
from recbole_vq.comparison.charts import charts, share_curves, styles
from recbole_vq.comparison.plan import Plan
from recbole_vq.comparison.summary import Group, Row

_SAID_ELSEWHERE = {"seed", "exclude_seen", "train_share", "data_path", "overwrite", "resume"}


def page(plan: Plan, groups: list[Group]) -> str:
    looks = styles(groups)
    sections = [
        {
            "title": group.title,
            "facts": tables.facts(group),
            "failures": tables.failures(group),
            "accuracy": tables.accuracy(group, plan.show_valid),
            "costs": tables.costs(group),
            "breakdowns": tables.breakdowns(group),
            "charts": charts(group, looks),
            "runs": [*map(_runs, group.rows)],
        }
        for group in groups
    ]
    loader = PackageLoader("recbole_vq.comparison")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return environment.get_template("report.html").render(
        title=plan.title,
        overview=tables.overview(groups),
        curves=share_curves(groups, looks),
        sections=sections,
        styles=looks,
    )


def _runs(row: Row) -> dict[str, Any]:
    config = row.entries[0].config
    return {
        "label": row.label,
        "drawn": bool(row.results),
        "model": config["model"],
        "settings": [f"{key}={value}" for key, value in config.given.items() if key not in _SAID_ELSEWHERE],
        "folders": [entry.place for entry in row.entries],
    }
