"""The report as plain text, Markdown, LaTeX and CSV. Labels and titles stay text in each."""

import re
import textwrap
from collections.abc import Sequence

import pandas as pd

from recbole_vq.experiment.comparison import tables
from recbole_vq.experiment.comparison.plan import Plan
from recbole_vq.experiment.comparison.summary import Group

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}",
    "±": r"$\pm$", "▲": r"$\uparrow$", "▼": r"$\downarrow$", tables.DASH: "--",
}  # fmt: skip


def terminal(plan: Plan, groups: Sequence[Group]) -> str:
    blocks = []
    for group in groups:
        blocks.append(f"{_line(group.title)}\n{textwrap.fill(_facts(group), 120)}")
        for table in (tables.accuracy(group, plan.show_valid), tables.costs(group)):
            lines = _aligned([table.header, *([_line(cell.text) for cell in row] for row in table.rows)])
            blocks.append("\n".join([*("  ".join(line) for line in lines), textwrap.fill(_line(table.note), 120)]))
        blocks += map(_line, tables.failures(group))
    return "\n\n".join(blocks)


def markdown(plan: Plan, groups: Sequence[Group]) -> str:
    blocks = [f"# {_markdown(plan.title)}"]
    for group in groups:
        blocks += [f"## {_markdown(group.title)}", _markdown(_facts(group))]
        for table in _all_tables(plan, group):
            cells = [
                [("**{}**" if cell.best else "{}").format(_markdown(cell.text)) for cell in row] for row in table.rows
            ]
            header, *rows = _aligned([[*map(_markdown, table.header)], *cells])
            rule = ["-" * len(header[0]), *("-" * max(1, len(name) - 1) + ":" for name in header[1:])]
            body = "\n".join(f"| {' | '.join(line)} |" for line in (header, rule, *rows))
            blocks += [f"### {table.caption}", body, _markdown(table.note)]
        blocks += (f"- {_markdown(failure)}" for failure in tables.failures(group))
    return "\n\n".join(filter(None, blocks)) + "\n"


def latex(plan: Plan, groups: Sequence[Group]) -> str:
    lines = [r"% Needs \usepackage{booktabs}."]
    for group in groups:
        for table in _all_tables(plan, group):
            cells = [
                [(r"\textbf{%s}" if cell.best else "%s") % _latex(cell.text) for cell in row] for row in table.rows
            ]
            header, *rows = (" & ".join(line) + r" \\" for line in _aligned([[*map(_latex, table.header)], *cells]))
            caption = _latex(f"{table.caption} on {group.title}. {table.note}")
            lines += ["", r"\begin{table*}", r"\centering\small", rf"\caption{{{caption}}}"]
            lines += [rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}", r"\toprule", header, r"\midrule"]
            lines += [*rows, r"\bottomrule", r"\end{tabular}", r"\end{table*}"]
    return "\n".join(lines) + "\n"


def frame(groups: Sequence[Group]) -> pd.DataFrame:
    """A row per protocol and label: every number unrounded, as its mean over seeds and its standard deviation."""
    records = []
    for group in groups:
        for row in group.rows:
            record = group.protocol._asdict() | {"label": row.label, "model": row.entries[0].config["model"]}
            record |= {"status": row.status, "seeds": len(row.finished), "baseline": group.baseline.label}
            record["tested_metric"] = group.metric
            if row.interval:
                record |= {"interval_low": row.interval.low, "interval_high": row.interval.high}
            if row.gain:
                record |= zip(("gain", "gain_low", "gain_high", "p_holm"), row.gain, strict=True)
            for name in row.values:
                record |= {name: row.mean(name), f"{name}_std": row.spread(name)}
            records.append(record | {"folders": " ".join(entry.place for entry in row.entries)})
    return pd.DataFrame(records)


def csv(groups: Sequence[Group]) -> str:
    # A spreadsheet would run text that starts like a formula.
    defused = frame(groups).map(lambda cell: re.sub(r"^(?=\s*[=+@-])", "'", cell) if isinstance(cell, str) else cell)
    return defused.to_csv(index=False, lineterminator="\n")


def _all_tables(plan: Plan, group: Group) -> list[tables.Table]:
    return [tables.accuracy(group, plan.show_valid), tables.costs(group), *tables.breakdowns(group)]


def _facts(group: Group) -> str:
    return _line(" ".join(f"{name}: {value}." for name, value in tables.facts(group)))


def _aligned(lines: list[list[str]]) -> list[list[str]]:
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    return [[line[0].ljust(first), *map(str.rjust, line[1:], widths)] for line in lines]


def _line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]|~$&#]|<(?![ \d])", r"\\\g<0>", _line(text))


def _latex(text: str) -> str:
    return _line(text).translate(str.maketrans(_LATEX))
