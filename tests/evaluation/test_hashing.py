import numpy as np
import pytest
import torch
from planted import build
from recbole.evaluator import Collector, Evaluator

from recbole_vq import ITQ
from recbole_vq.plugin.evaluation.breakdown import tie_range
from recbole_vq.plugin.training.base import ProtocolTrainer

SETTINGS = {"topk": [1, 10], "metric_decimal_place": 10}
SEVERAL_HELD_OUT = {"split": {"RS": [0.5, 0.1, 0.4]}}


def stock_metrics(config, scores, loader, copies=1):
    """RecBole's own collector and metrics on `scores` [copies * users, items]."""
    rivals = ~loader.hidden.toarray() & (np.arange(scores.shape[1]) > 0)
    if loader.candidates is not None:
        rivals &= loader.candidates.toarray()
    masked = torch.tensor(np.where(np.tile(rivals, (copies, 1)), scores, -np.inf))
    collector = Collector(config)
    collector.eval_batch_collect(
        masked, None, *torch.tensor(np.tile(loader.positives.toarray(), (copies, 1))).nonzero().T
    )
    return dict(Evaluator(config).evaluate(collector.get_data_struct()))


def equal_bits(model, loader):
    users, items = (np.unpackbits(codes, axis=1) for codes in model.packed_codes())
    return (users[loader.users, None] == items).sum(-1)


@pytest.mark.parametrize("mode", ["full", "uni5"])
def test_equal_to_recboles_metrics_where_no_scores_tie(ring, mode):
    arguments = SEVERAL_HELD_OUT | {"mode": mode}
    config, (_, _, test), trainer = build("ITQ", **ring, **SETTINGS, code_length=128, eval_args=arguments)
    with torch.no_grad():
        # Item i has its first 3 i bits set, and a user's first 3 n + 1, so no two items are equally far from a user.
        trainer.model.item_codes.copy_(3 * torch.arange(41)[:, None] - torch.arange(128) - 0.5)
        trainer.model.user_codes.copy_(3 * torch.randint(41, (151, 1)) + 1 - torch.arange(128) - 0.5)
    expected = stock_metrics(config, equal_bits(trainer.model, test), test)
    assert trainer.evaluate(test, load_best_model=False) == pytest.approx(expected)
    assert (trainer.eval_collector.ranks.tied == 1).all() and 0 < expected["recall@10"] < 1


@pytest.mark.parametrize("mode", ["full", "uni5"])
def test_with_ties_the_mean_best_and_worst_of_recboles_metrics_over_tie_orders(ring, mode):
    arguments = SEVERAL_HELD_OUT | {"mode": mode}
    config, (_, _, test), trainer = build("DLPR", **ring, **SETTINGS, code_length=8, eval_args=arguments)
    ours = trainer.evaluate(test, load_best_model=False)
    scores = equal_bits(trainer.model, test)
    noise = np.random.default_rng(0).random((400 * len(scores), 41)) / 4
    assert ours == pytest.approx(stock_metrics(config, np.tile(scores, (400, 1)) + noise, test, 400), abs=0.003)
    for case, push in (("best", 0.5), ("worst", -0.5)):
        expected = stock_metrics(config, scores + push * test.positives.toarray() + noise[: len(scores)], test)
        assert tie_range(config, trainer.eval_collector.ranks)[case] == pytest.approx(expected, abs=1e-6)
        assert abs(expected["ndcg@10"] - ours["ndcg@10"]) > 0.02


@pytest.mark.parametrize("settings", [{}, {"exclude_seen": False}, {"eval_args": {"mode": "pop7"}}], ids=str)
def test_bits_give_what_a_matrix_of_scores_gives_without_building_one(ring, settings):
    config, (_, _, test), trainer = build("DLPR", **ring, code_length=16, **settings)
    by_scores = ProtocolTrainer(config, trainer.model).evaluate(test, load_best_model=False)
    trainer.model.full_sort_predict = trainer.model.predict = None
    assert trainer.evaluate(test, load_best_model=False) == by_scores


def test_sampled_negatives_are_unseen_fixed_by_the_seed_and_shared_by_all_models(ring):
    def loader(model, seed):
        return build(model, **ring, seed=seed, eval_args={"mode": "uni20"})[1][2]

    test = loader("DLPR", 1)
    negatives = test.candidates.toarray() & ~test.positives.toarray()
    assert (negatives.sum(1) == 20).all() and not (negatives & test.hidden.toarray()).any()
    assert all((loader(model, 1).candidates != test.candidates).nnz == 0 for model in ("DLPRPlus", "BPR"))
    assert (loader("DLPR", 2).candidates != test.candidates).nnz


def test_a_subclass_with_its_own_scores_and_metrics_of_whole_lists_are_served_by_scores(ring):
    class ByItemNumber(ITQ):
        def full_sort_predict(self, interaction):
            return torch.arange(41.0).repeat(len(interaction))

    config, (_, _, test), trainer = build(ByItemNumber, **ring, **SETTINGS)
    expected = stock_metrics(config, np.tile(np.arange(41.0), (len(test.users), 1)), test)
    assert trainer.evaluate(test, load_best_model=False) == pytest.approx(expected)

    _, (train, _, test), trainer = build("ITQ", **ring, metrics=["Recall", "ItemCoverage"], epochs=2)
    trainer.fit(train)
    assert trainer.evaluate(test)["itemcoverage@10"] > 0.5
