from pathlib import Path

import numpy as np
import pytest

from recbole_vq import DataError
from recbole_vq.corpus.readers.ids import basket_numbers, find_id, read_ids


@pytest.mark.parametrize(
    "text", ['007\n12" é\n"a,b"', '\ufeff"007"\r\n\r\n"12"" é",,\r\n,,\r\n "a,b" \r\n', '007\t\r12" é\r"a,b"\r']
)
def test_a_column_of_ids_as_people_save_it(text):
    Path("ids.txt").write_bytes(text.encode())
    assert read_ids(Path("ids.txt")) == ["007", '12" é', "a,b"]


@pytest.mark.parametrize("line", [b"a,5", b"a\t5", b'"a', b"caf\xe9", b"a\0"])
def test_anything_else_is_refused_by_its_line(line):
    Path("ids.txt").write_bytes(b"007\n" + line)
    with pytest.raises(DataError, match="ids.txt, line 2: ") as refusal:
        read_ids(Path("ids.txt"))
    assert "--encoding" not in str(refusal.value)


def test_an_empty_list_gets_a_warning(caplog):
    Path("ids.txt").write_text("\n")
    assert read_ids(Path("ids.txt")) == []
    assert "ids.txt holds no ids" in caplog.text


@pytest.mark.parametrize(
    ("value", "found"),
    [("7", "7.0"), (7, "7.0"), (7.0, "7.0"), ("8.0", "8"), ("9", "9"), ("9.0", "9.0"), ("07", "07"), (5.0, "5")],
)
def test_a_whole_number_is_found_in_either_spelling(value, found):
    assert find_id(value, {"7.0", "8", "9", "9.0", "07.0"}) == found


def test_basket_numbers_never_change():
    assert basket_numbers(["12", "12.0", 12.0, "-3", "C536379"]).tolist() == [12, 12, 12, -3, 3456649196533164158]
    assert len(set(basket_numbers(["012", "12", "9" * 19, "9" * 5000]))) == 4
    first, second, third = basket_numbers(["", "", ""], np.array([1.5, 1.5, 2.0]))
    assert first == second != third


def test_a_basket_keeps_its_number_when_a_spreadsheet_groups_its_digits():
    spellings = ["1536414", "1,536,414", "1.536.414", "1 536 414", "1\u202f536\u202f414", "1'536'414"]
    assert set(basket_numbers(spellings)) == {1536414}
    assert 1536414 not in basket_numbers(["1,536.414", "15,36414", "01,536,414"])
