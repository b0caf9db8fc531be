import random
from collections import Counter

import pytest
from planted import write_files

from recbole_vq import Config, SettingsError, create_dataset, data_preparation

HEADER = "user_id:token\titem_id:token\ttimestamp:float"
LISTS = "user_id:token\titem_id_list:token_seq\titem_id:token"


def loaders(model="SASRec", **settings):
    config = Config(model, config_dict=settings)
    return data_preparation(config, create_dataset(config))


def rows_of(dataset, interaction):
    lists, targets = (dataset.id2token("item_id", interaction[name].numpy()) for name in ("item_id_list", "item_id"))
    return Counter((" ".join(row[row != "[PAD]"]), item) for row, item in zip(lists, targets, strict=True))


def prefixes(sessions, window):
    return [
        (n, " ".join(s[:end][-window:]), s[end]) for n, s in enumerate(sessions) for end in range(len(s) - 1, 0, -1)
    ]


@pytest.mark.parametrize("ids", ["running", "restarting", "session"])
@pytest.mark.parametrize(("seed", "window"), [(0, 20), (1, 20), (2, 4), (3, 3)])
def test_each_prefix_row_is_one_target(tmp_path, ids, seed, window):
    rng = random.Random(seed)
    sessions = [rng.choices("abcdefgh", k=rng.randint(2, 9)) for _ in range(30)]
    rows = prefixes(sessions, window)
    cut = sum(len(session) - 1 for session in sessions[:20])
    if ids != "session":
        rows = [(n - cut * (n >= cut and ids == "restarting"), *row[1:]) for n, row in enumerate(rows)]
    parts = {"train_inter": rng.sample(rows[:cut], cut), "test_inter": rows[cut:]}
    files = write_files(tmp_path, "d", **{name: [LISTS, *part] for name, part in parts.items()})
    train, _, test = loaders(**files, benchmark_filename="train,test", MAX_ITEM_LIST_LENGTH=window)
    assert rows_of(test.dataset, train.dataset.inter_feat) == Counter(row[1:] for row in rows[:cut])
    tested = sum((rows_of(test.dataset, batch.interaction) for batch in test), Counter())
    assert tested == Counter(row[1:] for row in rows[cut:])
    assert test.positives.nnz == len(rows) - cut


def test_training_on_more_than_the_files_rows_is_said(tmp_path):
    parts = {"train_inter": [LISTS, ("u", "a b c", "d"), ("v", "b c", "a")], "test_inter": [LISTS, ("w", "a", "b")]}
    test = loaders(**write_files(tmp_path, "d", **parts), benchmark_filename="train,test")[2]
    assert "has 2 rows, and 3 items occur only within their histories" in test.dataset.warnings[0]


@pytest.mark.parametrize("third", ["dev", "copy"])
@pytest.mark.parametrize(
    ("train", "dev"),
    [([HEADER, ("u", "a", 1), ("u", "b", 2)], [HEADER, ("u", "c", 3)]), ([LISTS, "uab"], [LISTS, ("u", "a b", "c")])],
)
def test_a_validation_file_that_is_also_the_test_file(tmp_path, train, dev, third):
    train = [train[0], *map(tuple, train[1:])]
    files = write_files(tmp_path, "d", train_inter=train, dev_inter=dev, copy_inter=dev)
    _, valid, test = loaders("BPR", **files, benchmark_filename=["train", "dev", third])
    for loader in (valid, test):
        assert loader.dataset.id2token("item_id", loader.positives.indices).tolist() == ["c"]
        assert sorted(loader.dataset.id2token("item_id", loader.hidden.indices)) == ["a", "b"]
    assert "also the test file" in test.dataset.warnings[0]


def test_a_training_file_alone(tmp_path):
    files = write_files(tmp_path, "d", train_inter=[LISTS, ("u", "a", "b"), ("u", "a b", "c")])
    train, valid, test = loaders(**files, benchmark_filename=["train"], user_inter_num_interval="[5,inf)")
    assert (len(train.dataset), len(valid.users), len(test.users)) == (2, 0, 0)
    assert "user_inter_num_interval has no effect" in test.dataset.warnings[0]
    with pytest.raises(SettingsError, match="cannot be held out"):
        loaders(**files, benchmark_filename=["train", "train"])
