"""No one user moves other users' lists by more than one person would, and reasons say what really happened."""

import shutil
import time

import numpy as np
import pandas as pd
import pytest

import recbole_vq
from recbole_vq.serving.service import Service

DAY = 86_400
END = int(time.time()) - 400 * DAY
COLUMNS = {"user": "user", "item": "item", "time": "time", "kind": "kind", "weights": {"view": 1, "purchase": 5}}
MODELS = {
    "MostPop": {"count_people": True},
    "Trending": {"count_people": True},
    "BuyAgain": {"count_people": True},
    "TIFUKNN": {"count_people": True, "events_per_item": 30},
    "PCTM": {"count_people": True, "events_per_item": 30},
    "SparseEASE": {"count_people": True},
    "ITQ": {},
    "VQRank": {"epochs": 0, "fit_ranker": False},
}
COMMON, RARE = "g0-0", "rare"


def events():
    """Each user has a genre, in which low numbers sell best."""
    random = np.random.default_rng(0)
    rows = [("u0", RARE, END - 90 * DAY, "view")]
    for user in range(240):
        for seconds in random.integers(100 * DAY, size=10):
            item = f"g{user % 4}-{min(int(random.exponential(12)), 39)}"
            rows.append((f"u{user}", item, END - seconds, random.choice(["view", "view", "purchase"])))
    return pd.DataFrame(rows, columns=["user", "item", "time", "kind"])


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folders = {}

    def copy(model):
        if model not in folders:
            folders[model] = tmp_path_factory.mktemp(model)
            with pytest.MonkeyPatch.context() as patch:
                # On so small a log, a counting model might serve in the ranker's place.
                patch.setattr("recbole_vq.jobs.pipeline.second_stage.within_reach", lambda *_: {})
                recbole_vq.fit(events(), output=folders[model], model=model, quiet=True, **COLUMNS, **MODELS[model])
        return Service(shutil.copytree(folders[model] / "model", tmp_path_factory.mktemp("copy") / "model"))

    return copy


def event(item, time=END, user="robot", **more):
    return {"user_id": user, "item_id": item, "time": time, "kind": "view", **more}


def lists(service):
    """Of known users, of visitors, and of somebody without a history."""
    asked = [{"user": f"u{user}"} for user in range(1, 41)]
    asked += [{"history": [f"g0-{item}", COMMON]} for item in range(1, 10)]
    return [[row["item_id"] for row in service.answer(**each)] for each in [*asked, {"history": []}]]


def agreement(lists, others):
    return np.mean([len({*one} & {*other}) / len(one) for one, other in zip(lists, others, strict=True)])


FLOODS = {
    "one item": [event(RARE)] * 500,
    "one basket": [event(COMMON), *[event(RARE)] * 500],
    "pairs": [event(item, END - 600 + at) for at, item in enumerate([COMMON, RARE] * 300)],
    "spread over time": [event(item, END - (199 - at) * DAY // 2) for at, item in enumerate([COMMON, RARE] * 100)],
    "crowding others out": [event(COMMON, END - at) for at in range(600)][::-1],
    "by weight": [event(COMMON, END - 1, weight=1e12), event(RARE, weight=1e12)],
}


@pytest.mark.parametrize("flood", FLOODS)
@pytest.mark.parametrize("model", MODELS)
def test_a_flood_does_no_more_than_one_person_with_the_same_items(fitted, model, flood):
    flooded, visited = fitted(model), fitted(model)
    before = lists(flooded)
    assert flooded.record(FLOODS[flood]) == len(FLOODS[flood])
    visited.record([*{row["item_id"]: event(row["item_id"], row["time"]) for row in FLOODS[flood]}.values()])
    found, expected = lists(flooded), lists(visited)
    assert sum(RARE in each for each in found) <= sum(RARE in each for each in expected) + 1
    assert agreement(found, before) > agreement(expected, before) - 0.03


@pytest.mark.parametrize("model", ["MostPop", "Trending", "PCTM", "VQRank"])
def test_many_people_do_move_lists(fitted, model):
    service = fitted(model)
    before = sum(RARE in each for each in lists(service))
    service.record([event(item, user=f"fan{user}") for user in range(200) for item in (COMMON, RARE)])
    assert sum(RARE in each for each in lists(service)) >= before + 10


@pytest.mark.parametrize("later", [9 * 3600, 2 * DAY, 20 * DAY, 400 * DAY])
@pytest.mark.parametrize("model", ["Trending", "VQRank"])
def test_one_event_long_after_all_others_moves_no_clock(fitted, model, later):
    ahead, punctual = fitted(model), fitted(model)
    ahead.record([event(RARE, END + later)])
    punctual.record([event(RARE)])
    found, expected = lists(ahead), lists(punctual)
    assert found[-1] == expected[-1]
    assert agreement(found, expected) > 0.98


def reasons(service, item, **asked):
    [row] = service.answer(allow=[item], exclude_seen=False, explain=True, **asked)
    return row["reasons"]


@pytest.mark.parametrize("model", ["BuyAgain", "TIFUKNN"])
def test_a_reason_names_what_the_user_did_and_counts_orders(fitted, model):
    service = fitted(model)
    views = [event(item, END - days * DAY) for item in (COMMON, RARE) for days in (1, 2, 3)]
    service.record([*views, *[event(RARE, END - days * DAY, kind="purchase") for days in (5, 5, 5, 6)]])
    assert reasons(service, COMMON, user="robot") == ["viewed 3 times"]
    assert reasons(service, RARE, user="robot") == ["bought 2 times"]
    assert reasons(service, RARE, user="robot", history=[RARE]) == ["bought 2 times"]
    assert reasons(service, RARE, history=[RARE, RARE]) == ["just chosen"]


@pytest.mark.parametrize("model", MODELS)
def test_no_reason_calls_a_view_a_purchase(fitted, model):
    service = fitted(model)
    service.record([event(COMMON, END - days * DAY) for days in range(4)])
    for asked in ({"user": "robot"}, {"history": [COMMON] * 3}, {"history": []}):
        said = [text for row in service.answer(exclude_seen=False, explain=True, **asked) for text in row["reasons"]]
        assert said
        assert not [text for text in said if "bought" in text or "selling" in text]


@pytest.mark.parametrize("model", ["PCTM", "SparseEASE", "VQRank"])
def test_no_reason_names_a_retired_item(fitted, model):
    def said():
        return " ".join(text for row in service.answer(history=[COMMON], explain=True) for text in row["reasons"])

    service = fitted(model)
    assert COMMON in said()
    service.remove_items([COMMON])
    assert COMMON not in said()
    assert "an earlier choice" in said()


@pytest.mark.parametrize("model", MODELS)
def test_a_withdrawn_liking_drives_no_list(fitted, model):
    """Two users withdraw all that they liked, and then like the same few items."""
    service = fitted(model)
    had = {user: [row["item_id"] for row in service.history(user, 100)] for user in ("u1", "u2")}
    dislikes = [*dict.fromkeys([*had["u1"], *had["u2"]])]
    for user in had:
        service.record([event(item, END + 10, user, weight=-1) for item in dislikes])
        service.record([event(f"g3-{item}", END + 20 + item, user) for item in range(3)])
    one, other = ([row["item_id"] for row in service.answer(user=user, exclude_seen=True)] for user in had)
    assert agreement([one], [other]) >= 0.9
    assert not {*one} & {*dislikes}
