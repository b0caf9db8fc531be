import numpy as np
import pytest
from scipy.special import logsumexp

from recbole_vq.families.query import Query
from recbole_vq.families.scorer import DenseScores, Scorer
from recbole_vq.ranker.lists import TrainingLists
from recbole_vq.ranker.residual import Residual
from recbole_vq.ranker.thinning import thinned


@pytest.mark.parametrize("guided", [False, True])
def test_a_thinned_list_keeps_its_targets_and_on_average_its_sum(guided):
    scores = np.tile(np.random.default_rng(0).normal(0, 1.5, 400).astype(np.float16), 600)
    wanted = (np.arange(len(scores)) % 400 == 7) & (np.arange(len(scores)) >= 400)
    ones = np.ones(600, dtype=int)
    lists = TrainingLists.of(("score",), scores[:, None], wanted, 400 * ones, ones, np.arange(600))
    few = thinned(lists, scores.astype(np.float32) if guided else None, 0)
    assert few.users.tolist() == [*range(1, 600)] and few.wanted.sum() == 599
    assert not few.offsets[few.wanted].any() and 40 < few.lengths.mean() < 60
    sums = (
        np.add.reduceat(np.exp(few.features[:, 0] + few.offsets), few.starts) / np.exp(scores[:400].astype(float)).sum()
    )
    assert sums.mean() == pytest.approx(1, abs=0.04)
    assert (sums.std() < 0.12) == guided


@pytest.mark.parametrize("part", ["known", "missed", "noise"])
def test_a_scorer_gains_only_by_what_the_ranker_misses(part):
    random = np.random.default_rng(0)
    terms = dict(zip(("known", "missed", "noise"), random.standard_normal((3, 2000, 30)), strict=True))
    truth = terms["known"] + terms["missed"]
    wanted = np.eye(30, dtype=bool)[(truth + random.gumbel(size=truth.shape)).argmax(1)]

    class Given(Scorer):
        def score(self, queries):
            return DenseScores(terms[part][[query.user for query in queries]], np.arange(30))

    queries = [Query(None, user) for user in range(2000)]
    gain = Residual(queries, [np.arange(30)] * 2000, terms["known"], wanted).gain_of(Given())
    whole, known = (scores[wanted].mean() - logsumexp(scores, 1).mean() for scores in (truth, terms["known"]))
    assert gain.mean == pytest.approx((whole - known) * (part == "missed"), abs=0.01)
