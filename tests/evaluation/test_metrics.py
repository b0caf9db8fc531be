from itertools import permutations

import numpy as np
import pytest
import torch
from recbole.evaluator import Collector, Evaluator

from recbole_vq import Config, RecboleVQError
from recbole_vq.plugin.evaluation.breakdown import tie_range
from recbole_vq.plugin.evaluation.collector import TieAwareCollector
from recbole_vq.plugin.evaluation.metrics import TieAwareEvaluator

NAMES = ["Recall", "NDCG", "MRR", "Hit", "Precision", "MAP"]


@pytest.fixture(scope="module")
def config():
    return Config("BPR", config_dict={"metrics": NAMES, "topk": [1, 3, 5], "metric_decimal_place": 10})


def evaluate(config, scores, relevant, collector=TieAwareCollector, evaluator=TieAwareEvaluator):
    collector = collector(config)
    for rows in np.array_split(np.arange(len(scores)), min(2, len(scores))):
        collector.eval_batch_collect(torch.tensor(scores[rows]), None, *torch.tensor(relevant[rows]).nonzero().T)
    return evaluator(config).evaluate(collector.get_data_struct()), collector


def test_equal_to_recboles_without_ties(config):
    random = np.random.default_rng(0)
    scores, relevant = random.random((40, 12)), random.random((40, 12)) < 0.3
    relevant[:, 4] = True
    assert evaluate(config, scores, relevant)[0] == pytest.approx(
        dict(evaluate(config, scores, relevant, Collector, Evaluator)[0])
    )


@pytest.mark.parametrize("seed", range(12))
def test_equal_to_brute_force_over_tie_orders(config, seed):
    random = np.random.default_rng(seed)
    scores, relevant = random.integers(3, size=(1, 6)).astype(float), random.random((1, 6)) < 0.4
    relevant[0, random.integers(6)] = True
    orders = np.array(list(permutations(range(6)))) / 10

    def stock(broken):
        return dict(evaluate(config, broken, relevant.repeat(len(broken), 0), Collector, Evaluator)[0])

    ours, collector = evaluate(config, scores, relevant)
    assert ours == pytest.approx(stock(scores + orders))
    for case, sign in (("best", 1), ("worst", -1)):
        extreme = stock(scores + sign * 0.3 * relevant + orders[:1] / 100)
        assert tie_range(config, collector.ranks)[case] == pytest.approx(extreme, abs=1e-6)


def test_a_constant_scorer_gets_chance_and_a_hidden_target_is_a_miss(config):
    scores, relevant = np.zeros((2, 50)), np.eye(2, 50, dtype=bool)
    assert evaluate(config, scores, relevant)[0]["recall@5"] == pytest.approx(0.1)
    assert evaluate(config, np.array([[-np.inf, 1.0]]), np.array([[True, False]]))[0]["recall@5"] == 0


def test_nan_is_an_error(config):
    with pytest.raises(RecboleVQError, match="NaN"):
        evaluate(config, np.array([[1.0, 2.0, np.nan]]), np.array([[True, False, False]]))


def test_gauc_is_counted_on_the_cpu_whatever_the_runs_device():
    config = Config("BPR", config_dict={"metrics": ["GAUC"]})
    config["device"] = torch.device("meta")
    scores = np.array([[-np.inf, 4, 3, 2, 1], [-np.inf, 1, 2, 2, 3]])
    relevant = np.array([[0, 0, 1, 0, 0], [0, 0, 1, 0, 0]], dtype=bool)
    assert evaluate(config, scores, relevant)[0]["gauc"] == pytest.approx((2 / 3 + 1 / 2) / 2, abs=1e-4)
