import numpy as np
import pandas as pd
import pytest
from planted import write_files

from recbole_vq import Config, DataError, create_dataset, data_preparation, prepare
from recbole_vq.corpus.readers.ids import basket_numbers
from recbole_vq.plugin.data.domains import DomainsDataset
from recbole_vq.plugin.data.split import Stage
from recbole_vq.plugin.data.text_dataset import TextDataset

HEADER = "user_id:token\titem_id:token\ttimestamp:float\tbasket_id:token\tevent_kind:token\tevent_weight:float"


def load(model="MostPop", **settings):
    return create_dataset(Config(model, config_dict=settings))


def spelt(dataset, events):
    users, items = dataset.tokens("user_id"), dataset.tokens("item_id")
    return [
        (users[user], items[item], time, basket, events.kind_names[kind], weight)
        for user, item, time, basket, kind, weight in zip(*events.columns().values(), strict=True)
    ]


def random_log(seed):
    random = np.random.default_rng(seed)
    draws = zip(random.integers(8, size=80), random.integers(12, size=80), random.random(80) < 0.3, strict=True)
    return [
        (f"u{user}", f"i{row}", time, time // 2, *(("no", -1) if disliked else ("buy", 5)))
        for row, (user, time, disliked) in enumerate(draws)
    ]


@pytest.mark.parametrize("split_by", ["interaction", "basket", "time"])
@pytest.mark.parametrize("seed", range(3))
def test_dislikes_leave_the_split_and_are_known_only_after_they_happen(tmp_path, split_by, seed):
    rows = [*random_log(seed), ("sour", "bad", 0, 0, "no", -1)]
    files = write_files(tmp_path, "d", inter=[HEADER, *rows])
    dataset = load(**files, split_by=split_by, time_cutoffs=[6, 9])
    liked, (dislikes, stages) = spelt(dataset, dataset.events()), dataset.dislikes()
    assert sorted(liked) == sorted(row for row in rows if row[5] > 0)
    assert sorted(spelt(dataset, dislikes)) == sorted(row for row in rows if row[5] < 0)
    assert len(dataset.table) == len(liked) and set(dataset.table) == {"user_id", "item_id", "timestamp"}
    assert dataset.test_cutoffs == ({Stage.VALID: 6, Stage.TEST: 9} if split_by == "time" else {})
    for stage in (Stage.VALID, Stage.TEST):
        held = [row for row, own in zip(liked, dataset.split.stages, strict=True) if own >= stage]
        for (user, _, time, basket, *_), own in zip(spelt(dataset, dislikes), stages, strict=True):
            before = all(time < row[2] and basket != row[3] for row in held if row[0] == user)
            assert (own < stage) == (time < dataset.test_cutoffs[stage] if split_by == "time" else before)
    assert not dataset.with_nothing_held_out().dislikes()[1].any()


def test_filters_do_not_count_dislikes(tmp_path):
    rows = [(user, item, 1, 1, "k", weight) for user, item, weight in ["ax1", "ay1", ("a", "y", -1), "bx1"]]
    files = write_files(tmp_path, "d", inter=[HEADER, *rows, ("b", "y", 1, 1, "k", -1)])
    dataset = load(**files, user_inter_num_interval="[2,inf)")
    assert (dataset.tokens("user_id"), len(dataset.table), len(dataset.dislikes()[0])) == (["a"], 2, 1)


def test_baskets_without_times_are_in_the_files_order(tmp_path):
    rows = pd.DataFrame({"u": "u", "i": list("abcdef"), "b": ["z", "z", "m", "x", "m", "x"]})
    prepare(rows, user="u", item="i", basket="b", output=tmp_path / "d")
    files = {"data_path": str(tmp_path), "dataset": "d"}
    dataset = load("SASRec", **files, split_by="basket")
    assert "".join(dataset.id2token("item_id", dataset.split.items)) == "abcedf"
    assert dataset.split.stages.tolist() == [0, 0, 2, 2, 4, 4]
    assert dataset.events().baskets.tolist() == basket_numbers("zzmmxx").tolist()
    assert dataset.events().times is None and not dataset.warnings
    assert len(data_preparation(dataset.config, dataset)[0].dataset) == 1
    with pytest.raises(DataError, match="cannot be split by time"):
        load(**files, split_by="time")
    with pytest.raises(DataError, match="BASKET_FIELD is 'order'"):
        load(**files, BASKET_FIELD="order")

    prepare(rows.head(2), user="u", item="i", basket="b", output=tmp_path / "d")
    assert "100% of the test interactions share their basket" in load(**files).warnings[0]
    prepare(rows, user="u", item="i", in_order=True, output=tmp_path / "d")
    assert load("SASRec", **files).order == "FO"
    prepare(rows, user="u", item="i", output=tmp_path / "d")
    assert load(**files).order == "RO"


def test_attributes_never_become_text_and_chosen_text_always_does(tmp_path):
    items = pd.DataFrame({"i": ["a", "b"], "model": ["X1", "Z9"], "brand": ["Acme Ltd", None], "price": [2.5, None]})
    events = pd.DataFrame({"u": "u", "i": list("bac")})
    prepare(events, user="u", item="i", items=items, text="model", attributes="brand,price", output=tmp_path / "d")
    found = load(data_path=str(tmp_path), dataset="d").items()
    assert (found.ids, found.texts, found.text_fields) == (["b", "a", "c"], ["Z9", "X1", ""], ("model",))
    assert found.attributes["brand"].tolist() == ["", "Acme Ltd", ""]
    np.testing.assert_array_equal(found.attributes["price"], [np.nan, 2.5, np.nan])


def test_domains_join_their_events(tmp_path):
    logs = {"a": random_log(0), "b": [(*row[:4], f"{row[4]}!", row[5]) for row in random_log(1)]}
    configs = [Config("VQRec", config_dict=write_files(tmp_path, name, inter=[HEADER, *logs[name]])) for name in logs]
    joined = DomainsDataset(configs[0], [*map(TextDataset, configs)])
    expected = [(f"{name}/{user}", f"{name}/{item}", *rest) for name in logs for user, item, *rest in logs[name]]
    assert sorted(spelt(joined, joined.events()) + spelt(joined, joined.dislikes()[0])) == sorted(expected)
    np.testing.assert_array_equal(joined.events().items + 1, joined.split.items)
    assert len(joined.items()) == joined.item_num - 1
