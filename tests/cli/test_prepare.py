import bz2
import csv
import gzip
import io
import json
import lzma
import os
import subprocess
import sys
import threading
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from recbole_vq.cli import main

HEADER = ["Customer", "Code", "Description", "Quantity", "Date"]
ROWS = [
    ["007", "B", 'Ruler, 12" métal', "2", "1970-01-02 00:00:00"],
    ["007", "A", "Big mug", "1", "1970-01-02 00:00:00"],
    ["NA", "A", "Big mug", "5", "1970-01-01 00:00:01.5"],
    ["", "A", "damaged", "1", "1970-01-03 00:00:00"],
    ["NA", "A", "damaged", "-1", "1970-01-03 00:00:00"],
    ["7", "A", "damaged", "1", ""],
    ["007", "A", "Mug", "1", "1970-01-01 00:01:00"],
    ["7", "1.10", "", "1", "1970-01-01 00:00:02"],
]
OPTIONS = ["--user=Customer", "--item=Code", "--time=Date", "--text=Description", "--at_least=Quantity:1"]
EXPECTED = {
    "shop.inter": "user_id:token\titem_id:token\ttimestamp:float\n"
    "007\tB\t86400\n007\tA\t86400\nNA\tA\t1.5\n007\tA\t60\n7\t1.10\t2\n",
    "shop.item": 'item_id:token\tdescription:token_seq\nB\tRuler, 12" métal\nA\tBig mug\n1.10\t\n',
}


def delimited(rows=(HEADER, *ROWS), **dialect):
    file = io.StringIO()
    csv.writer(file, **dialect).writerows(rows)
    return file.getvalue()


def parquet():
    frame = pd.DataFrame(ROWS, columns=HEADER).astype({"Quantity": int}).replace({"Customer": {"": None}})
    times = pd.to_datetime(frame["Date"], format="ISO8601", utc=True).dt.tz_convert("Asia/Tokyo")
    return frame.assign(Date=times).to_parquet()


def zipped(**members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def workbook(**sheets):
    with pd.ExcelWriter(file := io.BytesIO()) as book:
        for name, frame in sheets.items():
            frame.to_excel(book, sheet_name=name, index=False, startrow=2)
    return file.getvalue()


@pytest.fixture
def prepare(tmp_path):
    def run(content, *options, name="orders.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        status = main(["prepare", str(tmp_path / name), f"--output={tmp_path / 'shop'}", *options])
        files = set(tmp_path.glob("shop/*")) - {tmp_path / "shop" / "shop.recipe.json"}
        return status, {path.name: path.read_text(encoding="utf-8") for path in files}

    return run


def test_the_report_accounts_for_every_row(prepare, capsys):
    assert prepare(delimited(), *OPTIONS) == (0, EXPECTED)
    assert dict(line.rsplit(maxsplit=1) for line in capsys.readouterr().out.splitlines()) == {
        "rows read": "8",
        "dropped, no Customer": "1",
        "dropped, no Date": "1",
        "dropped, Quantity below 1": "1",
        "rows kept": "5",
        "users": "3",
        "items": "3",
        "items without text": "1",
        "repeats of a user's item": "20.0%",
        "rows tied in time": "40.0%",
    }


JSON_LINES = "\n".join(json.dumps(dict(zip(HEADER, row, strict=True))) for row in ROWS).replace('"1.10"', "1.10")
TYPED = pd.DataFrame(ROWS, columns=HEADER).astype({"Quantity": int})
TYPED["Date"] = pd.to_datetime(TYPED["Date"], format="ISO8601")
SAVED = {
    "semicolons.csv": delimited(delimiter=";", quoting=csv.QUOTE_ALL),
    "tabs.txt": delimited(delimiter="\t"),
    "unquoted.tsv": "\n".join(map("\t".join, [HEADER, *ROWS])),
    "bom.csv": "\ufeff" + delimited(),
    "header.csv": delimited([[f" {name.upper()} " for name in HEADER], *ROWS]),
    "title.csv": "Orders; by customer\nCustomer,all\n\n" + delimited(),
    "gaps.csv": delimited([[*HEADER, ""], [], *ROWS[:3], [""] * 5, HEADER, *[[*row, ""] for row in ROWS[3:]]]),
    "breaks.csv": delimited([HEADER, *[[cell.replace("Big ", "Big\r\n") for cell in row] for row in ROWS]]),
    "a.csv.gz": gzip.compress(delimited().encode()),
    "a.jsonl": JSON_LINES,
    "a.jsonl.gz": gzip.compress(JSON_LINES.encode()),
    "a.parquet": parquet(),
    "a.parquet.gz": gzip.compress(parquet()),
    "array.json": "[\n" + JSON_LINES.replace("\n", ",\n") + "]",
    "a.csv.bz2": bz2.compress(delimited().encode()),
    "a.CSV.XZ": lzma.compress(delimited().encode()),
    "a.zip": zipped(**{"export/a.jsonl": JSON_LINES, "__MACOSX/export/._a.jsonl": "junk"}),
    "unicode.txt": delimited(delimiter="\t").encode("utf-16"),
    "total.csv": delimited([HEADER, *ROWS, ["Grand Total", "3", "", "11", "5 dates"], []]),
    "joined.csv": "\ufeff" + delimited([HEADER, *ROWS[:3]]) + "\ufeff" + delimited([HEADER, *ROWS[3:]]),
    "colons.dat": "\n".join(map("::".join, [HEADER, *ROWS])),
    "a.xlsx": workbook(Notes=TYPED[["Quantity"]], Orders=TYPED),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_clean_result(prepare, name):
    assert prepare(SAVED[name], *OPTIONS, name=name) == (0, EXPECTED)


@pytest.mark.parametrize("separator", ["::", "\t", ";"])
def test_a_file_with_no_header(prepare, separator):
    content = "\n".join(map(separator.join, ROWS))
    assert prepare(content, *OPTIONS, f"--columns={','.join(HEADER)}", name="ratings.dat") == (0, EXPECTED)


def test_a_folder_of_parquet_parts(tmp_path):
    Path("parts").mkdir()
    Path("parts/_SUCCESS").touch()
    TYPED[:5].to_parquet("parts/part-0.parquet")
    TYPED[5:].to_parquet("parts/part-1.parquet")
    assert main(["prepare", "parts", *OPTIONS, "--output=shop"]) == 0
    assert Path("shop/shop.inter").read_text() == EXPECTED["shop.inter"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.parametrize("name", ["tabs.txt", "a.jsonl.gz", "a.parquet", "a.xlsx", "a.zip"])
def test_a_pipe_is_read_once(monkeypatch, name):
    content = SAVED[name] if isinstance(SAVED[name], bytes) else SAVED[name].encode()
    os.mkfifo(name)
    threading.Thread(target=Path(name).write_bytes, args=[content], daemon=True).start()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert main(["prepare", name, *OPTIONS, "--output=a/shop"]) == 0
    assert main(["prepare", "-", f"--format={name.partition('.')[2]}", *OPTIONS, "--output=b/shop"]) == 0
    assert Path("a/shop/shop.inter").read_text() == Path("b/shop/shop.inter").read_text() == EXPECTED["shop.inter"]


def test_a_tilde_is_the_home_folder(monkeypatch, tmp_path):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "a.csv").write_text("u,i,title\na,x,Mug\n")
    assert main(["prepare", "~/a.csv", "--items=~/a.csv", "--user=u", "--item=i", "--output=~/d"]) == 0
    assert (tmp_path / "d" / "d.item").read_text().endswith("x\tMug\n")


def test_another_encoding_names_the_option(prepare, capsys):
    encoding = "cp1252"
    assert prepare(delimited().encode(encoding), *OPTIONS) == (2, {})
    assert f"--encoding={encoding}" in capsys.readouterr().err
    assert prepare(delimited().encode(encoding), *OPTIONS, f"--encoding={encoding}") == (0, EXPECTED)


@pytest.mark.parametrize(
    ("option", "times"),
    [
        ("--duplicates=keep", "5 1 5 9 2 3 4"),
        ("--duplicates=same_time", "5 1 9 2 3 4"),
        ("--duplicates=first", "1 2 3 4"),
        ("--duplicates=last", "9 2 3 4"),
        ("--at_most=t:3", "1 2 3"),
        ("--k_core=2", "5 1 5 9"),
    ],
)
def test_filters(prepare, option, times):
    content = "u,i,t\na,x,5\na,x,1\na,x,5\na,x,9\na,y,2\nb,y,3\nb,z,4\n"
    _, files = prepare(content, "--user=u", "--item=i", "--time=t", option)
    assert [line.split("\t")[2] for line in files["shop.inter"].splitlines()[1:]] == times.split()


def test_text_from_an_item_file(prepare, tmp_path, capsys):
    (tmp_path / "items.csv").write_text("Brand Name;sku;Title\nAcme;y;Mug\nAcme;unsold;Pan\n")
    options = ["--user=u", "--item=i", f"--items={tmp_path / 'items.csv'}", "--text=title,brand_name"]
    assert prepare("u,i\na,x\na,y\n", *options)[1] == {
        "shop.inter": "user_id:token\titem_id:token\na\tx\na\ty\n",
        "shop.item": "item_id:token\ttitle:token_seq\tbrand_name:token_seq\nx\t\t\ny\tMug\tAcme\n",
    }
    assert "1 items have no text" in capsys.readouterr().err
    assert prepare("u,i\na,z\n", *options)[0] == 2
    assert "has none of the items" in capsys.readouterr().err


def test_an_earlier_item_file_is_set_aside(prepare):
    prepare(delimited(), *OPTIONS)
    _, files = prepare("u,i\na,x\n", "--user=u", "--item=i")
    assert files == {"shop.inter": "user_id:token\titem_id:token\na\tx\n", "shop.item.old": EXPECTED["shop.item"]}


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", "", [], "is empty"),
        ("a.csv", "u,i\n", [], "no rows are left"),
        ("a.csv", "u,i,t\na,x,\n", ["--time=t"], "1 dropped as 'no t'"),
        ("a.csv", "u,i\na,x\n", ["--k_core=2"], "1 dropped as 'outside the 2-core'"),
        ("a.csv", "u,i,Rating\na,x,1\n", ["--at_least=ratin:1"], "Did you mean 'Rating'?"),
        ("a.csv", "u,i,i\na,x,y\n", [], "fits the columns"),
        ("a.csv", 'u,i,d\na,x,"two\nlines"\nb,y,one, two\n', [], "line 4: 4 cells"),
        ("a.csv", 'u,i\na,x\nb,"y\nc,z\n', [], "line 3: this row cannot be read"),
        ("a.csv", 'u,i\na,"x\ny"\n', [], "line 2: the i 'x\\ny' holds a tab or a line break"),
        pytest.param("a.csv", "u,i\na," + "x" * 200_000, [], "at most 131,072 characters", id="long cell"),
        pytest.param("a.tsv", "u\ti\na\t" + "x" * 200_000, [], "at most 131,072 characters", id="long tsv cell"),
        ("a.csv", "u,i,t\na,x,01/02/2024\n", ["--time=t"], "--date_order=dmy"),
        ("a.csv", "u,i,t\na,x,1\n", ["--time=t", "--time_format=%Q"], "not a strptime format"),
        ("a.csv", "u,i\na,x\n", ["--encoding=utf-9"], "not an encoding"),
        ("a.jsonl", '{"u": 1, "i": 2}\n{"u": 1,\n', [], "line 2: not JSON"),
        ("a.json", '[{"u": 1, "i": 2}, 3]', [], "object 2: not a JSON object"),
        ("a.parquet", "u,i\na,x\n", [], "not a whole Parquet file"),
        ("a.jsonl", '{"u": 1, "i": ["x"]}\n{"u": 1, "i": ["x", "y"]}', [], "line 2: 'i' holds a list"),
        ("a.csv", 'u,i\na,"[1, 2]"\n', [], "line 2: 'i' holds a list"),
        ("a.inter", "u:token\ti:token_seq\na\tx y\n", [], "line 2: 'i' holds a list"),
        pytest.param("a.pq", pd.DataFrame({"u": [1], "i": [[0, 1]]}).to_parquet(), [], "holds a list", id="lists"),
        ("a.csv", "196,242\n186,302\n", [], "name its columns with --columns"),
        ("a.csv", "196,242\n186,302\n", ["--user=196", "--item=242"], "line 1: '196', '242' looks like a row"),
        ("a.csv", "u,i,5\nu,j,4\n", [], "line 1: 'u', 'i', '5' looks like a row"),
        ("a.csv", "a,x,5\n", ["--columns=u,i,r,t"], "3 cells, but 4 columns"),
        pytest.param("a.zip", zipped(a="u,i", b="u,i"), [], "holds 2 files ['a', 'b']", id="two members"),
        ("a.zip", "u,i", [], "not a whole zip file"),
        ("a.csv.bz2", "u,i", [], "not a whole bzip2 file"),
        ("a.csv.xz", "u,i", [], "not a whole xz file"),
        pytest.param("a.xlsx", workbook(A=TYPED, B=TYPED), OPTIONS, "Name one with --sheet", id="two sheets"),
        ("a.xls", "u,i", [], "as CSV or .xlsx"),
        ("a.xlsx", "PK", [], "not a whole workbook"),
    ],
)
def test_a_refusal_says_why_and_changes_nothing(prepare, capsys, name, content, options, message):
    prepare(delimited(), *OPTIONS)
    assert prepare(content, "--user=u", "--item=i", *options, name=name) == (2, EXPECTED)
    assert message in capsys.readouterr().err


def test_an_input_is_never_overwritten(prepare, tmp_path, capsys):
    prepare(delimited(), *OPTIONS)
    assert prepare(delimited(), *OPTIONS, f"--items={tmp_path / 'shop/shop.item'}") == (2, EXPECTED)
    assert "would overwrite" in capsys.readouterr().err


def test_an_id_that_may_be_missing_is_kept_with_a_warning(prepare, capsys):
    _, files = prepare("u,i\n7,x\nNA,x\n", "--user=u", "--item=i")
    assert files["shop.inter"].endswith("\n7\tx\nNA\tx\n")
    assert "a missing value" in capsys.readouterr().err


def test_an_id_that_a_spreadsheet_has_rounded_is_refused(capsys):
    Path("log.csv").write_text("u,i\n7,x\n1.23E+11,x\n")
    assert main(["prepare", "log.csv", "--user=u", "--item=i", "--output=data/shop"]) != 0
    assert "line 3: the u '1.23E+11' has been rounded" in capsys.readouterr().err


def test_help_needs_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "recbole_vq", "prepare", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--k_core" in result.stdout
    assert "pandas" not in result.stderr


def test_a_nul_that_json_can_hold_never_reaches_an_atomic_file(tmp_path, capsys):
    path, options = tmp_path / "a.jsonl", ["--user=u", "--item=i", "--text=t", f"--output={tmp_path / 'shop'}"]
    path.write_text(json.dumps({"u": "1", "i": "A", "t": "Big\x1b mug\0\0"}))
    assert main(["prepare", str(path), *options]) == 0
    assert (tmp_path / "shop" / "shop.item").read_text().endswith("A\tBig mug\n")
    path.write_text(json.dumps({"u": "1", "i": "A\0", "t": "mug"}))
    assert main(["prepare", str(path), *options]) == 2
    assert "a NUL" in capsys.readouterr().err
