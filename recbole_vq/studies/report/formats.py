"""The report as plain text, Markdown, LaTeX and CSV. Labels and titles stay text in each."""

import re
import textwrap
from collections.abc import Callable, Sequence

import pandas as pd

from recbole_vq.studies.comparison.plan import ComparisonPlan
from recbole_vq.studies.report import tables
from recbole_vq.studies.report.significance import Estimate
from recbole_vq.studies.report.summary import Group
from recbole_vq.studies.report.tables import Cell, ReportTable, one_line
from recbole_vq.studies.report.verdict import split_warnings, verdicts

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}",
    "±": r"$\pm$", tables.DASH: "--",
}  # fmt: skip
_UNKNOWN = Estimate(*[float("nan")] * 4)


def terminal(plan: ComparisonPlan, groups: Sequence[Group]) -> str:
    blocks = []
    for group in groups:
        blocks.append(f"{one_line(group.title)}\n{textwrap.fill(_facts(group), 120)}".strip())
        blocks += map(_terminal_table, _all_tables(plan, group)[:2])
        blocks += map(one_line, [*tables.failures(group), *group.notes])
    blocks += map(_terminal_table, tables.overview(groups))
    # A terminal shows the end of what was printed.
    return "\n\n".join([*blocks, *(textwrap.fill(one_line(line), 120) for line in _findings(groups))])


def markdown(plan: ComparisonPlan, groups: Sequence[Group]) -> str:
    blocks = [f"# {_markdown(plan.title)}", *map(_markdown, _findings(groups))]
    blocks += (f"## {table.caption}\n\n{_markdown_table(table)}" for table in tables.overview(groups))
    for group in groups:
        blocks += [f"## {_markdown(group.title)}", _markdown(_facts(group))]
        blocks += (f"### {table.caption}\n\n{_markdown_table(table)}" for table in _all_tables(plan, group))
        blocks += (f"- {_markdown(line)}" for line in [*tables.failures(group), *group.notes])
    return "\n\n".join(filter(None, blocks)) + "\n"


def latex(plan: ComparisonPlan, groups: Sequence[Group]) -> str:
    blocks = [r"% Needs \usepackage{booktabs}.", *(f"% {one_line(line)}" for line in _findings(groups))]
    blocks += (_latex_table(table, plan.title) for table in tables.overview(groups))
    for group in groups:
        blocks += (_latex_table(table, f"{table.caption} on {group.title}") for table in _all_tables(plan, group))
    return "\n\n".join(blocks) + "\n"


def frames(groups: Sequence[Group]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The models that were asked for, in their given order, and the added baselines."""
    named, added = _frame(groups, added=False), _frame(groups, added=True)
    return named, added if len(added) else named[:0]


def _frame(groups: Sequence[Group], *, added: bool) -> pd.DataFrame:
    """A row per protocol and label: every number unrounded, as its mean over seeds and its standard deviation."""
    records = []
    for group in groups:
        for row in (row for row in group.rows if row.is_added_baseline == added):
            record = group.protocol._asdict() | {"label": row.label, "model": row.entries[0].config["model"]}
            record |= {"status": row.status, "seeds": len(row.finished), "baseline": group.baseline.label}
            record["tested_metric"] = group.metric
            record |= zip(("interval_low", "interval_high"), (row.interval or _UNKNOWN)[1:3], strict=True)
            record |= zip(("gain", "gain_low", "gain_high", "p_holm"), row.gain or _UNKNOWN, strict=True)
            for name in row.values:
                record |= {name: row.mean(name), f"{name}_std": row.spread(name)}
            records.append(record | {"folders": " ".join(entry.place for entry in row.entries)})
    return pd.DataFrame(records)


def csv(table: pd.DataFrame) -> str:
    # A spreadsheet would run text that starts like a formula.
    defused = table.map(lambda cell: re.sub(r"^(?=\s*[=+@-])", "'", cell) if isinstance(cell, str) else cell)
    return defused.to_csv(index=False, lineterminator="\n")


def _findings(groups: Sequence[Group]) -> list[str]:
    sentences = (f"{verdict.sentence} {verdict.context}".strip() for verdict in verdicts(groups))
    return [*sentences, *(f"Warning: {warning}" for warning in split_warnings(groups))]


def _all_tables(plan: ComparisonPlan, group: Group) -> list[ReportTable]:
    accuracy = tables.accuracy(group, tables.shown_metrics(group, plan.show_valid))
    return [accuracy, tables.costs(group), *tables.breakdowns(group)]


def _facts(group: Group) -> str:
    return one_line(" ".join(f"{name}: {value}." for name, value in tables.facts(group)))


def _terminal_table(table: ReportTable) -> str:
    lines = ("  ".join(line) for line in _aligned(table, one_line, "%s"))
    return "\n".join([*lines, textwrap.fill(one_line(table.note), 120)])


def _markdown_table(table: ReportTable) -> str:
    header, *rows = _aligned(table, _markdown, "**%s**")
    rule = ["-" * len(header[0]), *("-" * max(1, len(name) - 1) + ":" for name in header[1:])]
    return "".join(f"| {' | '.join(line)} |\n" for line in (header, rule, *rows)) + f"\n{_markdown(table.note)}"


def _latex_table(table: ReportTable, caption: str) -> str:
    header, *rows = (" & ".join(line) + r" \\" for line in _aligned(table, _latex, r"\textbf{%s}"))
    lines = [r"\begin{table*}", r"\centering\small\setlength{\tabcolsep}{4pt}"]
    lines += [rf"\caption{{{_latex(f'{caption}. {table.note}')}}}"]
    lines += [rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}", r"\toprule", header, r"\midrule"]
    return "\n".join([*lines, *rows, r"\bottomrule", r"\end{tabular}", r"\end{table*}"])


def _aligned(table: ReportTable, escape: Callable[[str], str], bold: str) -> list[list[str]]:
    """The header and the rows, each column padded to one width."""
    rows = ([(bold if cell.best else "%s") % escape(_text(cell)) for cell in row] for row in table.rows)
    lines = [[*map(escape, table.header)], *rows]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    return [[line[0].ljust(first), *map(str.rjust, line[1:], widths)] for line in lines]


def _text(cell: Cell) -> str:
    return f"{cell.text} (added baseline)" if cell.kind == "added" else cell.text


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]|~$&#]|<(?![ \d])", r"\\\g<0>", one_line(text))


def _latex(text: str) -> str:
    return one_line(text).translate(str.maketrans(_LATEX))
