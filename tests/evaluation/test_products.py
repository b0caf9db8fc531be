import numpy as np
import pytest
import torch
from planted import SMALL, build

from recbole_vq import RecboleVQError, VQRecPlus
from recbole_vq.families.scorer import DenseScores, Scorer
from recbole_vq.families.search import standings
from recbole_vq.families.search.index import Shifts
from recbole_vq.families.search.ranks import UNRANKED
from recbole_vq.families.search.standings import Standings
from recbole_vq.jobs.pipeline.baselines import counts_only
from recbole_vq.plugin.evaluation.breakdown import by_group, tie_range
from recbole_vq.plugin.evaluation.passes import go_through
from recbole_vq.plugin.evaluation.scoring import Scoreboard
from recbole_vq.plugin.training.base import ProtocolTrainer


def test_places_within_the_depth_are_those_of_brute_force(monkeypatch):
    monkeypatch.setattr(standings, "_QUERIES_PER_TILE", 4)
    for seed in range(40):
        random = np.random.default_rng(seed)
        items, depth, spread = random.choice([2, 130, 1300]), random.choice([1, 10, 2000]), random.choice([0, 1, 50])
        # Small whole numbers add up exactly in any order, so the naive scores have the very same ties.
        queries, vectors = (np.float32(random.integers(-spread, spread + 1, (size, 5))) for size in (9, items))
        biases = np.float32(random.integers(3, size=items))
        scores = queries @ vectors.T + biases
        shifts = random.integers(9, size=30), random.integers(1, items, 30), random.choice([-np.inf, -2, 3, 9999], 30)
        np.add.at(scores, shifts[:2], shifts[2])
        scores[:, 0] = -np.inf
        wanted = random.random(scores.shape) < np.where(scores >= np.sort(scores)[:, -12:][:, :1], 0.2, 0.002)
        wanted[shifts[0][:9], shifts[1][:9]], wanted[:, 0] = True, False
        rows, columns = wanted.nonzero()
        own = scores[rows, columns, None]
        above, tied = (scores[rows] > own).sum(1), (scores[rows] == own).sum(1)
        within = (above < depth) & (own[:, 0] > -np.inf)

        table = Standings(vectors, biases, np.arange(1, items))
        found = table.tie_counts(queries, Shifts.summed(9, *shifts), (rows, columns.copy()), depth)
        np.testing.assert_array_equal(found, [np.where(within, above, UNRANKED), np.where(within, tied, 1)], seed)


def test_equal_vectors_tie_however_a_matrix_product_rounds():
    random = np.random.default_rng(0)
    queries, vectors = (random.standard_normal((size, 259), dtype=np.float32) for size in (50, 7))
    table = Standings(np.tile(vectors, (101, 1)), np.zeros(707, dtype=np.float32), np.arange(707))
    above, tied = table.tie_counts(queries, Shifts.none(50), (np.arange(50), np.zeros(50, dtype=np.int64)), 707)
    scores = queries @ vectors.T
    np.testing.assert_array_equal(above, 101 * (scores > scores[:, :1]).sum(1))
    assert (tied == 101).all()


@pytest.mark.parametrize("exclude_seen", [True, False])
def test_products_give_what_a_matrix_of_scores_gives(ring, exclude_seen, monkeypatch):
    monkeypatch.setattr("recbole_vq.plugin.evaluation.products._USERS_AT_ONCE", 50)
    settings = {"eval_args": {"split": {"RS": [0.5, 0.1, 0.4]}}, "topk": [1, 10], "eval_batch_size": 16}
    # With one position, many items share a code.
    config, (_, _, test), trainer = build(
        "VQRecPlus",
        **ring,
        **SMALL | {"code_positions": 1},
        **settings,
        exclude_seen=exclude_seen,
        popularity_term=exclude_seen,
    )

    def report(judge):
        metrics = judge.evaluate(test, load_best_model=False)
        return (
            metrics,
            tie_range(config, judge.eval_collector.ranks),
            by_group(config, test, judge.eval_collector.ranks),
        )

    assert report(trainer) == report(ProtocolTrainer(config, trainer.model))
    ranks = trainer.eval_collector.ranks
    assert (ranks.tied > 1).any() and set(ranks.above[ranks.above >= 10]) == {UNRANKED}

    with torch.no_grad():
        trainer.model.network.items.table.fill_(np.nan)
    with pytest.raises(RecboleVQError, match="NaN score"):
        report(trainer)


@pytest.mark.parametrize(("levels", "topk"), [(30, [1, 10]), (2, [3]), (30, [40])])
def test_a_scorers_lists_give_what_all_its_scores_give(ring, levels, topk, monkeypatch):
    """With two levels, ties run past the end of the lists."""
    config, (_, _, test), _ = build("MostPop", **ring, topk=topk, eval_args={"split": {"RS": [0.5, 0.1, 0.4]}})
    matrix = np.float32(np.random.default_rng(0).integers(levels, size=(150, 40)))

    class Fixed(Scorer):
        def score(self, queries):
            return DenseScores(matrix[[query.user for query in queries]], np.arange(40))

    def report():
        board = Scoreboard(test, lambda *_: Fixed())
        go_through(test, counts_only(test), [board], "", offered=np.arange(40) % 9 > 0)
        metrics, ranks = board.result()
        return metrics, tie_range(config, ranks), by_group(config, test, ranks)

    expected = report()
    monkeypatch.setattr("recbole_vq.plugin.evaluation.scoring._FEW_ITEMS", 0)
    if topk == [1, 10]:
        monkeypatch.setattr(DenseScores, "dense", None)
    assert report() == expected


def test_a_subclass_with_its_own_scores_is_judged_by_them(ring):
    class Indifferent(VQRecPlus):
        def full_sort_predict(self, interaction):
            return torch.zeros(len(interaction), 41)

    _, (_, _, test), trainer = build(Indifferent, **ring, **SMALL, exclude_seen=False)
    assert trainer.evaluate(test, load_best_model=False)["recall@10"] == 10 / 40
