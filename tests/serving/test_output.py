import csv
import io
from pathlib import Path

import pandas as pd
import pytest

from recbole_vq import SettingsError
from recbole_vq.serving.output import write_csv, write_tables


def columns(table):
    return {name: column.to_numpy() for name, column in table.items()}


TABLE = pd.DataFrame({"item_id": ["007", "NA"], "rank": [1, 2], "score": [0.5, -1.0], "text": ['a, "b"', "小"]})


def test_a_formula_stays_text_and_nothing_else_changes():
    formulas, plain = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\tx", "-1+1"], ["-5", "-1.5", "a=b", "", "a\n=1"]
    file = io.StringIO()
    write_csv(iter([columns(pd.DataFrame({"text": formulas + plain, "score": -1.0}))]), file)
    rows = [*csv.reader(io.StringIO(file.getvalue()))][1:]
    assert rows == [[text, "-1.0"] for text in [*(f"'{text}" for text in formulas), *plain]]


@pytest.mark.parametrize("name", ["a.csv", "a.CSV.gz", "new/a.parquet"])
def test_tables_make_one_file(name):
    write_tables(map(columns, [TABLE[:0], TABLE[:1], TABLE[1:]]), Path(name))
    as_text = {"dtype": {"item_id": str}, "keep_default_na": False}
    pd.testing.assert_frame_equal(pd.read_parquet(name) if "parquet" in name else pd.read_csv(name, **as_text), TABLE)


def test_an_interrupted_stream_leaves_the_earlier_file():
    def tables():
        yield columns(TABLE)
        raise KeyboardInterrupt

    Path("a.csv").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_tables(tables(), Path("a.csv"))
    assert [path.read_text() for path in Path().iterdir()] == ["earlier"]


def test_another_format_is_refused():
    with pytest.raises(SettingsError, match="ends in .csv"):
        write_tables(iter([columns(TABLE)]), Path("a.xlsx"))
