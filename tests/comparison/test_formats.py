import csv
import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from recbole_vq import compare


def report(finished, suffix):
    return (finished[1].output / f"report.{suffix}").read_text(encoding="utf-8")


def test_csv_holds_the_table_and_no_formula(finished, odd):
    table = pd.read_csv(finished[1].output / "report.csv")
    pd.testing.assert_frame_equal(table.select_dtypes("number"), finished[1].table.select_dtypes("number"))
    assert f"'{odd}" in {row["label"] for row in csv.DictReader(report(finished, "csv").splitlines())}


def test_markdown_keeps_its_columns_and_its_text(finished):
    text = report(finished, "md")
    assert r'| =1+1 \<img src=x onerror="document.title=1"> \| \*a\_b\* \$x^\$ 50% \& \\e  茶 |' in text
    tables = re.findall(r"(?m)(?:^\|.*\n)+", text)
    assert len(tables) == 1 + 2 * 4
    for table in tables:
        assert len({len(re.findall(r"(?<!\\)\|", line)) for line in table.splitlines()}) == 1
    best = max(table["ndcg@10"].max() for table in (finished[1].table, finished[1].yardsticks))
    assert f"**{best:.4f}**" in text


def test_latex_keeps_its_columns_and_its_text(finished):
    text = report(finished, "tex")
    assert r"\textbar{} {*}a\_b{*} \$x\textasciicircum{}\$ 50\% \& \textbackslash{}e" in text
    tables = re.findall(r"(?s)\\begin\{tabular\}\{(\w+)\}\n(.*?)\\end\{tabular\}", text)
    assert len(tables) == 1 + 2 * 4
    for columns, body in tables:
        lines = [line for line in body.splitlines() if line.endswith(r"\\")]
        assert {len(re.findall(r"(?<!\\)&", line)) for line in lines} == {len(columns) - 1}


def test_the_terminal_gets_no_control_character(finished):
    assert "茶" in finished[1].text and "\x1b" not in finished[1].text


@pytest.mark.parametrize(("wall_seconds", "said"), [(60, False), (120, True)])
def test_a_report_says_if_its_runs_waited_for_a_core(finished, wall_seconds, said):
    file, comparison = finished
    shutil.copytree(comparison.output, "out")
    [folder] = Path("out/ring").glob("SASRec-*")
    for name, change in (
        ("costs", {"cpu_seconds": 60, "compiling": {}}),
        ("result", {"seconds": {"train": wall_seconds, "test": 1}}),
    ):
        path = folder / f"{name}.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | change))
    compare(file, models="SASRec", output="out", yardsticks=False)
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert ("cores were shared" in page) == ("CPU seconds of the run" in page) == said
