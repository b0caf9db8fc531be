"""The contract that every served model keeps, on a folder that was moved and whose data set is gone."""

import itertools
import logging
import shutil
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from planted import SMALL, build, write_ring
from serving.folders import ITEMS

import recbole_vq
from recbole_vq import DataError, SettingsError
from recbole_vq.cli import main
from recbole_vq.families.search import index
from recbole_vq.jobs.pipeline.model_export import folder_content
from recbole_vq.serving import limits
from recbole_vq.store.folder import write_folder

MODELS = {"VQRec": SMALL, "VQRecPlus": SMALL, "DLPR": {}, "DLPRPlus": {}, "ITQ": {"code_length": 16}}


@pytest.fixture(scope="module", params=MODELS)
def served(request, tmp_path_factory):
    """The model, each user's items, and the scores [users, ITEMS] by which the trainer ranked the test items."""
    root = tmp_path_factory.mktemp(request.param)
    data = write_ring(root / "data")
    if sequential := request.param.startswith("VQ"):
        data |= {"MAX_ITEM_LIST_LENGTH": 6, "epochs": 10}
    else:
        del data["item_vectors"]
    config, (train, valid, test), trainer = build(
        request.param, checkpoint_dir=str(root / "data"), **data, **MODELS[request.param]
    )
    trainer.fit(train, valid)
    write_folder(root / "first", folder_content(config, trainer.model, train.dataset))
    with torch.no_grad():
        scores = torch.cat([trainer.model.eval().full_sort_predict(batch[0]).view(-1, 41) for batch in test])
    rows = pd.read_csv(root / "data/ring/ring.inter", sep="\t", names=["user", "item", "time"], header=0)
    shutil.rmtree(root / "data")
    folder = (root / "first").rename(root / "moved")
    return SimpleNamespace(
        folder=folder,
        model=recbole_vq.load(folder),
        sequential=sequential,
        histories=rows.groupby("user", sort=False)["item"].agg(list).to_dict(),
        scores=pd.DataFrame(
            scores[:, 1:].numpy(), train.dataset.id2token("user_id", test.users), train.dataset.tokens("item_id")
        ),
    )


@pytest.mark.parametrize("few_scores", [0, 2**30])
def test_scores_equal_those_of_evaluation(served, few_scores, monkeypatch):
    monkeypatch.setattr(index, "FEW_SCORES", few_scores)
    before_test = {user: items[:-1] for user, items in served.histories.items()}
    asked = {"history": before_test} if served.sequential else {"users": [*before_test]}
    table = served.model.recommend(**asked, k=40, exclude_seen=False)
    scores = table.pivot(index="user_id", columns="item_id", values="score")
    np.testing.assert_allclose(scores.loc[served.scores.index, served.scores.columns], served.scores, atol=1e-4)
    assert (table.groupby("user_id")["score"].diff().dropna() <= 0).all()
    assert table["rank"].tolist() == [*range(1, 41)] * 150


def test_a_raw_history_finds_its_neighbours_on_the_ring(served):
    walks = {start: [ITEMS[(start + step) % 40] for step in range(4)] for start in range(40)}
    table = served.model.recommend(history=walks, k=8)
    found = [ITEMS[(int(start) + 4) % 40] in {*rows["item_id"]} for start, rows in table.groupby("user_id")]
    # Chance is 8 in 36. On so small a catalogue, DLPRPlus finds from 0.68 to 0.93, by seed.
    assert np.mean(found) > (0.6 if served.model.info()["model"] == "DLPRPlus" else 0.8)


def test_the_table(served):
    table = served.model.recommend(users=["u7", "u3"], k=2)
    assert table.columns.tolist() == ["user_id", "rank", "item_id", "score", "text"]
    assert table[["user_id", "rank"]].to_numpy().tolist() == [["u7", 1], ["u7", 2], ["u3", 1], ["u3", 2]]
    assert served.model.recommend(history="i1", allow="i9")["text"].tolist() == ["black guitar"]


def test_hiding_allowing_and_denying_only_remove_rows(served):
    everything = served.model.recommend(users="u5", k=10**18, exclude_seen=False)["item_id"].tolist()
    assert sorted(everything) == sorted(ITEMS)
    seen = served.histories["u5"]  # The held-out items too.
    for options, kept in [
        ({}, set(ITEMS) - set(seen)),
        ({"allow": ITEMS[::2], "deny": ITEMS[::3]}, set(ITEMS[::2]) - set(ITEMS[::3]) - set(seen)),
        ({"allow": seen, "exclude_seen": False}, set(seen)),
        ({"allow": []}, set()),
    ]:
        for k in (3, 100):
            listed = served.model.recommend(users="u5", k=k, **options)["item_id"].tolist()
            assert listed == [item for item in everything if item in kept][:k]


def test_a_history_longer_than_the_window_is_hidden_whole(served):
    assert served.model.recommend(history=ITEMS[:-1])["item_id"].tolist() == ["i39"]
    assert served.model.recommend(history=ITEMS).empty


def test_an_empty_history_gets_popular_items(served):
    counts = pd.Series([*itertools.chain(*served.histories.values())]).value_counts()
    table = served.model.recommend(history={"a": [], "b": ["i1"], "c": ["nothing"]}, k=5, unknown="skip")
    for name in "ac":
        rows = table[table["user_id"] == name]
        assert counts[rows["item_id"]].tolist() == counts.head(5).tolist()
        # The ring's times are seconds apart, so nothing has faded.
        np.testing.assert_allclose(rows["score"], counts.head(5), rtol=1e-4)
    assert table["item_id"][5:10].tolist() == served.model.recommend(history="i1", k=5)["item_id"].tolist()
    assert counts.index[0] not in {*served.model.recommend(history=[], deny=counts.index[0])["item_id"]}


def test_similar_items(served):
    table = served.model.recommend(similar_to=["i3", "i20"], k=39)
    assert table["similar_to"].tolist() == ["i3"] * 39 + ["i20"] * 39
    assert not (table["similar_to"] == table["item_id"]).any()
    scores = table.set_index(["similar_to", "item_id"])["score"]
    assert scores["i3", "i20"] == pytest.approx(scores["i20", "i3"], abs=1e-5)
    assert scores.max() <= 1 + 1e-5


@pytest.mark.parametrize("argument", ["history", "users", "similar_to", "allow", "deny"])
def test_unknown_ids_raise_or_are_skipped(served, argument):
    known, rest = ("u1" if argument == "users" else "i1"), ({"users": "u2"} if argument in ("allow", "deny") else {})
    with pytest.raises(DataError, match=f"{argument}: .*'nobody'.*--unknown=skip"):
        served.model.recommend(**{argument: ["nobody", known]}, **rest)
    skipped = served.model.recommend(**{argument: ["nobody", known]}, **rest, unknown="skip")
    assert_frame_equal(skipped, served.model.recommend(**{argument: known}, **rest))


def test_many_unknown_ids_get_one_warning_and_no_query_an_empty_table(served, caplog):
    with caplog.at_level(logging.WARNING):
        served.model.recommend(history={name: [f"x{name}"] for name in range(9)}, unknown="skip")
    assert len(caplog.records) == 1
    assert "and 4 more" in caplog.text
    for asked in ({"users": []}, {"history": {}}, {"similar_to": []}):
        assert served.model.recommend(**asked).shape in ((0, 5), (0, 6))


def test_all_users_come_a_batch_at_a_time(served, monkeypatch):
    expected = served.model.recommend(users=[*served.histories], k=3)
    scorer = served.model._service.source.served.scorer()
    monkeypatch.setattr(scorer, "batch_size", 64)
    batches, score = [], scorer.score
    monkeypatch.setattr(scorer, "score", lambda queries: batches.append(len(queries)) or score(queries))
    tables = served.model.recommend_all(k=3)
    first = next(tables)
    assert (len(first), batches) == (64 * 3, [64])
    assert_frame_equal(pd.concat([first, *tables], ignore_index=True), expected, atol=1e-4)


def test_threads_and_the_command_line_give_the_same_lists(served, capsys):
    histories = [*served.histories.values()][:24]
    expected = [served.model.recommend(history=history) for history in histories]
    with ThreadPoolExecutor(6) as pool:
        for table, alone in zip(
            pool.map(lambda h: served.model.recommend(history=h), histories), expected, strict=True
        ):
            assert_frame_equal(table, alone, check_exact=True)
    assert main(["recommend", str(served.folder), f"--history={','.join(histories[0])}"]) == 0
    assert capsys.readouterr().out == expected[0].to_csv(index=False, lineterminator="\n")


def test_loading_leaves_the_callers_random_numbers_alone(served):
    state = torch.get_rng_state()
    recbole_vq.load(served.folder).recommend(history="i1")
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({}, SettingsError, "exactly one"),
        ({"users": "u1", "similar_to": []}, SettingsError, "exactly one"),
        *(({"users": "u1", "k": k}, SettingsError, "whole number") for k in (0, 2.5, "3", True)),
        ({"users": "u1", "k": 31}, SettingsError, "at most 30 items"),
        ({"users": "u1", "exclude_seen": "no"}, SettingsError, "True or False"),
        ({"users": "u1", "unknown": "ignore"}, SettingsError, "'raise' or 'skip'"),
        ({"users": pd.DataFrame({"u1": []})}, SettingsError, "column of ids"),
        ({"history": [["i1"]]}, DataError, "no id"),
        ({"history": [1.5]}, DataError, "no id"),
        ({"history": itertools.repeat("i1")}, DataError, "at most 100,000 items"),
    ],
)
def test_refusals(served, arguments, error, message, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LIST_LENGTH", 30)
    with pytest.raises(error, match=message):
        served.model.recommend(**arguments)


def test_a_refitted_run_can_store_that_users_buy_again(ring):
    run = recbole_vq.train("VQRecPlus", **ring, **SMALL, epochs=1, refit=True, recommend_seen=True)
    model = recbole_vq.load(run.output / "model")
    assert model.info()["refit"]
    assert len(model.recommend(history=ITEMS[:5], k=40)) == 40
    assert len(model.recommend(history=ITEMS[:5], k=40, exclude_seen=True)) == 35
