"""A comparison: several models under one protocol, and the report on them."""

import logging
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from recbole_vq.comparison import formats
from recbole_vq.comparison.fairness import check_fairness
from recbole_vq.comparison.page import page
from recbole_vq.comparison.plan import Plan, make_plan
from recbole_vq.comparison.runner import run_all, unfinished
from recbole_vq.comparison.summary import Group, summarise
from recbole_vq.experiment.claim import claim
from recbole_vq.files import write_text

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Comparison:
    """`table` is what report.csv holds, `text` the terminal's tables, and `failed` the folders of failed runs."""

    output: Path
    table: pd.DataFrame
    text: str
    failed: list[Path]


def compare(file: str | Path | None = None, **options: Any) -> Comparison:
    """Run what `file` describes and is not yet finished. Keywords are its keys, or settings, and win over it."""
    plan = make_plan(file, options)
    with claim(plan.output):
        again = {entry.folder for entry in plan.entries if entry.config["overwrite"] and entry.folder.is_dir()}
        busy = {entry.protocol for entry in plan.entries if entry.folder in again or unfinished([entry])}
        check_fairness([entry for entry in plan.entries if entry.protocol in busy])
        for folder in again:
            # Moving it first leaves no half of a run under its name if we are killed.
            with TemporaryDirectory(prefix=".old-", dir=plan.output) as old:
                folder.rename(Path(old, folder.name))
        pending, total = unfinished(plan.entries), len({entry.folder for entry in plan.entries})
        if len(pending) < total:
            logger.info("%d of %d runs are already finished", total - len(pending), total)
        if pending:
            run_all(pending, plan.jobs, after_each=lambda: _write_tables(plan))
        groups = _write_tables(plan)
        write_text(plan.output / "report.html", page(plan, groups))
    failed = [entry.folder for entry in unfinished(plan.entries)]
    return Comparison(plan.output, formats.frame(groups), formats.terminal(plan, groups), failed)


def _write_tables(plan: Plan) -> list[Group]:
    groups = summarise(plan)
    write_text(plan.output / "report.md", formats.markdown(plan, groups))
    write_text(plan.output / "report.tex", formats.latex(plan, groups))
    write_text(plan.output / "report.csv", formats.csv(formats.frame(groups)))
    return groups
