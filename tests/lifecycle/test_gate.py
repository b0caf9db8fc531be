"""`fit` keeps a clearly worse version out of service, and lets a healthy one in."""

import json
import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lifecycle.life import DAY, MODEL, NOW, files_naming, fit, refit, rows_of, stored_rows

import recbole_vq
from recbole_vq.cli import main
from recbole_vq.corpus.corpus import Corpus, Provenance
from recbole_vq.corpus.events import Events
from recbole_vq.corpus.items import Items
from recbole_vq.errors import GateError
from recbole_vq.families.counts.ease import SparseEASE
from recbole_vq.jobs.gate import verdict
from recbole_vq.jobs.gate.collapse import signs_of_collapse
from recbole_vq.jobs.gate.scoring import Comparison
from recbole_vq.serving.service import Service

START = NOW - 200 * DAY


def shop():
    """150 days of 150 users, each of whom keeps to one of 15 shelves of 10 items."""
    random = np.random.default_rng(0)
    users = random.integers(150, size=1800)
    items = users % 15 * 10 + random.integers(10, size=len(users))
    times = START + 7200 * np.arange(len(users))
    return pd.DataFrame(
        {"user": [f"u{user}-id" for user in users], "item": [f"i{item}" for item in items], "time": times}
    )


def days(first, end):
    return SHOP[SHOP["time"].between(START + first * DAY, START + end * DAY - 1)]


def shuffled(rows, column):
    return rows.assign(**{column: np.random.default_rng(0).permutation(rows[column])})


def numbered(column):
    return column.str.extract(r"(\d+)")[0].astype(int)


SHOP = shop()
OLD = days(0, 100)
NEW = days(0, 110)
ROBOT = pd.DataFrame({"user": "robot", "item": "i1", "time": START + 50 * DAY + np.arange(5000)})
HEALTHY = {
    "the same": OLD,
    "later": NEW,
    "a sliding window": days(30, 130),
    "a shorter window": days(70, 110),
    "the next window": days(100, 150),
    "a new season": pd.concat([days(40, 100), days(100, 140).assign(item=lambda rows: "new-" + rows["item"])]),
    "nothing but a new season": days(100, 150).assign(item=lambda rows: "new-" + rows["item"]),
    "whole days": NEW.assign(time=NEW["time"] // DAY * DAY),
    "another time zone": NEW.assign(time=NEW["time"] - 9 * 3600),
    "some users fewer": NEW[numbered(NEW["user"]) >= 20],
    "no times": NEW.drop(columns="time"),
}
RUINED = {
    "ends early": days(0, 80),
    "only a short period": days(99, 110),
    "as many events": NEW[::2],
    "as many users": NEW[numbered(NEW["user"]) < 50],
    "as many items": NEW[numbered(NEW["item"]) % 10 < 3],
    "user ids are new": NEW.assign(user=NEW["user"].str.upper()),
    "item ids are new": NEW.assign(item=NEW["item"].str.upper()),
    "a column seems to be shuffled": shuffled(NEW, "item"),
    "agree on only": shuffled(NEW, "time"),
    "swapped": NEW.rename(columns={"user": "item", "item": "user"}),
    "Hardly any": days(100, 150).rename(columns={"user": "item", "item": "user"}),
    "the same time": NEW.assign(time=NOW),
}


def signs(old, new, is_filtered_anew=False):
    def corpus(rows):
        users, user_ids = pd.factorize(rows["user"])
        items, item_ids = pd.factorize(rows["item"])
        events = Events(users, items, rows["time"].to_numpy(float) if "time" in rows else None)
        return Corpus.of([*user_ids], Items([*item_ids], [""] * len(item_ids)), events, Provenance())

    return " ".join(signs_of_collapse(corpus(old), corpus(new), is_filtered_anew=is_filtered_anew))


def finding(folder="run"):
    return json.loads(Path(folder, "result.json").read_text())["gate"]


def record(rows):
    Service(MODEL).record(rows.rename(columns={"user": "user_id", "item": "item_id"}).to_dict("records"))


def break_training(monkeypatch, *, fits=2):
    """The next SparseEASE learns from shuffled items. A run fits one to test, and then one to serve."""
    sound = SparseEASE.fit
    turns = iter(range(fits))

    def broken(log, settings):
        if next(turns, None) is not None:
            events = log.events()
            events = replace(events, items=np.random.default_rng(0).permutation(events.items))
            log = type(log)(events, len(log.user_counts), len(log.item_counts))
        return sound(log, settings)

    monkeypatch.setattr(SparseEASE, "fit", broken)


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_export_shows_no_sign_of_collapse(name):
    assert signs(OLD, HEALTHY[name]) == ""


@pytest.mark.parametrize("sign", RUINED)
def test_a_ruined_export_is_told_what_is_wrong(sign):
    assert sign in signs(OLD, RUINED[sign])


def test_a_robot_a_new_filter_and_a_point_nought_may_go_but_no_filter_excuses_a_shuffle():
    assert signs(pd.concat([OLD, ROBOT]), NEW) == ""
    assert signs(OLD, NEW[::3], is_filtered_anew=True) == ""
    assert "shuffled" in signs(OLD, shuffled(NEW, "item"), is_filtered_anew=True)
    old = OLD.assign(user=numbered(OLD["user"]).astype(float).astype(str))
    assert signs(old, NEW.assign(user=numbered(NEW["user"]).astype(str))) == ""


def test_without_times_a_window_may_slide_but_not_shrink_or_be_shuffled():
    old = OLD.drop(columns="time")
    assert signs(old, days(50, 150).drop(columns="time")) == ""
    assert "as many events" in signs(old, old[:500])
    assert "shuffled" in signs(old, shuffled(old, "item"))


def test_noise_is_seldom_clearly_worse_and_half_the_hits_nearly_always():
    random = np.random.default_rng(0)

    def lists(users, rate):
        return pd.DataFrame({"user": range(users), "ndcg": 1.0 * (random.random(users) < rate), "is_fallback": False})

    def stopped(users, old, new):
        return sum(Comparison.of("", lists(users, old), lists(users, new)).is_clearly_worse for _ in range(20))

    assert stopped(40, 0.1, 0.1) == 0
    assert stopped(5000, 0.3, 0.26) == 0
    assert stopped(600, 0.3, 0.15) >= 19
    assert Comparison.of("", lists(600, 0.9).assign(is_fallback=True), lists(600, 0.1)) is None


def test_a_ruined_export_is_kept_aside_until_it_is_forced(capsys):
    def run(rows, *flags):
        rows.to_csv("orders.csv", index=False)
        columns = ["--user=user", "--item=item", "--time=time", "--yardsticks=False"]
        return main(["fit", "orders.csv", *columns, "--model=BuyAgain", "--output=run", "--overwrite", *flags])

    assert run(OLD) == 0 and finding() is None
    before = {name: Path("run", name).read_text() for name in ("result.json", "settings.yaml", "log.txt")}
    ruined = days(0, 50)
    capsys.readouterr()
    assert run(ruined) == 3
    printed = capsys.readouterr()
    assert "Written to" not in printed.out
    assert all(words in printed.err for words in ("ends early", "--force", "recbole-vq rollback run/model --to=2"))
    assert stored_rows() == rows_of(OLD) and Service(MODEL).info()["version"] == 1

    found = finding()
    assert (found["version"], found["against"], found["passed"], found["kept_aside"]) == (2, 1, False, True)
    assert json.loads(Path("run/result.json").read_text()) == json.loads(before.pop("result.json")) | {"gate": found}
    assert before == {name: Path("run", name).read_text() for name in before}
    assert finding("run/kept-aside") == found and not Path("run/.draft").exists()
    recbole_vq.load(MODEL).remove_users("u1-id")
    assert not files_naming("u1-id")

    assert run(ruined, "--force") == 0
    assert (finding()["passed"], finding()["kept_aside"]) == (False, False) and not Path("run/kept-aside").exists()
    assert stored_rows() == rows_of(ruined[ruined["user"] != "u1-id"]) and Service(MODEL).info()["version"] == 3


def test_live_events_judge_each_version_as_a_server_would_have_listed():
    fit(OLD, "BuyAgain")
    shutil.copytree("run", "server")
    live = days(110, 120)
    record(live)
    # The past is as it was, so only the lists can tell.
    junk = pd.DataFrame([(user, f"junk-{number % 10}") for user in live["user"].unique() for number in range(30)])
    junk = junk.set_axis(["user", "item"], axis=1).assign(time=START + 105 * DAY + junk.index % 30)
    with pytest.raises(GateError, match="On live events of") as raised:
        fit(pd.concat([OLD, junk]), "BuyAgain", overwrite=True)
    assert pickle.loads(pickle.dumps(raised.value)).finding == finding()

    server = Service("server/model")
    scores = []
    for user, item, time in live.to_numpy().tolist():
        listed = [row["item_id"] for row in server.answer(user=user, k=10)]
        scores.append(1 / np.log2(listed.index(item) + 2) if item in listed else 0)
        server.record([{"user_id": user, "item_id": item, "time": time}])
    by_user = pd.Series(scores).groupby(live["user"].to_numpy()).mean()
    on_live = finding()["comparisons"][0]
    assert (on_live["users"], on_live["old"]) == (len(by_user), pytest.approx(by_user.mean(), abs=1e-6))

    fit(NEW, "MostPop", overwrite=True)
    on_live = finding()["comparisons"][0]
    assert finding()["passed"] and finding()["changed"] == ["model"] and on_live["new"] < on_live["old"] / 2


def test_held_out_events_stop_a_training_that_went_wrong_also_in_a_large_log(monkeypatch):
    monkeypatch.setattr(verdict, "_MOST_EVENTS", 700)
    fit(OLD, "SparseEASE")
    record(days(100, 110))
    break_training(monkeypatch)
    with pytest.raises(GateError, match="On held-out events of .* once refitted"):
        refit()
    [comparison] = finding()["comparisons"]
    assert comparison["lists"] == len(days(100, 110))

    # Only the tested model is bad, as a stale one may be. What would be served is sound.
    break_training(monkeypatch, fits=1)
    assert refit().info()["version"] == 3
    [comparison] = finding()["comparisons"]
    assert comparison["new"] < comparison["old"] / 2 < comparison["refitted"] and finding()["changed"] == []


def test_nothing_that_the_old_version_trained_on_is_judged_and_a_setting_may_change(monkeypatch):
    fit(NEW, "SparseEASE")
    record(ROBOT[:500])
    recbole_vq.load(MODEL).remove_users("robot")
    refit()
    assert finding()["passed"] and finding()["comparisons"] == []

    break_training(monkeypatch)
    fit(days(0, 120), "SparseEASE", overwrite=True, ease_neighbours=20)
    [comparison] = finding()["comparisons"]
    assert finding()["passed"] and finding()["changed"] == ["ease_neighbours"]
    assert comparison["refitted"] < comparison["old"] / 2


@pytest.mark.parametrize(("model", "settings"), [("BuyAgain", {"sample": 1000}), ("ITQ", {"code_length": 8})])
def test_a_run_on_a_sample_and_a_model_with_codes_for_users_are_judged_too(model, settings):
    fit(days(0, 70), model, **settings)
    fit(SHOP, model, overwrite=True, **settings)
    [comparison] = finding()["comparisons"]
    assert finding()["passed"] and comparison["users"] >= 30 and min(comparison["old"], comparison["new"]) > 0.05
