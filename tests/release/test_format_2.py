"""Model folders and prepared data that release 0.2.0 wrote open whole. `pin.py` made them."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from released import assert_includes

import recbole_vq
from recbole_vq.serving.service import Service

PINNED = Path(__file__).parent / "0.2.0"
NAMES = sorted(path.name for path in (PINNED / "models").iterdir())
ERASED = "customer-7"


def pinned(name):
    shutil.copytree(PINNED / "dataset", "dataset")
    answers = json.loads((PINNED / "answers" / f"{name}.json").read_text(encoding="utf-8"))
    return Path(shutil.copytree(PINNED / "models" / name, "run/model")), answers


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}


def assert_same_data(folder, answers):
    service = Service(folder)
    items = {item["item_id"]: item for item in service.find_items("", 1000)}
    assert items == {item["item_id"]: item for item in answers["items"]}
    for user, history in answers["histories"].items():
        assert [[*event.values()] for event in service.history(user, 1000)] == history
    counts = ("items", "retired_items", "users", "events", "kinds", "attributes")
    assert_includes(service.info(), {key: answers["info"][key] for key in counts})


def counts_people(call, info):
    """Whether the lists rest on counts of people, where the release counted events."""
    has_new_code = info["model"] == "DLPRPlus" and info["kinds"] and "newcomer" in call.get("users", ())
    return info["ranker"] or call.get("history") == [] or has_new_code


def with_withdrawn_likings(answers):
    """The users who returned an item that they had, on which the release still built their lists."""
    return [
        user
        for user, history in answers["histories"].items()
        if {event[0] for event in history if event[4]} & {event[0] for event in history if not event[4]}
    ]


def assert_mostly_the_same(found, expected):
    assert found.columns.tolist() == expected.columns.tolist()
    entries = expected.columns.drop(["rank", "score"]).tolist()
    assert found["rank"].tolist() == expected["rank"].tolist()
    assert len(found.merge(expected, on=entries)) >= 0.75 * len(expected)


def assert_same_model(folder, answers):
    model = recbole_vq.load(folder)
    assert_includes(model.info(), answers["info"])
    # A fix to a feature may move a stored ranker's scores a little.
    tolerance = 0.02 if answers["info"]["ranker"] else 1e-5
    assert recbole_vq.evaluate(folder)["test"]["ndcg@10"] == pytest.approx(answers["test"]["ndcg@10"], rel=tolerance)
    for entry in answers["lists"]:
        expected = pd.DataFrame(entry["table"])
        found = model.recommend(**entry["call"])
        assert_mostly_the_same(found, expected)
        if not counts_people(entry["call"], answers["info"]):
            if "user_id" in expected:
                others = ~expected["user_id"].isin(with_withdrawn_likings(answers))
                found, expected = found[others], expected[others]
            pd.testing.assert_frame_equal(found, expected, check_dtype=False, atol=1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_a_folder_gives_its_data_and_lists_and_reading_leaves_it_alone(name):
    folder, answers = pinned(name)
    assert_same_data(folder, answers)
    assert_same_model(folder, answers)
    assert contents(folder) == contents(PINNED / "models" / name)


@pytest.mark.parametrize("name", NAMES)
def test_the_first_change_loses_nothing(name):
    folder, answers = pinned(name)
    recbole_vq.load(folder).remove_items("p1")
    recbole_vq.load(folder).remove_items("p1", undo=True)
    assert_same_data(folder, answers)
    assert_same_model(folder, answers)


@pytest.mark.parametrize("name", NAMES)
def test_its_erasure_and_its_event_ids_are_remembered(name):
    folder, answers = pinned(name)
    dataset = answers["info"]["dataset"]["name"]
    assert ERASED in Path(f"dataset/{dataset}/{dataset}.inter").read_text(encoding="utf-8")
    assert recbole_vq.load(folder).update(f"dataset/{dataset}/{dataset}.inter")["events"] == 0
    repeats = [{"user_id": "anyone", "item_id": "p1", "id": each} for each in ("first", "second")]
    assert Service(folder).record(repeats) == 0
    assert_same_data(folder, answers)
