"""Typed formats give the cells that their owner sees."""

import io
import uuid
import zipfile
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recbole_vq import DataError
from recbole_vq.corpus.readers import text
from recbole_vq.corpus.readers.formats import open_table
from recbole_vq.corpus.readers.logs import read_log

IDS = {"user": "u", "item": "i"}
TIMED = IDS | {"time": "t"}


def cells(given):
    table = open_table(given, expected=["u", "i"])
    return table.read(table.columns).to_numpy().tolist()


def part(path, **columns):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


def test_parts_are_read_in_their_numbers_order_each_by_its_own_types():
    part("log/part.0.parquet", u=[7], i=pa.nulls(1))
    for number in range(1, 12):
        part(f"log/part.{number}.parquet", i=[number + 0.5], u=["007"], note=["new"])
    assert cells("log") == [["7", "", ""], *(["007", f"{number}.5", "new"] for number in range(1, 12))]


def test_the_keys_in_folders_names_stay_as_typed():
    for number, key in enumerate(["007", "7", "__HIVE_DEFAULT_PARTITION__", "a%2Fb"]):
        part(f"log/u={key}/0.parquet", i=[number])
    assert sorted(cells("log")) == [["0", "007"], ["1", "7"], ["2", ""], ["3", "a/b"]]
    assert read_log("log", {"user": "u", "item": "i"}).report.dropped == {"no u": 1}


@pytest.mark.parametrize("log", ["_delta_log/0.json", ".hoodie/hoodie.properties", "metadata/v1.metadata.json"])
@pytest.mark.parametrize("folder", ["log", "log/day=1"])
def test_a_table_whose_files_hold_deleted_rows_is_refused(log, folder):
    part("log/day=1/0.parquet", u=[1], i=[2])
    part(f"log/{log}", u=[1])
    with pytest.raises(DataError, match="deleted rows"):
        cells(folder)


def test_decimal_and_uuid_ids():
    key = uuid.UUID(int=2**100 + 7)
    numbers = [Decimal(0), Decimal(10**27 + 1), Decimal("1.5")]
    part("a.parquet", u=pa.array([key.bytes, None, key.bytes], pa.uuid()), i=pa.array(numbers, pa.decimal128(38, 10)))
    assert cells("a.parquet") == [[str(key), "0"], ["", str(10**27 + 1)], [str(key), "1.5000000000"]]
    assert cells(pd.DataFrame({"u": [key], "i": [Decimal("17.00")]})) == [[str(key), "17"]]


def test_a_column_that_cannot_be_read_is_named():
    part("a.parquet", u=[1], i=[b"\xff"])
    with pytest.raises(DataError, match="'i' cannot be read"):
        cells("a.parquet")


class OtherFrame:
    """Like a frame of Polars, it has Arrow's stream and views of strings."""

    def __arrow_c_stream__(self, requested_schema=None):
        items = pa.DictionaryArray.from_arrays(pa.array([1, 0], pa.uint32()), pa.array(["x", "y"], pa.string_view()))
        times = pa.array([0, 1500], pa.timestamp("ms", "Asia/Tokyo"))
        return pa.table({"u": pa.array(["007", "7"], pa.string_view()), "i": items, "t": times}).__arrow_c_stream__()


def test_any_frame_that_speaks_arrow():
    log = read_log(OtherFrame(), TIMED)
    assert log.events.to_numpy().tolist() == [["007", "y", 0], ["7", "x", 1.5]]
    assert log.recipe.times_are == "zoned"


@pytest.mark.parametrize("kind", [object, "category"])
def test_datetimes_after_a_date_keep_their_times_of_day(kind):
    times = pd.Series([date(1970, 1, 2), datetime(1970, 1, 2, 0, 1), None], dtype=object).astype(kind)
    assert read_log(pd.DataFrame({"u": "a", "i": "x", "t": times}), TIMED).events["timestamp"].tolist() == [
        86400,
        86460,
    ]


@pytest.mark.parametrize("column", "uit")
def test_a_float32_that_has_lost_digits_is_refused(column):
    rows = pd.DataFrame({"u": [1, 2], "i": [3, 4], "t": [5, 6]}, dtype=np.float32)
    assert read_log(rows, TIMED).events.to_numpy().tolist() == [["1", "3", 5], ["2", "4", 6]]
    rows.loc[1, column] = np.float32(1_700_000_001)
    with pytest.raises(DataError, match=f"row 2: '{column}' is a float32"):
        read_log(rows, TIMED)


def sheet(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book, book.active


def test_a_sheet_is_read_as_it_is_shown():
    book, page = sheet(["Orders"], ["u", "i", "title"], [7, 7, "Big_x000D_mug"], [None, 8, "#N/A"], [9, 1.5, True])
    page["A3"].number_format = "00000"
    page.merge_cells("A1:C1")
    page.merge_cells("A3:A4")
    book.save("a.xlsx")
    assert cells("a.xlsx") == [["00007", "7", "Big\rmug"], ["00007", "8", "#N/A"], ["9", "1.5", "true"]]


def test_strict_open_xml():
    sheet(["u", "i"], ["a", 1])[0].save(plain := io.BytesIO())
    spaces = (b"spreadsheetml/%smain", b"officeDocument/%srelationships")
    strict = {b"schemas.openxmlformats.org/" + name % b"2006/": b"purl.oclc.org/ooxml/" + name % b"" for name in spaces}
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile("a.xlsx", "w") as new:
        for name in old.namelist():
            content = old.read(name)
            for pair in strict.items():
                content = content.replace(*pair)
            new.writestr(name, content)
    assert cells("a.xlsx") == [["a", "1"]]


def test_the_binary_workbooks_of_older_excel():
    assert cells(Path(__file__).with_name("orders.xls")) == [["007", "12", "2024-03-15T10:30:00"]]


@pytest.mark.parametrize("spelling", ["%d/%m/%Y %H:%M", "%m/%d/%Y"])
@pytest.mark.parametrize("name", ["a.xlsx", "a.csv"])
def test_dates_that_a_spreadsheet_has_half_swapped_are_refused(name, spelling):
    days = [datetime(2024, 3, day) for day in (5, 11, 13, 25)]
    times = [datetime(2024, day.day, day.month) if day.day <= 12 else day.strftime(spelling) for day in days]
    rows = pd.DataFrame({"u": "a", "i": "x", "t": times})
    rows.to_excel(name, index=False) if name.endswith("xlsx") else rows.to_csv(name, index=False)
    with pytest.raises(DataError, match="4: .*day and month swapped"):
        read_log(name, TIMED)


def test_a_log_whose_spelling_changes_on_the_13th_is_read():
    rows = pd.DataFrame({"u": "a", "i": "x", "t": ["2024-03-05", "2024-03-11", "13/03/2024", "25/03/2024"]})
    expected = [datetime(2024, 3, day, tzinfo=UTC).timestamp() for day in (5, 11, 13, 25)]
    assert read_log(rows, TIMED).events["timestamp"].tolist() == expected


def test_an_unnamed_last_column_may_hold_notes_but_hides_no_shifted_row():
    Path("a.csv").write_text("u,i,,\na,x,checked,\nb,y,,\nc,z\n")
    assert cells("a.csv") == [["a", "x"], ["b", "y"], ["c", "z"]]
    Path("a.csv").write_text("u,i,\nSmith, J,x,\n")
    with pytest.raises(DataError, match="line 2: 4 cells"):
        cells("a.csv")


def test_rows_between_two_stray_quotes_are_pointed_out_but_a_line_break_is_not(caplog):
    Path("a.csv").write_text('u,i,title\na,x,"Big\nmug"\nb,y,"Open\nc,z,Ruler 12"\n')
    assert len(cells("a.csv")) == 2
    assert [message.partition(": ")[0] for message in caplog.messages] == ["a.csv, line 4"]


@pytest.mark.parametrize("good", ["1700000000", "1700000000000", "17", "20240315", "2024-03-15", "15/03/2024 10:30"])
@pytest.mark.parametrize("place", [0, 25])
def test_one_bad_time_is_blamed_on_its_own_row(good, place):
    rows = pd.DataFrame({"u": "a", "i": "x", "t": [good] * place + ["unknown"] + [good] * 20})
    with pytest.raises(DataError, match=f"row {place + 1}: 'unknown'"):
        read_log(rows, TIMED)


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [
        ("a.csv", "u,i\n", "a,x\n"),
        ("a.tsv", "u\ti\n", "a\tx\n"),
        ("a.inter", "u:token\ti:token\n", "a\tx\n"),
        ("a.jsonl", "", '{"u": 1, "i": 2}\n'),
    ],
)
def test_reading_stops_at_the_limit_of_rows(name, header, row, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_LENGTH", 1000)
    Path(name).write_text(header + row * 100)
    assert len(read_log(name, IDS, max_rows=100).events) == 100
    Path(name).write_text(header + row * 11_000 + "too,many,cells\tand\tno\tJSON\n")
    with pytest.raises(DataError, match="at most 100 rows"):
        read_log(name, IDS, max_rows=100)


@pytest.mark.parametrize("layout", ['{"u": 1}\n{"u": "café"}', '[{"u": 1},\n{"u": "café"}]'])
def test_json_in_another_encoding_is_refused_on_its_line(layout):
    Path("a.json").write_text(layout, encoding="cp1252")
    with pytest.raises(DataError, match="a.json, line 2: not utf-8 text.*--encoding=cp1252"):
        cells("a.json")
