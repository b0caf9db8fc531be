"""The ranker over MostPop, which knows nothing of a user: whatever is personal in a list is the ranker's doing."""

import logging
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from planted import SHOP_COLUMNS, shop_orders

import recbole_vq
from recbole_vq.jobs.pipeline import list_budget as pace
from recbole_vq.jobs.pipeline import ranker_networks, second_stage
from recbole_vq.plugin.config import Config
from recbole_vq.ranker import fitting
from recbole_vq.ranker.lists import TrainingLists
from recbole_vq.ranker.network import RankerNetwork
from recbole_vq.ranker.scorer import RankedScores
from recbole_vq.ranker.settings import RankerSettings
from recbole_vq.store.folder import read_folder

QUICK = {"ranker": True, "ranker_rehearsals": 600, "ranker_candidates": 20, "yardsticks": False}
ITEMS = 700
"""More than are all taken as candidates."""


def train(table, root=".", *, columns=SHOP_COLUMNS, **settings):
    recbole_vq.prepare(table, **columns, output=Path(root, "dataset/log"))
    place = {"data_path": str(Path(root, "dataset")), "output": str(Path(root, "run")), "overwrite": True}
    return recbole_vq.train("MostPop", dataset="log", **place, **QUICK | settings)


def walks(next_item, *, users=400, length=6, seed=0):
    random, rows = np.random.default_rng(seed), []
    for user in range(users):
        history = [random.integers(ITEMS)]
        while len(history) < length:
            history.append(next_item(history, random))
        rows += [(f"c{user}", f"p{item}", 1_700_000_000 + 1000 * user + step) for step, item in enumerate(history)]
    return pd.DataFrame(rows, columns=["customer", "product", "when"])


def of_the_same_kind(history, random):
    """Any other of the 10 items that share the first one's last digits, which counts are too thin to reveal."""
    return random.choice(np.setdiff1d(np.arange(history[0] % 70, ITEMS, 70), history))


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Customers buy favourites again, and the last item of a basket is followed by the next number."""
    orders = shop_orders(users=300, items=ITEMS)
    follows = orders.drop_duplicates(["customer", "when"], keep="last").copy()
    follows["when"] = follows.groupby("customer")["when"].shift(-1)
    follows["product"] = [f"p{(int(item[1:]) + 1) % ITEMS}" for item in follows["product"]]
    orders = pd.concat([follows.dropna().astype({"when": int}), orders]).sort_values("when", kind="stable")
    settings = {"split_by": "basket", "exclude_seen": False, "recommend_seen": True}
    run = train(orders, tmp_path_factory.mktemp("shop"), **settings)
    return orders, run, recbole_vq.load(run.output / "model")


def test_it_learns_that_customers_buy_again_and_beats_every_baseline(shop):
    _, run, _ = shop
    facts = run.result["ranker"]
    assert facts["served"] == "ranker"
    assert {"BuyAgain", "TIFUKNN", "PCTM", "SparseEASE", "Trending"} < facts["valid"].keys()
    assert run.test["recall@10"] > 0.6 > 0.1 > facts["test_without"]["recall@10"]
    assert run.valid["recall@10"] < facts["valid_targets_among_candidates"] < 1


def test_it_learns_that_users_never_come_back_and_what_comes_next():
    run = train(walks(lambda history, _: (history[-1] + 1) % ITEMS, users=800), exclude_seen=False)
    assert run.result["ranker"]["valid"]["ranker"]["ndcg@10"] > 0.85


@pytest.mark.parametrize(("minutes", "seconds_a_list", "lists"), [(100, 1e-6, 800), (100, 2.5, 600), (1, 100, 500)])
def test_minutes_bound_the_lists_that_the_ranker_learns_from(monkeypatch, minutes, seconds_a_list, lists):
    """The ranker has the 100 minutes that MostPop leaves. A user costs four lists."""
    gathered, gather = [], second_stage.Gatherer

    def counting(loader, *others):
        gathered.append(len(loader.users))
        return gather(loader, *others)

    monkeypatch.setattr(second_stage, "Gatherer", counting)
    monkeypatch.setattr(pace, "seconds_per_user", lambda *_: seconds_a_list)
    run = train(walks(lambda history, _: (history[-1] + 1) % ITEMS, users=800), minutes=minutes)
    assert gathered == [pytest.approx(lists, rel=0.02)]
    assert run.test["ndcg@10"] > 0.8


def test_the_folder_scores_as_the_run_did(shop):
    _, run, _ = shop
    assert recbole_vq.evaluate(run.output / "model")["test"] == pytest.approx(run.test, abs=1e-5)


@pytest.mark.parametrize("few_items", [100, ITEMS])
def test_leaving_the_misses_unordered_changes_no_metric(monkeypatch, few_items):
    """Both where evaluation reads lists, and where it reads all scores."""
    log = walks(lambda history, random: (history[-1] + 1) % ITEMS if random.random() < 0.5 else random.integers(ITEMS))
    monkeypatch.setattr("recbole_vq.plugin.evaluation.scoring._FEW_ITEMS", few_items)
    monkeypatch.setattr(second_stage, "within_reach", lambda *_: {})
    run = train(log, topk=[10, 200], ranker_passes=1, ranker_rehearsals=0)
    assert run.result["ranker"]["served"] == "ranker"
    assert run.result["ranker"]["valid_targets_among_candidates"] < 0.7
    monkeypatch.delattr(RankedScores, "only_placing")
    assert recbole_vq.evaluate(run.output / "model")["test"] == pytest.approx(run.test, abs=1e-6)


def test_validation_is_held_out_so_noise_stays_at_chance():
    noise = walks(lambda _, random: random.integers(60), users=150, length=8)
    run = train(noise, ranker_rehearsals=0, ranker_learning_rate=0.03, ranker_passes=30, exclude_seen=False)
    assert run.result["ranker"]["valid"]["ranker"]["recall@10"] < 10 / 60 + 0.1


@pytest.fixture
def long_tail():
    """Half of the events are of 30 popular items, and each of the others is of an item that nobody else has."""
    return walks(lambda _, random: random.integers(30 if random.random() < 0.5 else 10**9), users=60, length=12)


@pytest.mark.parametrize("split", [{}, {"split_by": "time"}])
def test_it_does_not_learn_that_an_item_nobody_has_bought_is_a_held_out_target(long_tail, split):
    """Held-out rows add some 70 items to 400. A ranker that knew them would list them next to the popular 30."""
    long_tail["when"] = long_tail.groupby("customer").cumcount() * 1000 + long_tail.index // 12
    settings = {"exclude_seen": False, "topk": [120], "valid_metric": "recall@120", "pretrained_ranker": None}
    facts = train(long_tail, **split, **settings).result["ranker"]
    assert 0.35 < facts["valid"]["ranker"]["recall@120"] < 0.75


def test_validation_from_the_gathered_lists_is_that_of_the_scorer():
    """A metric of coverage needs whole lists, and so takes the scorer."""
    log = walks(lambda history, random: (history[-1] + 1) % ITEMS if random.random() < 0.5 else random.integers(ITEMS))
    log = log[log.groupby("product")["product"].transform("size") > 3]
    quick, whole = (
        train(log, ranker_passes=1, ranker_rehearsals=0, metrics=["NDCG", *more]).result["ranker"]["valid"]["ranker"]
        for more in ([], ["ItemCoverage"])
    )
    assert whole["ndcg@10"] == pytest.approx(quick["ndcg@10"], abs=2e-3) and whole["itemcoverage@10"] > 0


def test_a_sliding_window_has_no_candidate_that_only_its_users_later_rows_name(long_tail, monkeypatch):
    seen, gather_windows = [], ranker_networks.gather_windows
    monkeypatch.setattr(ranker_networks, "gather_windows", lambda *given: seen.append(gather_windows(*given)))
    train(long_tail, exclude_seen=False, ranker_passes=1)
    [lists] = seen
    sold, own = (lists.features[:, lists.names.index(name)] > 0 for name in ("context.popularity", "own.any"))
    assert (sold | own).all()
    assert (own & ~sold).any()


def test_a_sliding_window_cannot_see_its_target(monkeypatch):
    """In noise, no feature may tell a sliding window's target from the other candidates."""
    seen, gather_windows = [], ranker_networks.gather_windows
    monkeypatch.setattr(ranker_networks, "gather_windows", lambda *given: seen.append(gather_windows(*given)))
    noise = walks(lambda _, random: random.integers(400), users=300, length=9)
    noise["product"] = [f"p{int(item[1:]) % 400}" for item in noise["product"]]
    noise["when"] //= 3
    train(noise, ranker_rehearsals=2000, ranker_passes=1, pretrained_ranker=None, exclude_seen=False)
    [lists] = seen
    features = lists.features.astype(float)
    gaps = (features[lists.wanted].mean(0) - features.mean(0)) / (features.std(0) + 1e-9)
    assert lists.wanted.sum() > 1000
    assert dict(zip(lists.names, gaps, strict=True)) == pytest.approx(dict.fromkeys(lists.names, 0), abs=0.12)


@pytest.mark.parametrize(("option", "group"), [("text", "words"), ("attributes", "attributes")])
def test_it_reads_text_and_attributes(option, group):
    log = walks(of_the_same_kind, users=250, length=4)
    log["brand"] = [f"brand{int(item[1:]) % 70}" for item in log["product"]]
    options = {"columns": SHOP_COLUMNS | {option: "brand"}, "ranker_candidates": ITEMS}
    with_it, without = (train(log, ranker_without=left_out, **options).test for left_out in ([], [group]))
    assert with_it["recall@10"] > 0.9 > 0.6 > without["recall@10"]


def test_it_reads_kinds():
    """The next event is the item that was put in the cart, wherever that was among those that were only viewed."""
    random, rows = np.random.default_rng(0), []
    for user in range(200):
        items, carted = random.choice(100, 12, replace=False), random.integers(12)
        kinds = np.where(np.arange(12) == carted, "cart", "view")
        rows += [(user, *row) for row in zip(items, range(12), kinds, strict=True)]
        rows += [(user, items[carted], 12, "view"), (user, items[carted], 13, "view")]
    log = pd.DataFrame(rows, columns=["customer", "product", "when", "kind"])
    run = train(log, columns=SHOP_COLUMNS | {"kind": "kind"}, exclude_seen=False, topk=[1])
    results = run.result["ranker"]["valid"]
    assert results["ranker"]["recall@1"] > 0.9 > 0.3 > results["BuyAgain"]["recall@1"]


def scale_scores(monkeypatch, factor, is_chosen):
    fit = ranker_networks.fit_folds

    def scaled(*given, **how):
        times = factor if is_chosen(how) else 1
        return [net._replace(linear=times * net.linear, outer=times * net.outer) for net in fit(*given, **how)]

    monkeypatch.setattr(ranker_networks, "fit_folds", scaled)


@pytest.mark.parametrize(("with_windows", "factor"), [(False, 0), (True, -100)])
def test_either_way_of_fitting_learns_a_shop_without_the_other(shop, monkeypatch, with_windows, factor):
    scale_scores(monkeypatch, factor, lambda how: ("unread" in how) == with_windows)
    run = train(shop[0], split_by="basket", exclude_seen=False, recommend_seen=True)
    assert run.result["ranker"]["served"] == "ranker"
    assert run.test["recall@10"] > 0.6


def test_a_fold_never_sees_its_own_users_targets():
    """In the validation lists of fold k alone, the target is the candidate with feature k. The windows are noise."""
    random, users = np.random.default_rng(0), np.arange(900)
    wanted, ones = np.tile([True, False], 900), np.ones(900, dtype=int)
    marked = np.eye(3)[users.repeat(2) % 3] * wanted[:, None]
    lists = TrainingLists.of(("own.0", "own.1", "own.2"), marked.astype(np.float16), wanted, 2 * ones, ones, users)
    settings = RankerSettings.of(Config("VQRank", "log", [], {}).final_config_dict)
    both = lists.joined(lists._replace(features=(random.random((1800, 3)) < 0.01).astype(np.float16)))
    for fold, network in enumerate(fitting.fit_folds(both, settings, 0, held_out=np.arange(1800) < 900)):
        gains = network(np.eye(3)) - network(np.zeros((3, 1)))
        assert np.delete(gains, fold).min() > 2 * abs(gains[fold])


def test_folds_on_threads_in_short_stretches_learn_what_they_do_one_by_one(monkeypatch):
    random, ones = np.random.default_rng(0), np.ones(400, dtype=int)
    features, wanted = random.random((2000, 3)).astype(np.float16), np.arange(2000) % 5 == 0
    lists = TrainingLists.of(
        ("own.0", "own.1", "own.2"), features, wanted, 5 * ones, ones, random.integers(7, size=400)
    )
    settings = RankerSettings.of(Config("VQRank", "log", [], {"ranker_passes": 2}).final_config_dict)
    found, usual = [], torch.get_num_threads()
    try:
        for threads, stretch in ((1, 10**6), (2, 7)):
            torch.set_num_threads(threads)
            monkeypatch.setattr(fitting, "_STRETCH", stretch)
            found.append(fitting.fit_folds(lists, settings, 0))
            assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(usual)
    np.testing.assert_equal(*found)


@pytest.mark.parametrize("by_people", [False, True])
def test_a_ranker_that_loses_gives_way_to_the_best_baseline(monkeypatch, caplog, by_people):
    scale_scores(monkeypatch, -1, lambda how: True)
    settings = {"split_by": "basket", "exclude_seen": False, "recommend_seen": True}
    with caplog.at_level(logging.WARNING):
        run = train(shop_orders(), ranker_passes=1, baselines_count_people=by_people, **settings)
    served = run.result["ranker"]["served"]
    assert f"no better than {served}, so the run serves that" in caplog.text
    rule = recbole_vq.train(served, dataset="log", count_people=by_people, **settings)
    assert run.test == pytest.approx(rule.test)
    if served != "SparseEASE":
        lists = [recbole_vq.load(each.output / "model").recommend(users=["c1", "c2"]) for each in (run, rule)]
        pd.testing.assert_frame_equal(*lists)


def test_filters_choose_candidates_but_change_no_score(shop):
    _, _, model = shop
    whole = model.recommend(users="c5", k=8)
    wanted = [*whole["item_id"][1::2]]
    for options in ({"allow": wanted}, {"deny": [*whole["item_id"][::2]]}):
        found = model.recommend(users="c5", k=4, **options)
        assert [*found["item_id"]] == wanted
        np.testing.assert_allclose(found["score"], whole["score"][1::2], atol=1e-4)


def test_a_long_list_goes_on_past_the_candidates(shop):
    _, _, model = shop
    short, whole = (model.recommend(users="c5", k=k) for k in (10, ITEMS))
    assert whole["item_id"].nunique() == model.info()["items"] > 600
    assert whole["score"].is_monotonic_decreasing
    assert [*whole["item_id"][:10]] == [*short["item_id"]]


def test_reasons_are_true(shop):
    orders, _, model = shop
    listed = model.recommend(users=[f"c{user}" for user in range(10)], k=3, explain=True)
    counts = orders.groupby(["customer", "product"]).size()
    for row in listed.itertuples():
        times = counts.get((row.user_id, row.item_id), 0)
        assert re.findall(r"bought (\d+) times", row.reasons) in ([], [str(times)])
        assert row.reasons.startswith(f"bought {times} times") or times < 4
        assert all((row.user_id, item) in counts for item in re.findall(r"p\d+", row.reasons))
    last = orders[orders["customer"] == "c0"]["product"].iloc[-1]
    follower = f"p{int(last[1:]) + 1}"
    assert f"often follows {last}" in model.recommend(history=[last], candidates=[follower], explain=True)["reasons"][0]


def test_new_events_count_at_once_as_they_would_after_a_fresh_load(shop, tmp_path):
    orders, run, _ = shop
    model = recbole_vq.load(shutil.copytree(run.output / "model", tmp_path / "model"))
    before = model.recommend(users=["c1", "c2"])
    days = orders["when"].max() + 86_400 * np.arange(1, 6)
    model.update(pd.DataFrame({"customer": "c1", "product": "brand-new", "when": days}))
    after = model.recommend(users=["c1", "c2"])
    assert "brand-new" in [*after["item_id"][:5]]
    assert "brand-new" not in [*before["item_id"]]
    pd.testing.assert_frame_equal(after, recbole_vq.load(tmp_path / "model").recommend(users=["c1", "c2"]), atol=1e-3)


def test_a_refit_keeps_the_network_and_counts_again():
    settings = {"split_by": "basket", "exclude_seen": False, "ranker_passes": 2}
    orders = walks(
        lambda history, random: (history[-1] + random.integers(1, 3)) % 60 if len(history) % 2 else history[0]
    )
    kept, refitted = (
        read_folder(train(orders, refit=refit, **settings).output / "model").arrays for refit in (False, True)
    )
    assert all(np.array_equal(kept["ranker"][name], refitted["ranker"][name]) for name in RankerNetwork._fields)
    assert len(refitted["ease"]["weights"]) > len(kept["ease"]["weights"])


def test_the_mean_of_networks_is_one_network():
    random = np.random.default_rng(0)
    low, high = -np.ones(5), np.ones(5)
    networks = [RankerNetwork(low, high, *(random.normal(size=shape) for shape in (5, (3, 5), 3, 3))) for _ in range(3)]
    features = 2 * random.normal(size=(5, 20))
    expected = np.mean([network(features.clip(-1, 1)) for network in networks], axis=0)
    np.testing.assert_allclose(RankerNetwork.mean_of(networks)(features), expected)
