import pandas as pd
import pytest

from recbole_vq.corpus.readers.items import join_text, read_item_texts
from recbole_vq.errors import DataError


def read(tmp_path, name, content, **options):
    (tmp_path / name).write_text(content, encoding="utf-8")
    return read_item_texts(tmp_path / name, **options)


def test_join_text():
    assert join_text(["Mug", "", " ", "Acme"]) == "Mug. Acme"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'Price,Brand,SKU,Title\n1,Acme,007,"Big\nmug"\n2,,NA,\n'),
        ("a.csv", "```csv\nSKU,Title,Brand\n007,Big mug,Acme\nNA,,\n```\n"),
        ("a.jsonl", '{"id": "007", "title": ["Big", "mug"], "brand": "Acme"}\n{"id": "NA", "title": null}\n'),
        ("a.item", "item_id:token\ta:token_seq\tyear:token\tb:token_seq\n007\tBig mug\t1999\tAcme\nNA\t\t\t\n"),
    ],
)
def test_default_columns(tmp_path, name, content):
    assert read(tmp_path, name, content) == {"007": "Big mug. Acme", "NA": ""}


def test_named_columns_in_the_order_given(tmp_path):
    pd.DataFrame({"No": [1.0, 2.0], "A": [["x", "y"], None], "B": ["p", "q"]}).to_parquet(tmp_path / "a.parquet")
    assert read_item_texts(tmp_path / "a.parquet", item="no", text=["b", "a"]) == {"1": "p. x y", "2": "q"}


@pytest.mark.parametrize(
    "titles", [['"Heat" (1995)', "b"], ['"Open', 'Ruler 12"'], ['"Whole"', 'A 3" nail'], ['"Never shut', "b"]]
)
def test_quotes_in_an_unquoted_tsv_file_are_text(tmp_path, titles):
    content = f"id\ttitle\n1\t{titles[0]}\n2\t{titles[1]}\n"
    assert read(tmp_path, "a.tsv", content) == {"1": titles[0], "2": titles[1]}


def test_a_spreadsheet_tsv_file_is_unquoted(tmp_path):
    content = 'id\ttitle\n1\t"A 3"" nail"\n2\t"Two\nlines"\n'
    assert read(tmp_path, "a.tsv", content) == {"1": 'A 3" nail', "2": "Two lines"}


def test_the_most_frequent_text_wins_then_the_first(tmp_path, caplog):
    content = "id,title\n1,rare\n1,big  mug\n1,big mug\n1,\n1,\n1,\n2,z\n2,a\n"
    assert read(tmp_path, "a.csv", content) == {"1": "big mug", "2": "z"}
    assert "2 items, such as '1', have several texts" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [("code,title\n1,a\n", "Set --item to one of 'code'"), ("id,x\n1,a\n", "Set --text"), ("id,title\n", "no items")],
)
def test_unclear_files_name_the_option(tmp_path, content, message):
    with pytest.raises(DataError, match=message):
        read(tmp_path, "a.csv", content)
