"""Buy again, kinds of event, and evidence."""

import io
import json

import pandas as pd
import pytest
from serving.pages import kept, listed, scores
from serving.shop import EARLY

import recbole_vq
from recbole_vq import DataError
from recbole_vq.cli import main
from recbole_vq.families.scorer import Reason
from recbole_vq.ranker import candidates
from recbole_vq.serving.ids import Finder
from recbole_vq.serving.queries import query_of
from recbole_vq.serving.reasons import as_evidence
from recbole_vq.serving.requests import find_histories
from recbole_vq.serving.service import Service

USER = EARLY["Customer"].iloc[0]
OWN = EARLY.query("Customer == @USER and Quantity > 0").groupby("Action")["Code"].agg(set).to_dict()


def test_seen_items_are_hidden_or_listed_by_kind(shop):
    model = recbole_vq.load(shop)
    whole = listed(model, users=USER, k=99)
    seen = OWN["buy"] | OWN["view"]
    for options, passes in [
        ({"only_seen": True}, lambda item: item in seen),
        ({"only_seen": "BUY"}, lambda item: item in OWN["buy"]),
        ({"exclude_seen": ["buy"]}, lambda item: item not in OWN["buy"]),
        ({"only_seen": True, "exclude_seen": ["buy"]}, lambda item: item in seen - OWN["buy"]),
    ]:
        assert listed(model, users=USER, k=99, **options) == [*filter(passes, whole)] != []
    assert listed(model, history=[], only_seen=True) == []


def test_the_ranker_scores_every_earlier_item_however_few_candidates_it_takes(monkeypatch):
    model = recbole_vq.load(kept("ranker"))
    history = [f"p{item}" for item in range(10, 40)]
    expected = scores(model, history=history, candidates=history)
    monkeypatch.setattr("recbole_vq.ranker.scorer.choose", lambda *given: candidates.choose(*given)[:3])
    assert scores(model, history=history, only_seen=True, k=99) == pytest.approx(expected, abs=1e-4)


def test_only_seen_overrules_the_models_habit_of_hiding_earlier_items():
    assert {*listed(recbole_vq.load(kept("untimed")), history=["p1", "p9"], only_seen=True)} == {"p1", "p9"}


def test_a_history_with_kinds_counts_as_events_of_those_kinds_do():
    folder = kept("mapped")
    model = recbole_vq.load(folder)
    history = [{"item_id": "p1", "kind": "buy"}, "p2", {"item_id": "p5"}, {"item_id": "p5", "kind": "return"}]
    assert {*listed(model, history=history, only_seen=True)} == {"p1", "p2"}
    assert listed(model, history=history, only_seen="view") == ["p2"]
    served = Service(folder).source.served
    query = query_of(served.state, *find_histories(served, Finder("raise"), [history]))
    assert (query.history.weights.tolist(), query.passed_in) == ([-1, 5, 1], 2)
    assert "p5" not in listed(model, history=history, k=99, exclude_seen=False)
    by_user = model.recommend(
        users=["customer-1", "customer-2"], history={"customer-2": history}, only_seen="buy", k=99
    )
    assert "p1" in by_user.query("user_id == 'customer-2'")["item_id"].tolist()
    skipped = [{"item_id": "none", "kind": "view"}, {"item_id": "p1", "kind": "buy"}]
    assert listed(model, history=skipped, only_seen="buy", unknown="skip") == ["p1"]
    with pytest.raises(DataError, match="Give an id, or"):
        model.recommend(history=[{"item": "p1"}])


@pytest.mark.parametrize(
    ("reason", "expected"),
    [
        (Reason("often bought with {}", 1), {"type": "bought_with", "item_id": 1}),
        (Reason("often follows {}", 1), {"type": "follows", "item_id": 1}),
        (Reason("similar to {}", 1), {"type": "similar_to", "item_id": 1}),
        (Reason("bought before"), {"type": "bought_before", "item_id": 0}),
        (Reason("put in the cart 12 times"), {"type": "put_in_the_cart_before", "item_id": 0, "count": 12}),
        (Reason("selling fast"), {"type": "selling_fast", "item_id": None}),
    ],
)
def test_the_types_of_evidence(shop, reason, expected):
    state = Service(shop).source.served.state
    item = expected["item_id"]
    assert as_evidence(state, reason, 0) == expected | {"item_id": None if item is None else state.items.ids[item]}


def test_evidence_comes_through_every_door_and_links_no_retired_item(shop, capsys):
    model = recbole_vq.load(shop)
    expected = [{"type": "follows", "item_id": "p3"}]
    assert model.recommend(history=["p3"], k=1, explain=True)["evidence"].tolist() == [expected]
    assert Service(shop).answer(history=["p3"], k=1, explain=True)[0]["evidence"] == expected
    command = ["recommend", "model", "--history=p3", "--k=1", "--explain"]
    assert main(command) == main([*command, "--output=lists.parquet"]) == 0
    for table in (pd.read_csv(io.StringIO(capsys.readouterr().out)), pd.read_parquet("lists.parquet")):
        assert json.loads(table["evidence"][0]) == expected
    model.remove_items("p3")
    assert model.recommend(history=["p3"], k=1, explain=True)["evidence"][0] == [{"type": "follows", "item_id": None}]


def test_a_history_that_the_model_cannot_read_gets_the_fallback():
    service = Service(kept("vectors"))
    assert service.answer(history=["unseen"]).fallback and not service.answer(history=["p1"]).fallback
