import numpy as np
import pytest
from ranker_formulas import by_people

from recbole_vq.corpus.events import Events
from recbole_vq.corpus.items import Items
from recbole_vq.families.counts.pace import Pace
from recbole_vq.families.query import Query
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.jobs.pipeline.baselines import rule_settings
from recbole_vq.ranker.candidates import choose
from recbole_vq.ranker.counters import Counters
from recbole_vq.ranker.evidence import Evidence
from recbole_vq.ranker.matrix import as_matrix, describe
from recbole_vq.ranker.spec import RankerSpec
from recbole_vq.store.log import EventLog

USERS, ITEMS, STEP = 20, 600, 60.0
HALF_LIVES = STEP * np.array([1, 4, 16])


def formulas(events, user):
    since = events.times.max() - events.times
    sales = [by_people(events, 0.5 ** (since / half_life), ITEMS) for half_life in HALF_LIVES]
    own = events.users == user

    def of_items(reduce, rows, value):
        return np.array(
            [
                value(reduce(since[mine])) if (mine := rows & (events.items == item)).any() else 0
                for item in range(ITEMS)
            ]
        )

    features = {f"sales{place}": np.log1p(10 * each) for place, each in enumerate(sales)}
    features["all_sales"] = np.log1p(sales[1].sum())
    features["age"], features["unsold_for"] = (
        of_items(pick, True, lambda gap: np.log1p(gap / STEP)) for pick in (max, min)
    )
    if own.any():
        faded, moments = 0.5 ** (since[own] / HALF_LIVES[1]), np.unique(since[own])
        features["idle"] = np.log1p(10 * moments[0] / STEP)
        features["last_gap"] = np.log1p((moments[1] - moments[0]) / STEP)
        features["session"] = np.log1p(faded.sum())
        features["own_since"] = of_items(min, own, lambda gap: 1 / (1 + np.log1p(gap / STEP)))
        features["own_of_late"] = np.log1p(np.bincount(events.items[own], faded, ITEMS))
    return features, sales[1]


@pytest.mark.parametrize("user", [3, USERS])
def test_every_feature_as_the_log_grows_for_a_customer_and_for_a_visitor(user):
    random = np.random.default_rng(0)
    items = (np.arange(900) // 2 + random.integers(20, size=900)) % ITEMS
    events = Events(random.integers(USERS, size=900), items, random.integers(30, size=900).cumsum() * 1.0)
    log = EventLog(events.take(slice(700)), USERS + 1, ITEMS)
    inputs = ScorerInputs("counts", "", {}, {}, Items([""] * ITEMS, [""] * ITEMS), np.arange(ITEMS), log)
    facts = {"kinds": (), "attributes": (), "rules": rule_settings(), "groups": ("trend",), "without": ()}
    counters = Counters(inputs, RankerSpec(candidates=50, span=256 * 64 * STEP, step=STEP, targets=1, **facts))
    for start in range(700, 900, 50):
        log.append(events.take(slice(start, start + 50)))
        evidence = Evidence(counters, Query(log.history(user), user))
        expected, rising = formulas(events.take(slice(start + 50)), user)
        found = describe(evidence, np.arange(ITEMS))
        assert found.names == tuple(f"trend.{name}" for name in expected)
        for (name, wanted), values in zip(expected.items(), as_matrix(found, found.names), strict=True):
            np.testing.assert_allclose(values, np.broadcast_to(wanted, ITEMS), rtol=1e-4, atol=1e-5, err_msg=name)
        candidates = choose(evidence, np.arange(0), np.ones(ITEMS, dtype=bool))
        assert {*candidates} == {*np.argsort(-rising * evidence.unseen)[:10]}


@pytest.mark.parametrize(("gap", "step"), [(1, 60), (100, 400), (86_400, 4 * 86_400)])
def test_the_step_follows_the_log_down_to_a_minute_and_no_robot_sets_it(gap, step):
    people = np.arange(1000)
    robot = np.zeros(5000, dtype=int)
    times = np.append(gap * people, np.linspace(0, gap * 999, len(robot)))
    log = EventLog(Events(np.append(people + 1, robot), np.append(people, robot), times), 1001, 1000)
    assert Pace.of(log) == pytest.approx((900 * gap, step), rel=0.01)
