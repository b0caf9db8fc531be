import csv
import gzip
import random

import numpy as np
import pandas as pd
import pytest

from recbole_vq.corpus.readers import text
from recbole_vq.corpus.readers.atomic import read_atomic, read_header, write_atomic
from recbole_vq.errors import DataError

TYPES = {"id": "token", "title": "token_seq", "score": "float", "vector": "float_seq"}
HEADER = "\t".join(f"{name}:{kind}" for name, kind in TYPES.items())
AWKWARD = ["007", "7", "7.0", "NA", "null", "nan", '"Heat" (1995)', '"open', 'shut"', "a  b", "书", "a\u2028b", "#", ""]


def random_rows(rng):
    scores = [np.nan, 0.0, 1e22, rng.uniform(-1, 1), 1.6e9 + rng.random()]
    return [
        (rng.choice(AWKWARD[:-1]), rng.choice(AWKWARD), rng.choice(scores), rng.choice(["0.5 1e-3", ""]))
        for _ in range(rng.randint(1, 30))
    ]


@pytest.mark.parametrize("seed", range(40))
def test_reads_what_was_typed_however_it_was_saved(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(text, "BLOCK_LENGTH", rng.choice([1, 50, 10_000]))
    rows, lines, numbers = random_rows(rng), [""] * rng.randint(0, 2) + [HEADER + "\t" * rng.randint(0, 1)], []
    for row in rows:
        lines += rng.choices(["", " ", "\t\t\t"], k=rng.randint(0, 2))
        cells = [row[0], row[1], "" if np.isnan(row[2]) else repr(row[2]), row[3]]
        line = "\t".join(rng.choice(["", " "]) + cell + rng.choice(["", " "]) for cell in cells)
        lines.append(rng.choice([line, line + "\t\t", line.rstrip()]))
        numbers.append(len(lines))
    newline = rng.choice(["\n", "\r\n"])
    path = tmp_path / "a.item"
    path.write_bytes((rng.choice(["", "\ufeff"]) + newline.join(lines) + rng.choice(["", newline])).encode())

    assert read_header(path) == TYPES
    expected = pd.DataFrame(rows, columns=list(TYPES), index=numbers)
    pd.testing.assert_frame_equal(read_atomic(path), expected, check_exact=True)


@pytest.mark.parametrize("seed", range(5))
def test_what_is_written_reads_back(tmp_path, seed):
    frame = pd.DataFrame(random_rows(random.Random(seed)), columns=list(TYPES))
    write_atomic(tmp_path / "a.item", frame, TYPES)
    pd.testing.assert_frame_equal(read_atomic(tmp_path / "a.item").reset_index(drop=True), frame, check_exact=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"u:token\tt:float\na\t1\t\n\nb\t2\t\tx\n", "line 4: 4 cells under a header of 2"),
        (b"u:token\tt:float\na\t1\nb\t2020-01-01\nc\tx\n", "line 3: '2020-01-01' in the float field 't'"),
        (b"user\titem\n", "line 1: the header cell 'user'"),
        (b"u:token\ti:int\n", "'i:int' is not name:type"),
        (b"u:token\tu:float\n", "names 'u' twice"),
        (b"u:token,i:token\na,b\n", "field_separator"),
        (b"u:token\na\ncaf\xe9\n", "line 3: not utf-8 text.*--encoding"),
        (b"u:token\na\0\n", "line 2: a NUL"),
        ("u:token\na\n".encode("utf-16")[:-1], "is not utf-16 text"),
    ],
)
def test_faults_name_the_file_and_line(tmp_path, content, message):
    (tmp_path / "a.inter").write_bytes(content)
    with pytest.raises(DataError, match=f"a.inter.*{message}"):
        read_atomic(tmp_path / "a.inter")


def test_columns_separator_and_encoding(tmp_path):
    path = tmp_path / "a.inter"
    path.write_text("u:token;t:float;i:token\ncafé;unread;1\ncafé;;2\n", encoding="cp1252")
    frame = read_atomic(path, columns=["i", "u"], separator=";", encoding="cp1252")
    assert frame.to_dict("list") == {"u": ["café", "café"], "i": ["1", "2"]}
    with pytest.raises(DataError, match="no field 'rating'"):
        read_atomic(path, columns=["rating"], separator=";", encoding="cp1252")


def test_repeated_ids_share_one_object_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_LENGTH", 20)
    (tmp_path / "a.inter").write_text("u:token\n" + "first\nsecond\n" * 20)
    assert len(set(map(id, read_atomic(tmp_path / "a.inter")["u"]))) == 2


def test_short_rows_are_reported(tmp_path, caplog):
    (tmp_path / "a.inter").write_text("u:token\ti:token\na\tb\nc d\n")
    assert read_atomic(tmp_path / "a.inter")["i"].tolist() == ["b", ""]
    assert "the first on line 3" in caplog.text


def test_the_line_limit(tmp_path):
    path = tmp_path / "a.inter"
    path.write_text("u:token\n" + "x" * text.MAX_LINE_LENGTH + "\n")
    assert len(read_atomic(path)["u"][2]) == text.MAX_LINE_LENGTH
    path.write_text("u:token\na\n" + "x" * (text.MAX_LINE_LENGTH + 1))
    with pytest.raises(DataError, match="line 3: longer than the limit"):
        read_atomic(path)


def test_a_cut_gzip_file_is_refused(tmp_path):
    (tmp_path / "a.inter.gz").write_bytes(gzip.compress(b"u:token\na\n")[:-6])
    with pytest.raises(DataError, match="not a whole gzip file"):
        read_atomic(tmp_path / "a.inter.gz")


def test_a_cell_that_cannot_be_written_leaves_the_old_file(tmp_path):
    path = tmp_path / "a.item"
    path.write_text("old")
    with pytest.raises(DataError, match="a tab, a line break"):
        write_atomic(path, pd.DataFrame({"id": ["a", "b\nc"]}), {"id": "token"})
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_quotes_that_break_csvs_rules_are_text_and_pointed_out(tmp_path, caplog):
    path = tmp_path / "a.item"
    path.write_text('id:token\ttitle:token_seq\na\t"Heat"\nb\t"Ruler, 12"" steel"\nc\t"A" and "B"\n')
    assert read_atomic(path)["title"].tolist() == ['"Heat"', '"Ruler, 12"" steel"', '"A" and "B"']
    assert "1 cells look quoted as in CSV, the first on line 3" in caplog.text


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
@pytest.mark.parametrize("title", ['12" rule', '"Heat"', "by\n Acme", "pen\tblue", 'a\t"b"\r\n\nc\td', "plain"])
def test_a_file_that_pandas_wrote(tmp_path, quoting, title):
    frame = pd.DataFrame({"id:token": ["a", "b"], "title:token_seq": [title, "Mug, big"], "price:float": [1.5, None]})
    frame.to_csv(tmp_path / "a.item", sep="\t", index=False, quoting=quoting)
    read = read_atomic(tmp_path / "a.item")
    assert read["title"].tolist() == [" ".join(title.split()), "Mug, big"]
    assert (read["id"].tolist(), read["price"][2], read.index[1]) == (["a", "b"], 1.5, 3 + title.count("\n"))


@pytest.mark.parametrize("titles", [['"Heat"', "b"], ['"Hi, all"', "b"], ['"A ""B"""', '""'], ['"open', 'shut"']])
def test_titles_in_quotes_read_back(tmp_path, titles):
    write_atomic(tmp_path / "a.item", pd.DataFrame({"id": ["a", "b"], "t": titles}), {"id": "token", "t": "token_seq"})
    assert read_atomic(tmp_path / "a.item")["t"].tolist() == titles


@pytest.mark.parametrize("kind", [object, "string[pyarrow]", "category"])
def test_tokens_are_written_alike_from_any_type_of_column(tmp_path, kind):
    frame = pd.DataFrame({"id": ["007", "书", None], "none": [None] * 3}, dtype=kind)
    frame = frame.assign(count=[1, 2, 2**60], mixed=[1, "x", 1.5])
    write_atomic(tmp_path / "a.item", frame, dict.fromkeys(frame, "token"))
    lines = (tmp_path / "a.item").read_text("utf-8").splitlines()
    assert lines[1:] == ["007\t\t1\t1", "书\t\t2\tx", f"\t\t{2**60}\t1.5"]
