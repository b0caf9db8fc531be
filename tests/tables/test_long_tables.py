"""A table that is read in many blocks, batches and parts gives what it gives when read whole."""

import csv
import logging
import random
from pathlib import Path

import pandas as pd
import pytest

import recbole_vq
from recbole_vq import DataError
from recbole_vq.corpus.readers import coded, columnar, numbers, text
from recbole_vq.corpus.readers.formats import open_table

ODD_LINES = ["", ",,", "a,b,c", "A,B,C", "1,2", "1,2,3,", '"x\ny",2,3', ' "x,y",2,3', '12" pan,2,3', ",2,3", "Total,,9"]
BAD_LINES = ["1,2,3,4", '"x"y,2,3', '"x,2,3']
COLUMNS = {"user": "who", "item": "what", "time": "when"}


def whole_and_in_pieces(read, caplog, block):
    outcomes = []
    for pieces in (False, True):
        caplog.clear()
        with pytest.MonkeyPatch.context() as patch, caplog.at_level(logging.INFO, "recbole_vq"):
            if pieces:
                patch.setattr(text, "BLOCK_LENGTH", block)
                patch.setattr(columnar, "ROWS_PER_BATCH", 17)
                patch.setattr(coded, "ROWS_PER_GROUP", 50)
                patch.setattr(numbers, "ROWS_PER_PART", 45)
            try:
                outcome = read()
            except DataError as error:
                outcomes.append(str(error))
            else:
                outcomes.append((outcome, caplog.messages))
    assert outcomes[0] == outcomes[1]
    return outcomes[0]


@pytest.mark.parametrize("seed", range(30))
def test_lines_are_split_as_pythons_csv_module_splits_them(seed, caplog):
    rng, cells = random.Random(seed), ["1", "é", " x ", "", '"a,b"', '"say ""hi"""', '""', "NA", "null"]
    lines = [",".join(rng.choices(cells, k=3)) for _ in range(60)]
    for odd in rng.sample(ODD_LINES, 4) + [BAD_LINES[seed % 3]] * (seed < 9):
        lines.insert(rng.choice([len(lines), rng.randrange(60)]), odd)
    mark = rng.choice(",,;\t")
    Path("log.csv").write_text("\r\n".join(["Orders", "a,b,c", *lines]).replace(",", mark), encoding="utf-8")

    def read():
        return open_table("log.csv", expected="abc").read("cab", coded="a").astype(object).to_dict()

    outcome = whole_and_in_pieces(read, caplog, rng.choice([1, 30, 100]))
    if mark == "\t" and any(line in lines for line in ['12" pan,2,3', *BAD_LINES[1:]]):
        expected = by_csv_module(delimiter=mark, quoting=csv.QUOTE_NONE)
    else:
        expected = by_csv_module(delimiter=mark)
    if isinstance(expected, int):
        assert f"line {expected}:" in outcome
    else:
        assert outcome[0] == {name: {line: row[name] for line, row in expected.items()} for name in "cab"}


def by_csv_module(**dialect):
    """The rows of log.csv by their first line, or the first line that is wrong."""
    rows, line = {}, 1
    reader = csv.reader(
        Path("log.csv").read_text("utf-8").splitlines(True), skipinitialspace=True, strict=True, **dialect
    )
    try:
        for row in reader:
            cells = [cell.strip() for cell in row] + [""] * 3
            if any(cells[3:]):
                return line
            if line > 2 and any(cells) and "".join(cells).lower() != "abc":
                rows[line] = dict(zip("abc", cells, strict=False))
            line = reader.line_num + 1
    except csv.Error:
        return line
    if rows[max(rows)]["a"] == "Total":
        del rows[max(rows)]
    return rows


def orders(**changes):
    rng = random.Random(0)
    rows = pd.DataFrame(
        {
            "who": rng.choices(["", *map(str, range(12))], k=130),
            "what": rng.choices("ABCDEFGHIJKLMNOP", k=130),
            "when": [f"0{rng.randint(1, 9)}/02/2020" for _ in range(130)],
            "order": rng.choices(["", "n/a", "7", "8"], k=130),
            "did": rng.choices(["view", "Buy", "buy", "hate", "skip", ""], [5, 5, 5, 2, 1, 1], k=130),
            "count": rng.choices(["-1", "2", "1,200", ""], [1, 9, 9, 1], k=130),
            "title": rng.choices(["", "Jug", "Mug"], k=130),
            "price": rng.choices(["", "1.5", "2"], k=130),
        }
    )
    rows.loc[[71, 101], ["who", "count"]] = "3", "2"
    for name, cells in changes.items():
        rows[name] = cells.get("all", rows[name])
        for row in cells.keys() - {"all"}:
            rows.loc[row, name] = cells[row]
    return rows


def prepared(rows, name, caplog, **options):
    rows.to_parquet(name) if name.endswith("parquet") else rows.to_csv(name, index=False)

    def read():
        report = recbole_vq.prepare(rows if name == "frame" else name, **COLUMNS, **options, output="log")
        return report, {path.name: path.read_text() for path in Path("log").iterdir()}

    return whole_and_in_pieces(read, caplog, 300)


@pytest.mark.parametrize(
    ("name", "duplicates"),
    [("log.csv", "keep"), ("log.csv.gz", "last"), ("log.parquet", "same_time"), ("frame", "first")],
)
def test_one_late_row_settles_a_column_under_every_option(name, duplicates, caplog):
    rows = orders(when={101: "02/13/2020"}, count={71: "2,5"})
    options = {"basket": "order", "kind": "did", "weights": "view:1,buy:5,hate:-1,skip:0", "at_least": "count:1"}
    options |= {"at_most": "count:100", "text": "title", "attributes": "price", "k_core": 3, "duplicates": duplicates}
    (report, files), _ = prepared(rows, name, caplog, **options)
    assert '"date_order": "mdy"' in files["log.recipe.json"] and '"decimal": ","' in files["log.recipe.json"]
    assert report.kept + sum(report.dropped.values()) == 130 and report.kept > 50


SECONDS = [str(1_700_000_000 + row) for row in range(130)]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({}, "can be read in two ways"),
        ({71: "13/02/2020", 101: "02/13/2020"}, "line 103: '02/13/2020' in 'when' is not a time"),
        ({"all": "2020-01-01", 101: "soon"}, "line 103: 'soon'"),
        ({"all": SECONDS, 101: "1700000000000"}, "different units"),
        ({"all": [str(20200101 + row % 20) for row in range(130)], 101: "20200199"}, "line 103: '20200199'"),
    ],
)
def test_what_is_wrong_with_a_column_is_said_as_of_a_short_one(changes, said, caplog):
    assert said in str(prepared(orders(when=changes), "log.csv", caplog))
