"""The features that come from the first stage's item vectors, against a formula on the vectors that it exports."""

from dataclasses import replace

import numpy as np
import pytest
from planted import SHOP_COLUMNS, SMALL, shop_orders
from ranker_formulas import FADINGS
from scipy.special import logsumexp

import recbole_vq
from recbole_vq.corpus.events import Events
from recbole_vq.families.query import NOBODY, Query
from recbole_vq.families.registry import build_scorer
from recbole_vq.jobs.pipeline import second_stage
from recbole_vq.ranker.features import affinity
from recbole_vq.ranker.stage import with_ranker
from recbole_vq.serving.scoring import inputs_in
from recbole_vq.store.folder import read_folder
from recbole_vq.store.log import EventLog

NAMES = [f"affinity.{name}" for name in ("latest", "few", "many", "crowd")]
ITEMS = np.arange(40)


@pytest.fixture(scope="module", params=["codes", "ids"])
def inputs(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("shop")
    recbole_vq.prepare(shop_orders(items=len(ITEMS)), **SHOP_COLUMNS, output=root / "shop")
    settings = {**SMALL, "epochs": 1, "item_embedding": request.param, "ranker_rehearsals": 0, "yardsticks": False}
    settings |= {"split_by": "basket", "exclude_seen": False, "data_path": str(root), "output": str(root / "run")}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(affinity, "_MOST_REPEATS", 1)
        patch.setattr(second_stage, "within_reach", lambda *_: {})
        run = recbole_vq.train("VQRank", dataset="shop", **settings)
    return inputs_in(read_folder(run.output / "model"))


def served_features(scorer, history, items):
    scores = scorer.score([Query(Events(np.zeros(len(history), int), np.array(history)), NOBODY)])
    scores.described = {}
    scores.of(0, items)
    return scores.described[0][1][[scorer.spec.features.index(name) for name in NAMES]]


@pytest.mark.parametrize("history", [[3], [5, 9, 5], [*range(27)]])
@pytest.mark.parametrize("without_code", [[], [5, 30]])
@pytest.mark.parametrize(("large", "size"), [(40, 13), (39, 3)])
def test_they_are_logs_of_mean_affinities(inputs, history, without_code, large, size, monkeypatch):
    monkeypatch.setattr(affinity, "_CROWD", 13)
    monkeypatch.setattr(affinity, "_LARGE_CATALOGUE", large)
    vectors = build_scorer(inputs).item_vectors(ITEMS)[:, :-1].astype(float)
    vectors[without_code] = 0
    stored = {**inputs.arrays["items"], "encoded": ~np.isin(ITEMS, without_code)}
    inputs = replace(inputs, arrays={**inputs.arrays, "items": stored})
    logits = 10 * vectors @ vectors.T
    sources = history[::-1][:20]
    expected = [logsumexp(logits[sources].T, 1, b=fading / fading.sum()) for fading in FADINGS[:, : len(sources)]]
    crowd = sorted(ITEMS, key=lambda item: -stored["training_counts"][item])[:size]
    np.fill_diagonal(logits, 0)
    expected.append(logsumexp(logits[crowd], 0, b=1 / size))
    found = served_features(with_ranker(build_scorer(inputs), inputs), history, ITEMS)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_an_items_features_do_not_depend_on_the_other_candidates_or_on_earlier_lists(inputs):
    together = served_features(with_ranker(build_scorer(inputs), inputs), [1, 2, 3, 4, 5], ITEMS)
    scorer = with_ranker(build_scorer(inputs), inputs)
    for items in (ITEMS[7:8], ITEMS[::3], ITEMS):
        np.testing.assert_array_equal(served_features(scorer, [1, 2, 3, 4, 5], items), together[:, items])


@pytest.mark.parametrize(("repeats", "suits"), [(0, True), (9, True), (11, False)])
def test_a_log_in_which_a_fifth_of_the_events_are_repeats_does_without(repeats, suits):
    items = np.append(ITEMS, ITEMS[:repeats])
    assert affinity.Affinity.suits(EventLog(Events(items % 4, items), 4, len(ITEMS))) is suits
