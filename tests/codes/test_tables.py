"""Files of codes, and the report on a table against a count over every pair."""

import gzip
import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from recbole_vq import DataError
from recbole_vq.codes.aspects import aspects_of
from recbole_vq.codes.report import report_on
from recbole_vq.codes.tables import read_code_table, write_code_table
from recbole_vq.corpus.readers.preparing import read_to_prepare
from recbole_vq.corpus.rows import corpus_of_table


def test_letters_format_comes_back_as_it_went_in():
    letter = {"0": ["<a_128>", "<b_255>"], '茶 "7"': ["<a_0>", "<b_9>"]}
    Path("index.json.gz").write_bytes(gzip.compress(json.dumps(letter).encode()))
    table = read_code_table(Path("index.json.gz"))
    assert (table.ids, table.codes.tolist()) == ([*letter], [[128, 255], [0, 9]])
    write_code_table(Path("again.json"), *table)
    assert json.loads(Path("again.json").read_text()) == letter


def test_each_of_many_positions_has_a_name_of_its_own():
    write_code_table(Path("long.json"), ["A"], np.full((1, 60), 7))
    [tokens] = json.loads(Path("long.json").read_text()).values()
    assert len({*tokens}) == 60 and tokens[25:28] == ["<z_7>", "<aa_7>", "<ab_7>"]
    assert read_code_table(Path("long.json")).codes.tolist() == [[7] * 60]


def test_an_array_follows_the_listed_items_or_their_numbers_or_the_ids_of_an_export():
    path = Path("item_codes.npy")
    np.save(path, np.arange(6).reshape(3, 2))
    table = read_code_table(path)
    assert table.rows_of(["C", "A"], pd.Index([*"ABC"]), path).tolist() == [2, 0]
    assert table.rows_of(["2", "0", "3"], None, path).tolist() == [2, 0, -1]
    with pytest.raises(DataError, match="has 3 rows, and the data set lists 2"):
        table.rows_of(["A"], pd.Index([*"AB"]), path)
    with pytest.raises(DataError, match="the id 'A' is not one"):
        table.rows_of(["A"], None, path)
    Path("item_ids.json").write_text('["C", "B", "A"]')
    assert read_code_table(path).rows_of(["C", "A"], pd.Index([*"ABC"]), path).tolist() == [0, 2]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "no file of codes"),
        ('{"A": [1],\n "B": [2', "line 2: not JSON"),
        ("{}", "holds no codes"),
        ('{"A": [1, 2], "B": [3]}', "'B' has 1 positions, and the item 'A' has 2"),
        ('{"A": ["<a_1>", "b2"]}', "the item 'A' has .* no code"),
        ('{"A": [1.5]}', "no code"),
        ('{"A": [1], "B": ["<a_256>"]}', "'B' has the code 256.* 0 to 255"),
        ("[[1], [-1]]", "row 1 has the code -1"),
        ('{"A": [1], "A": [2]}', "names the item 'A' 2 times"),
        (np.ones((2, 2)), "holds float64"),
        (np.arange(4), r"shape \(4,\)"),
        (np.array([[{}]]), "cannot read codes"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(content, words):
    path = Path("codes.npy" if isinstance(content, np.ndarray) else "codes.json")
    if isinstance(content, np.ndarray):
        np.save(path, content)
    elif content:
        path.write_text(content)
    with pytest.raises(DataError, match=words) as caught:
        read_code_table(path)
    assert path.name in str(caught.value)


def test_the_report_equals_a_count_over_every_pair():
    random = np.random.default_rng(0)
    count = 40
    words = [{*random.choice([*"abcdefgh"], item % 4)} for item in range(count)]
    items = pd.DataFrame({"item": [f"i{item}" for item in range(count)], "title": [*map(" ".join, words)]})
    items = items.assign(brand=random.choice(["Acme", "Bolt", ""], count), price=random.permutation(count))
    items["tags"] = ["|".join(random.choice([*"xyz"], 2, replace=False)) for _ in range(count)]
    events = pd.DataFrame({"user": random.integers(15, size=200), "item": [*items["item"]] * 5})
    options = {"user": "user", "item": "item", "items": items, "text": "title", "attributes": "brand,price,tags"}
    corpus = corpus_of_table(read_to_prepare(events, "out", options), {})
    assert corpus.items.ids == [*items["item"]]
    codes = random.integers(3, size=(count, 3), dtype=np.uint8)
    report = report_on(codes, corpus.items.ids, corpus.items.texts, aspects_of(corpus))

    rarity = {word: np.log((1 + count) / sum(word in own for own in words)) for word in set().union(*words)}
    vectors = {
        "text": [{word: rarity[word] for word in own} for own in words],
        "brand": [{brand: 1} if brand else {} for brand in items["brand"]],
        "price": [{price // 4: 1} for price in items["price"]],
        "tags": [dict.fromkeys(tags.split("|"), 1) for tags in items["tags"]],
        "behaviour": [dict.fromkeys(events["user"][events["item"] == item], 1) for item in items["item"]],
    }

    def cosine(one, other):
        lengths = np.linalg.norm([*one.values()]) * np.linalg.norm([*other.values()])
        return sum(value * other.get(key, 0) for key, value in one.items()) / lengths

    shared = {"nothing (any pair)": [], "a": [0], "b": [1], "c": [2], "the first 2": [0, 1]}
    shared["the whole code"] = [0, 1, 2]
    assert [*report.likeness.index] == [*shared]
    for name, positions in shared.items():
        pairs = [pair for pair in combinations(range(count), 2) if np.array_equal(*codes[[*pair]][:, positions])]
        means = [np.mean([cosine(own[i], own[j]) for i, j in pairs if own[i] and own[j]]) for own in vectors.values()]
        assert report.likeness.loc[name, ["pairs", *vectors]].tolist() == pytest.approx([len(pairs), *means], abs=1e-6)

    colliding = {f"i{item}" for pair in pairs for item in pair}
    assert {*report.collisions["item_id"]} == colliding
    assert report.collisions.groupby("group").size().is_monotonic_decreasing
    shares = np.bincount(codes[:, 1]) / count
    assert report.positions.loc["b"].tolist() == pytest.approx([3, -shares @ np.log2(shares), shares.max()])
    assert f"40 items, 3 positions, {len({*map(tuple, codes)})} distinct codes" in report.text()
    first = report.collisions.iloc[0]
    assert f"{first['item_id']}  {first['text']}".rstrip() in report.text()
