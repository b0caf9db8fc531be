"""Each update of DCF, DPR, DRMF and DiscreteMF against its objective, written out pair by pair."""

import itertools

import numpy as np
import pytest
import scipy.sparse as sp
from planted import build, write_ring

import recbole_vq
from recbole_vq import SettingsError
from recbole_vq.families.binary.kernels.sweep import curvature, sweep, sweep_in_turn
from recbole_vq.plugin.models import dcf, discretemf, dpr, drmf
from recbole_vq.plugin.models.sweeping import delegate, draw_unseen

MODELS = ["DCF", "DPR", "DRMF", "DiscreteMF"]
USERS, ITEMS, BITS = 7, 9, 4
BOTH_STAGES = pytest.mark.parametrize("binary", [True, False], ids=["bits", "reals"])
SEEDS = pytest.mark.parametrize("seed", range(3))


def problem(seed, binary):
    """User 0 has no item, and user 1 has all."""
    rng = np.random.default_rng(seed)
    seen = rng.random((USERS, ITEMS)) < 0.4
    seen[0], seen[1] = False, True
    codes = [rng.standard_normal((rows, BITS)) for rows in (USERS, ITEMS)]
    users, items = ((np.sign(table) if binary else table).astype(np.float32) for table in codes)
    return rng, seen, users, items


def descend(objective, codes, binary, *, sweeps=2, in_turn=False):
    """Coordinate descent by evaluating `objective(table, table before this coordinate)`, a parabola in each entry."""
    result = codes.astype(np.float64)
    for row in range(len(codes)):
        table = (result if in_turn else codes).astype(np.float64)
        for _, k in itertools.product(range(sweeps), range(BITS)):
            before, values = table.copy(), []
            for value in (-1, 0, 1):
                table[row, k] = value
                values.append(objective(table, before))
            slope, bend = (values[2] - values[0]) / 2, values[0] + values[2] - 2 * values[1]
            tied = abs(slope) < 1e-12
            table[row, k] = (before[row, k] if tied else -np.sign(slope)) if binary else -slope / bend
        result[row] = table[row]
    return result


def swept(codes, quadratics, binary):
    codes = codes.copy()
    sweep(codes, quadratics, binary=binary, sweeps=2)
    return pytest.approx(codes, rel=1e-3, abs=1e-4)


def softplus_bound(values, touching):
    """Jaakkola and Jordan's bound on log(1 + e^-value), less its constant."""
    touching = np.where(touching == 0, 1e-6, touching)
    return (1 / (1 + np.exp(-touching)) - 0.5) / (2 * touching) * values**2 - values / 2


@SEEDS
@BOTH_STAGES
def test_dcf_fits_the_targets(seed, binary):
    rng, seen, users, items = problem(seed, binary)
    targets = BITS * (seen * rng.choice([-1.0, 1.0], seen.shape))
    for codes, others, wanted in ((users, items, targets), (items, users, targets.T)):
        anchor, counts = rng.standard_normal(codes.shape), (wanted != 0).sum(1).clip(1)

        def objective(table, _, wanted=wanted, others=others, anchor=anchor, counts=counts):
            errors = ((wanted != 0) * (wanted - table @ others.T) ** 2).sum()
            return errors + 0.7 * (counts @ (table**2).sum(1) - (2 if binary else 4) * (table * anchor).sum())

        quadratics = dcf.rating_problem(sp.csr_matrix(wanted), others, anchor, 0.7, binary=binary)
        assert descend(objective, codes, binary) == swept(codes, quadratics, binary)


def all_pairs_loss(seen, users, items, margin):
    scores = users.astype(np.float64) @ items.T
    gaps = [row[own][:, None] - row[~own] for row, own in zip(scores, seen, strict=True)]
    return sum(((margin - gap) ** 2).mean() for gap in gaps if gap.size)


@SEEDS
@BOTH_STAGES
def test_dpr_lowers_the_loss_over_all_pairs(seed, binary):
    rng, seen, users, items = problem(seed, binary)
    pairs = dpr.AllPairs(sp.csr_matrix(seen.astype(float)), 3.0)
    user_anchor, item_anchor = rng.standard_normal(users.shape), rng.standard_normal(items.shape)
    assert pairs.loss(users, items) == pytest.approx(all_pairs_loss(seen, users, items, 3), rel=1e-5)

    def of_users(table, _):
        return all_pairs_loss(seen, table, items, 3) + 0.3 * ((table - user_anchor) ** 2).sum()

    def of_items(table, _):
        return all_pairs_loss(seen, users, table, 3) + 0.6 * ((table - item_anchor) ** 2).sum()

    assert descend(of_users, users, binary) == swept(users, pairs.user_problem(items, user_anchor, 0.3), binary)
    assert descend(of_items, items, binary) == swept(items, pairs.item_problem(users, items, item_anchor, 0.6), binary)


@SEEDS
@BOTH_STAGES
def test_discretemf_lowers_a_bound_that_follows_every_change(seed, binary):
    rng, seen, users, items = problem(seed, binary)
    options = discretemf.DiscreteMFSettings(unseen_weight=0.05, balance_weight=0.1, decorrelation_weight=0.2)
    scores = users @ items.T
    loss = np.where(seen, np.log1p(np.exp(-scores)), 0.05 * scores**2).sum()
    assert discretemf.logistic_loss(sp.csr_matrix(seen), users, items, 0.05) == pytest.approx(loss, rel=1e-5)
    for codes, others, own in ((users, items, seen), (items, users, seen.T)):
        anchors = rng.standard_normal((2, *codes.shape))

        def objective(table, before, others=others, own=own, anchors=anchors):
            scores = table @ others.T
            fit = np.where(own, softplus_bound(scores, before @ others.T), 0.05 * scores**2).sum()
            return fit + [0.1, 0.2] @ ((table - anchors) ** 2).sum((1, 2)) + 0.001 * (table**2).sum()

        quadratics = discretemf.logistic_problem(sp.csr_matrix(own.astype(float)), others, anchors, options)
        assert descend(objective, codes, binary) == swept(codes, quadratics, binary)


@SEEDS
@BOTH_STAGES
def test_drmf_lowers_the_bound_on_the_pairs_that_count(seed, binary):
    rng, seen, users, items = problem(seed, binary)
    drawn = drmf.draw_pairs(sp.csr_matrix(seen.astype(float)), 3, rng)
    chosen = rng.random(drawn.better.nnz) < 0.7
    pairs = drawn.only(chosen)
    owner = np.repeat(np.arange(USERS), np.diff(drawn.better.indptr))[chosen]
    better, worse = drawn.better.indices[chosen], drawn.worse.indices[chosen]
    assert seen[owner, better].all() and not seen[owner, worse].any()
    assert drawn.better.toarray().tolist() == (3 * seen * ~seen.all(1, keepdims=True)).tolist()

    def margins(users, items):
        return (users[owner].astype(np.float64) * (items[better] - items[worse])).sum(1)

    def bound(new_users, new_items, free):
        return softplus_bound(margins(new_users, new_items), margins(users, items)).sum() + 0.4 * (free**2).sum()

    assert pairs.losses(users, items) == pytest.approx(np.log1p(np.exp(-margins(users, items))), abs=1e-5)
    expected = descend(lambda table, _: bound(table, items, table), users, binary)
    assert expected == swept(users, drmf.user_problem(pairs, users, items, 0.4), binary)
    expected, moved = descend(lambda table, _: bound(users, table, table), items, binary, in_turn=True), items.copy()
    sweep_in_turn(moved, *drmf.item_problem(pairs, users, items, 0.4), binary=binary, sweeps=2)
    assert moved == pytest.approx(expected, rel=1e-3, abs=1e-4)
    assert pairs.losses(users, moved).sum() + 0.4 * (moved**2).sum() < (
        pairs.losses(users, items).sum() + 0.4 * (items**2).sum()
    )


def test_the_bound_lies_above_the_logistic_loss_and_touches_it():
    margins, values = np.array([0, 1e-4, -0.5, 3, -40, 900]), np.linspace(-50, 50, 1001)
    for margin, bend in zip(margins, curvature(margins), strict=True):
        above = bend * (values**2 - margin**2) + (values - margin) / 2 + np.logaddexp(0, margin)
        assert (above >= np.logaddexp(0, values) - 1e-9).all()


def test_the_pace_is_the_authors(ring):
    model = build("DRMF", **ring)[2].model
    expected = [np.inf, np.inf, *np.repeat(0.15 * 1.5 ** np.arange(8), 2)]
    assert [model.pace(epoch) for epoch in range(18)] == pytest.approx(expected)


@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize("distinct", [6, 2, 1])
def test_a_delegate_is_balanced_decorrelated_and_nearest(centred, distinct):
    rng = np.random.default_rng(0)
    codes = np.sign(rng.standard_normal((30, distinct)))[:, np.arange(6) % distinct]
    found = delegate(codes, rng, centred=centred)
    assert found.T @ found == pytest.approx(30 * np.eye(6), abs=1e-8)
    assert not centred or found.sum(0) == pytest.approx(np.zeros(6), abs=1e-8)
    # Von Neumann's inequality gives the largest trace that such a matrix can reach.
    largest = np.sqrt(30) * np.linalg.norm(codes - centred * codes.mean(0), "nuc")
    assert (found * codes).sum() == pytest.approx(largest)


@pytest.mark.parametrize("rows", [1, 2, 5])
def test_a_delegate_of_too_few_codes_has_the_rank_that_they_allow(rows):
    found = delegate(np.ones((rows, 8)), np.random.default_rng(0))
    assert pytest.approx([rows**0.5] * (rows - 1) + [0], abs=1e-8) == np.linalg.svd(found).S


def test_unseen_items_are_drawn_evenly():
    drawn = draw_unseen(sp.csr_matrix([[1.0, 0, 1, 0, 0], [0] * 5, [1] * 5]), 3000, np.random.default_rng(0))
    assert drawn.toarray() == pytest.approx(np.array([[0, 2000, 0, 2000, 2000], [0] * 5, [0] * 5]), rel=0.07)


@pytest.mark.parametrize("model", MODELS)
def test_each_learns_the_ring_and_is_served(tmp_path, model):
    """Chance is a recall@10 of about 0.09."""
    files = write_ring(tmp_path, users=400, items=120)
    run = recbole_vq.train(model, dataset="ring", data_path=files["data_path"], code_length=32, epochs=4)
    assert run.test["recall@10"] > 0.45
    assert len(recbole_vq.load(run.output / "model").recommend(users=["u1"], k=5)) == 5


@pytest.mark.parametrize(
    ("model", "setting", "value"),
    [
        ("DCF", "sweeps", 0),
        ("DPR", "user_balance", 0),
        ("DRMF", "pace_growth", 0.5),
        ("DiscreteMF", "unseen_weight", -1),
    ],
)
def test_a_bad_setting_is_refused_by_name(ring, model, setting, value):
    with pytest.raises(SettingsError, match=setting):
        build(model, **ring, **{setting: value})
