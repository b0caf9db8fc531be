"""A comparison: several models under one protocol, and the report on them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from recbole_vq.jobs.runs.claim import claim
from recbole_vq.plugin.training.processes import refuse_several
from recbole_vq.studies.comparison.baselines import baseline_entries
from recbole_vq.studies.comparison.fairness import check_fairness
from recbole_vq.studies.comparison.plan import ComparisonPlan, Entry, make_plan
from recbole_vq.studies.comparison.runner import pending, run_all
from recbole_vq.studies.outputs import Outputs
from recbole_vq.studies.report import formats
from recbole_vq.studies.report.page import page
from recbole_vq.studies.report.summary import Group, summarise

logger = logging.getLogger(__name__)

_REPORTS = ("report.html", "report.md", "report.tex", "report.csv", "yardsticks.csv")


@dataclass(frozen=True)
class Comparison:
    """`table` is what report.csv holds, `text` the terminal's tables, and `failed` the folders of failed runs.

    `table` and `failed` are of the models that were asked for. The added ones have their rows in `yardsticks`.
    """

    output: Path
    table: pd.DataFrame
    text: str
    failed: list[Path]
    yardsticks: pd.DataFrame


def compare(file: str | Path | None = None, **options: Any) -> Comparison:
    """Train several models under one protocol, unless they are already trained, and write the report.

    Args:
        file: A comparison file.
        **options: The file's keys, or settings of the runs. They win over the file. A model may be a class. A data
            set may be a DataFrame, whose columns are named by the options of `prepare`.
    """
    refuse_several("compare", ", with --jobs for several runs at once")
    plan = make_plan(file, options)
    with claim(plan.output):
        outputs = Outputs(plan.output, _REPORTS)
        wanted, total = pending(plan.entries), len({entry.folder for entry in plan.entries})
        busy = {entry.protocol for entry in plan.entries if pending([entry])}
        check_fairness([entry for entry in plan.entries if entry.protocol in busy])
        if len(wanted) < total:
            logger.info("%d of %d runs are already finished", total - len(wanted), total)
        failed = _run(wanted, plan, outputs)
        added = baseline_entries(plan, summarise(plan))
        plan = replace(plan, entries=[*plan.entries, *added])
        if counting := pending(added):
            logger.info("Adding the counting baselines, which --yardsticks=False leaves out")
            _run(counting, plan, outputs)
        groups = _write_tables(plan, outputs)
        outputs.write("report.html", page(plan, groups))
    table, baselines = formats.frames(groups)
    return Comparison(plan.output, table, formats.terminal(plan, groups), failed, baselines)


def _run(entries: Sequence[Entry], plan: ComparisonPlan, outputs: Outputs) -> list[Path]:
    if not entries:
        return []
    # A report on an earlier command stays whole until there is one on this.
    keep = (plan.output / "report.html").exists()
    return run_all(entries, plan.jobs, after_each=lambda: summarise(plan) if keep else _write_tables(plan, outputs))


def _write_tables(plan: ComparisonPlan, outputs: Outputs) -> list[Group]:
    groups = summarise(plan)
    outputs.write("report.md", formats.markdown(plan, groups))
    outputs.write("report.tex", formats.latex(plan, groups))
    for name, table in zip(("report.csv", "yardsticks.csv"), formats.frames(groups), strict=True):
        if len(table) or (plan.output / name).exists():
            outputs.write(name, formats.csv(table))
    return groups
