from dataclasses import replace

import numpy as np
import pytest
from families.invented import bits, query
from scipy.special import logsumexp

from recbole_vq.codes.bits import pack, unpack
from recbole_vq.corpus.events import Events
from recbole_vq.families.binary.folding import best_flips, taught_items
from recbole_vq.families.registry import build_scorer
from recbole_vq.store.log import EventLog


def log_of(matrix):
    return EventLog(Events(*matrix.nonzero()), *matrix.shape)


@pytest.mark.parametrize("seed", range(5))
def test_the_taught_items_are_those_of_a_ridge_regression_between_items(seed):
    random = np.random.default_rng(seed)
    seen, history = random.random((40, 60)) < 0.08, random.choice(60, 6, replace=False)
    seen[:, history[0]] = True  # So that all users are neighbours.
    scales = np.maximum(seen.sum(0), 1) ** -0.25
    rows = seen * scales * seen.sum(1, keepdims=True) ** -0.25
    weights = np.linalg.solve(rows.T @ rows + 4 * np.eye(60), rows.T @ rows)
    scores = scales[history] @ weights[history] / np.sqrt(scales)
    scores[history] = 0
    taught = taught_items(log_of(seen), history, -1, 60, repeats=False)
    np.testing.assert_allclose(scores[taught[:5]], np.sort(scores)[::-1][:5], atol=0.01)
    assert not np.isin(taught, history).any()


def test_neither_dislikes_nor_the_users_own_events_teach_and_repeats_come_first():
    users, items = np.array([0, 0, 0, 1, 1, 2, 2, 0]), np.array([0, 1, 2, 0, 3, 0, 4, 6])
    log = EventLog(Events(users, items, weights=np.float32([1, 1, -1, 1, 1, -1, 1, 1])), 3, 7)
    assert taught_items(log, np.array([0]), 1, 6, repeats=False).tolist() == [1]
    assert taught_items(log, np.array([0, 5, 5]), 1, 6, repeats=True).tolist() == [5, 0, 1]
    assert not len(taught_items(log, np.array([5]), -1, 6, repeats=False))


@pytest.mark.parametrize("seed", range(5))
def test_no_single_flip_improves_the_learned_code(seed):
    random = np.random.default_rng(seed)
    signs, counts = unpack(pack(random.standard_normal((90, 24)))), random.integers(1, 9, 90)
    start, goal = signs[5], signs[:3].mean(0)

    def worth(code):
        return 0.4 * code @ goal - logsumexp(0.4 * signs @ code, b=counts)

    code = best_flips(start, goal, signs, counts, 0.4)
    assert worth(code) > worth(start)
    assert max(worth(code * flip) for flip in 1 - 2 * np.eye(24)) < worth(code) + 1e-4


def test_a_learned_code_finds_what_goes_with_an_item():
    plain = bits()
    seen = np.zeros((9, 60), dtype=bool)
    seen[:, [20, 40]] = True
    plain = replace(plain, log=log_of(seen))
    counted = {**plain.arrays["users"], "event_counts": np.ones(7, dtype=np.int32)}

    def best(arrays, asked):
        scores = build_scorer(replace(plain, arrays=plain.arrays | arrays)).score([asked])
        return scores.top(1, np.ones(60, dtype=bool), [asked.history.items]).items[0, 0]

    assert best({}, query([20])) == 40
    # A trained user keeps the stored code until the history grows.
    assert best({"users": counted}, query([20], user=3)) == best({}, query([20], user=3)) != 40
    assert best({"users": counted}, query([20, 20], user=3)) == 40
