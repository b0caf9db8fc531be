"""`split_by=replay`, against a loop over the rows."""

import numpy as np
import pandas as pd
import pytest
from planted import SHOP_COLUMNS, news_log, replayed

import recbole_vq
from recbole_vq.corpus.events import Events
from recbole_vq.jobs.choices import choose
from recbole_vq.plugin.data.replay import Replay
from recbole_vq.plugin.data.split import Stage

REPLAY = {"dataset": "news", "split_by": "replay", "exclude_seen": False}


@pytest.fixture
def log():
    log = news_log()
    # A visit lasts half an hour, so some straddle a cut-off.
    log["visit"] = log["customer"] + (log["when"] // 1800).astype(str)
    recbole_vq.prepare(log, **SHOP_COLUMNS, output="dataset/news")
    return log


def cut(log, share):
    return np.quantile(log["when"], share, method="higher")


def trending(user, earlier, half_life=7200, latest=1):
    faded = 0.5 ** ((earlier["when"].max() - earlier["when"]) / half_life)
    own = [*earlier.loc[earlier["customer"] == user, "product"][::-1].drop_duplicates()[:latest]]
    if not (earlier["customer"] == user).any():
        faded = faded[~earlier.duplicated(["customer", "product"], keep="last")]
    return [*dict.fromkeys([*own, *faded.groupby(earlier["product"]).sum().sort_values(ascending=False).index])]


@pytest.mark.parametrize("basket", ["when", "visit"])
def test_each_list_is_made_from_all_that_is_strictly_earlier(log, basket):
    if basket == "visit":
        recbole_vq.prepare(log, **SHOP_COLUMNS, basket="visit", output="dataset/news")
    result = recbole_vq.train("Trending", **REPLAY, half_life_days=2 / 24, latest_items=1).result
    expected = replayed(log, cut(log, 0.9), trending, basket=basket)
    assert {name: result[name]["ndcg@10"] for name in expected} == pytest.approx(expected, abs=1e-3)
    assert result["protocol"]["test_lists"] > result["protocol"]["test_users"]


def test_the_folder_and_each_user_give_the_runs_score(log):
    run = recbole_vq.train("PCTM", **REPLAY)
    assert recbole_vq.evaluate(run.output / "model")["test"] == pytest.approx(run.test, abs=1e-6)
    by_user = np.load(run.output / "per_user.npz")
    assert by_user["ndcg@10"].mean() == pytest.approx(run.test["ndcg@10"], abs=1e-6)
    assert sorted(by_user["user_id"]) == sorted(log.loc[log["when"] >= cut(log, 0.9), "customer"].unique())
    new = ~log["product"].isin(log.loc[log["when"] < cut(log, 0.8), "product"]) & (log["when"] >= cut(log, 0.9))
    assert run.result["test_targets"]["new_items"] == len(log[new].drop_duplicates()) > 0


def test_trending_takes_its_settings_from_validation(log):
    run = recbole_vq.train("Trending", **REPLAY, latest_items=None, refit=True)
    chosen = run.result["yardstick"]["settings"]
    assert 0.005 < chosen["half_life_days"] < 0.2 and chosen["latest_items"] >= 1
    stored = recbole_vq.load(run.output / "model").recommend(users="c0")["item_id"]
    assert [*stored] == trending("c0", log, 86_400 * chosen["half_life_days"], chosen["latest_items"])[:10]
    assert run.test["ndcg@10"] > 2 * recbole_vq.train("Trending", **REPLAY, half_life_days=14).test["ndcg@10"]


def test_the_ranker_lists_what_is_rising_for_a_visitor_and_learns_from_the_test_in_a_refit(log):
    kept, refitted = (recbole_vq.train("MostPop", **REPLAY, ranker=True, refit=refit) for refit in (False, True))
    assert kept.test == refitted.test
    assert kept.result["test_first_time"]["ndcg@10"] > kept.result["yardstick"]["test_first_time"]["ndcg@10"]
    first, second = (recbole_vq.load(run.output / "model").recommend(history=[]) for run in (kept, refitted))
    assert not np.allclose(first["score"], second["score"])
    latest = log.loc[log["when"] > log["when"].max() - 5 * 3600, "product"]
    assert second["item_id"].isin(latest).all()


def test_a_robot_has_no_more_validation_lists_than_a_busy_person(log):
    robot = pd.DataFrame(
        {"customer": "robot", "product": "p1", "when": np.arange(*log["when"].agg(["min", "max"]), 20)}
    )
    recbole_vq.prepare(pd.concat([log, robot]), **SHOP_COLUMNS, guests="none", output="dataset/news")
    config = recbole_vq.Config("MostPop", "news", config_dict={"split_by": "replay"})
    data = recbole_vq.create_dataset(config)
    valid, test = (np.bincount(Replay(config, data, stage).users).max() for stage in (Stage.VALID, Stage.TEST))
    assert valid == 30 and test > 500


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("BPR", {}, "BPR gets no model folder. Use --split_by=time"),
        ("MostPop", {"eval_args": {"mode": "uni5"}}, "whole"),
    ],
)
def test_what_a_server_cannot_do_is_refused(log, model, settings, message):
    with pytest.raises(recbole_vq.SettingsError, match=message):
        recbole_vq.train(model, **REPLAY, **settings)


@pytest.mark.parametrize(
    ("times", "is_replayed"),
    [
        (np.random.default_rng(0).permutation(2000), True),
        (np.arange(2000) // 200, False),  # They only number each user's events.
        (np.random.default_rng(0).integers(1, 3, 2000) * (np.arange(2000) > 0), False),  # No cut-off fits between.
    ],
)
def test_fit_replays_a_log_whose_times_are_real(times, is_replayed):
    events = Events(np.arange(2000) % 200, np.arange(2000) % 71, times * 1.0)
    assert (choose(events, ordered=True, given=())["split"].settings.get("split_by") == "replay") == is_replayed
