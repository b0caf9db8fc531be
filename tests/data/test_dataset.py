import logging

import numpy as np
import pytest
from planted import write_files

from recbole_vq import Config, DataError, SettingsError, create_dataset, data_preparation
from recbole_vq.plugin.data.split import Stage

HEADER = "user_id:token\titem_id:token\ttimestamp:float"
LISTS = "user_id:token\titem_id_list:token_seq\titem_id:token"


def load(model="MostPop", **settings):
    return create_dataset(Config(model, config_dict=settings))


def staged(dataset):
    """{user: "a b | c | d"}, with a bar wherever the stage changes."""
    split, found = dataset.split, {}
    for at, user in enumerate(dataset.id2token("user_id", split.users)):
        bar = user in found and split.stages[at] != split.stages[at - 1]
        found[user] = f"{found.get(user, '')}{' |' * int(bar)} {dataset.id2token('item_id', split.items[at])}".strip()
    return found


def test_ids_are_exact_and_times_keep_their_order(tmp_path):
    # These times are one float32.
    rows = [("NA", "007", 1700000003), ("NA", "7", 1700000002), ("NA", "0", 1700000001, ""), ("NA", "null", 1700000001)]
    assert staged(load(**write_files(tmp_path, "d", inter=["\ufeff" + HEADER, *rows]))) == {"NA": "0 null | 7 | 007"}


@pytest.mark.parametrize("seed", range(8))
def test_leave_one_out_and_every_familys_rows_match_a_naive_split(tmp_path, seed):
    random = np.random.default_rng(seed)
    rows = [(f"u{random.integers(12)}", f"i{random.integers(30)}", random.integers(20)) for _ in range(70)]
    files = write_files(tmp_path, "d", inter=[HEADER, *rows])
    histories = {}
    for user, item, _ in sorted(rows, key=lambda row: row[2]):
        histories.setdefault(user, []).append(item)
    fingerprints = set()
    for model in ("BPR", "SASRec"):
        config = Config(
            model, config_dict={**files, "exclude_seen": True, "MAX_ITEM_LIST_LENGTH": 4, "eval_batch_size": 5}
        )
        dataset = create_dataset(config)
        train, _, test = data_preparation(config, dataset)
        fingerprints.add(test.fingerprint())
        tested = []
        for batch in test:
            for row, user in enumerate(dataset.id2token("user_id", batch.interaction["user_id"].numpy())):
                *earlier, last = histories[user]
                tested.append(user)
                assert dataset.id2token("item_id", batch.positives[row].indices).tolist() == [last]
                assert set(dataset.id2token("item_id", batch.hidden[row].indices)) == set(earlier)
                if model == "SASRec":
                    listed = dataset.id2token("item_id", batch.interaction["item_id_list"][row].numpy()).tolist()
                    assert listed == (earlier[-4:] + ["[PAD]"] * 4)[:4]
        assert sorted(tested) == sorted(user for user, items in histories.items() if len(items) > 1)
        sizes = [max(1, len(items) - 2) - (model == "SASRec") for items in histories.values()]
        assert len(train.dataset) == sum(sizes)
    assert len(fingerprints) == 1


def test_an_item_file_changes_nobodys_data(tmp_path, caplog):
    rows = [("u", item, time) for time, item in enumerate("abcd")]
    items = ["item_id:token\tclass:token_seq", ("z", "x"), ("c", "x y"), ("a", "y"), ("c", "again")]
    files = write_files(tmp_path, "d", inter=[HEADER, *rows], item=items)
    dataset = load("FDSA", **files)
    assert dataset.describe() == load(**files).describe()
    assert dataset.id2token("class", dataset.item_feat["class"][:, 0].numpy()).tolist() == [
        "[PAD]",
        "y",
        "[PAD]",
        "x",
        "[PAD]",
    ]
    assert "lacks 2 items" in caplog.text
    assert "repeat an id, the first on line 5" in caplog.text


def test_rows_without_an_id_are_dropped_aloud(tmp_path, caplog):
    rows = [("u", "a", 1), ("", "b", 2), ("u", "", 3), ("u", "c", 4)]
    assert staged(load(**write_files(tmp_path, "d", inter=[HEADER, *rows]))) == {"u": "a | c"}
    assert "dropped 2 rows that lack an id, the first on line 3" in caplog.text


def test_filters(tmp_path):
    rows = [("u", "a", 1, 5), ("u", "b", 1, 5), ("u", "a", 2, 5), ("u", "c", 3, 1), ("u", "d", 4, 4), ("v", "a", 1, 5)]
    files = write_files(tmp_path, "d", inter=[HEADER + "\trating:float", *rows])
    filters = {"val_interval": {"rating": "[4,inf)"}, "user_inter_num_interval": "[2,inf)"}
    assert staged(load(**files, **filters, rm_dup_inter="last")) == {"u": "b | a | d"}
    with pytest.raises(DataError, match="removed every interaction"):
        load(**files, item_inter_num_interval="[9,inf)")


@pytest.mark.parametrize(
    ("rows", "model", "message"),
    [
        ([HEADER, ("u", "a", 1), ("u", "b", "")], "BPR", "line 3: timestamp is empty"),
        (["user_id:token\titem_id:token", ("u", "a")], "SASRec", "no timestamp field.*order: FO"),
        (["user:token\titem_id:token", ("u", "a")], "BPR", "no field 'user_id'"),
        ([HEADER], "BPR", "no rows"),
    ],
)
def test_bad_files_are_named(tmp_path, rows, model, message):
    with pytest.raises(DataError, match=f"d.inter.*{message}"):
        load(model, **write_files(tmp_path, "d", inter=rows))


def test_without_times_the_seed_decides_the_split(tmp_path):
    files = write_files(tmp_path, "d", inter=["user_id:token\titem_id:token", *(("u", item) for item in range(30))])
    assert staged(load(**files)) == staged(load("BPR", **files)) != staged(load(**files, seed=1))
    assert staged(load("SASRec", **files, eval_args={"order": "FO"}))["u"].endswith("27 | 28 | 29")


def test_files_split_with_histories(tmp_path):
    files = write_files(
        tmp_path,
        "d",
        train_inter=[LISTS, ("u", "0 1", "2"), ("u", "0", "1")],
        valid_inter=[LISTS, ("u", "0 1 2", "3")],
        test_inter=[LISTS, ("u", "1 2 3", "4"), ("new", "1 5 2", "0")],
    )
    with pytest.raises(DataError, match="--benchmark_filename"):
        load(**files)
    config = Config(
        "SASRec", config_dict={**files, "benchmark_filename": "train,valid,test", "MAX_ITEM_LIST_LENGTH": 2}
    )
    dataset = create_dataset(config)
    assert staged(dataset) == {"u": "0 1 2 | 3 | 4", "new": "1 5 2 | 0"}
    train, _, test = data_preparation(config, dataset)
    assert len(train.dataset) == 2
    assert dataset.id2token("item_id", next(iter(test)).interaction["item_id_list"].numpy()).tolist() == [
        ["2", "3"],
        ["5", "2"],
    ]


def test_a_train_and_a_test_file_of_plain_rows(tmp_path):
    parts = {
        "train_inter": [HEADER, ("u", "b", 2), ("u", "a", 1)],
        "test_inter": [HEADER, ("u", "c", 3), ("u", "d", 4)],
    }
    dataset = load("SASRec", **write_files(tmp_path, "d", **parts), benchmark_filename=["train", "test"])
    assert staged(dataset) == {"u": "a b | c d"}
    assert not data_preparation(dataset.config, dataset)[1]


def test_baskets_and_cutoffs(tmp_path, caplog):
    day = 86400
    rows = [("u", item, time * day) for item, time in zip("abcdea", [1, 2, 3, 3, 4, 4], strict=True)]
    files = write_files(tmp_path, "d", inter=[HEADER, *rows, ("v", "a", day), ("v", "b", day)])
    with caplog.at_level(logging.WARNING):
        load(**files)
    assert "100% of the test interactions share their time" in caplog.text
    assert "50% of the test interactions repeat an earlier item, and hiding" in caplog.text
    assert "--recommend_seen=True" in caplog.text
    caplog.clear()
    assert staged(load(**files, split_by="basket", exclude_seen=False, recommend_seen=True)) == {
        "u": "a b | c d | e a",
        "v": "a b",
    }
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]
    for cutoffs in ("[1970-01-03, 1970-01-05]", [2 * day, 4 * day], [0.4, 0.8]):
        assert staged(load(**files, split_by="time", time_cutoffs=cutoffs)) == {"u": "a | b c d | e a", "v": "a b"}


def test_a_training_share_keeps_the_test_rows(ring):
    whole, fifth = (
        data_preparation(config, create_dataset(config))
        for config in (Config("BPR", config_dict={**ring, "train_share": share}) for share in (1, 0.2))
    )
    assert len(fifth[0].dataset) / len(whole[0].dataset) == pytest.approx(0.2, abs=0.04)
    assert (fifth[2].positives != whole[2].positives).nnz == (fifth[2].hidden != whole[2].hidden).nnz == 0


def test_a_validation_sample_is_the_same_for_all_and_keeps_the_test_rows(ring):
    whole, general, sequential = (
        data_preparation(config, create_dataset(config))
        for model, users in (("BPR", None), ("BPR", 7), ("SASRec", 7))
        for config in [Config(model, config_dict={**ring, "valid_users": users})]
    )
    assert len(general[1].users) == 7 < len(whole[1].users)
    np.testing.assert_array_equal(general[1].users, sequential[1].users)
    assert (general[1].positives != whole[1].positives[np.isin(whole[1].users, general[1].users)]).nnz == 0
    assert general[2].fingerprint() == whole[2].fingerprint()


@pytest.mark.parametrize("mode", ["uni1", "uni20", "pop5", "uni999"])
def test_sampled_candidates_are_distinct_unseen_and_the_same_for_all(ring, mode):
    configs = [Config(model, config_dict={**ring, "eval_args": {"mode": mode}}) for model in ("BPR", "SASRec")]
    first, second = (data_preparation(config, create_dataset(config))[2] for config in configs)
    split = first.dataset.split
    assert (first.candidates != second.candidates).nnz == 0
    assert first.candidates.multiply(split.matrix(split.stages < Stage.TEST)[first.users]).nnz == 0
    np.testing.assert_array_equal(first.candidates.getnnz(1), 1 + np.minimum(int(mode[3:]), 39 - first.history_lengths))


def test_a_filter_reads_its_field_from_one_file(tmp_path):
    rows = [("u", item, time) for time, item in enumerate("abcd", 5)]
    items = ["item_id:token\ttimestamp:float\tprice:float", ("a", 9, 1), ("b", 0, 2), ("c", 0, 3), ("d", 9, 4)]
    files = write_files(tmp_path, "d", inter=[HEADER, *rows], item=items)
    assert staged(load(**files, val_interval={"timestamp": "[6,Inf)"})) == {"u": "b | c | d"}
    assert staged(load(**files, val_interval={"price": "[0,3]"})) == {"u": "a | b | c"}


def test_a_threshold_says_that_it_filters_nothing(tmp_path):
    files = write_files(tmp_path, "d", inter=[HEADER + "\trating:float", ("u", "a", 1, 5), ("u", "b", 2, 1)])
    dataset = load(**files, threshold={"rating": 4})
    assert dataset.table["label"].tolist() == [1, 0]
    assert 'set val_interval to {rating: "[4,inf)"}' in dataset.warnings[0]
    assert not load(**files, threshold={"rating": 4}, val_interval={"rating": "[4,inf)"}).warnings
    with pytest.raises(SettingsError, match="threshold names 'stars'"):
        load(**files, threshold={"stars": 4})
