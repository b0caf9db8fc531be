import numpy as np
import pytest
from planted import SHOP_COLUMNS, shop_orders

import recbole_vq
from recbole_vq.corpus.events import Events
from recbole_vq.corpus.items import Items
from recbole_vq.families.counts.reading import Reader
from recbole_vq.families.scorer import Scorer
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.plugin.evaluation import passes
from recbole_vq.store.folder import read_folder
from recbole_vq.store.log import EventLog


@pytest.mark.parametrize(("model", "split_by"), [("PCTM", "basket"), ("DLPRPlus", "basket"), ("DLPRPlus", "replay")])
def test_a_run_is_the_same_on_two_threads(monkeypatch, model, split_by):
    recbole_vq.prepare(shop_orders(users=300, items=700), **SHOP_COLUMNS, output="dataset/shop")
    settings = {"ranker": True, "ranker_rehearsals": 0, "ranker_passes": 1, "epochs": 1, "eval_batch_size": 16}
    settings |= {"dataset": "shop", "split_by": split_by, "exclude_seen": False}
    alone = recbole_vq.train(model, **settings, output="alone")

    twins, twin = [], EventLog.twin
    monkeypatch.setattr(EventLog, "twin", lambda log: twins.append(log) or twin(log))
    monkeypatch.setattr(Scorer, "batch_size", 16)
    monkeypatch.setattr(passes, "thread_count", lambda: 2)
    monkeypatch.setattr(passes, "_FEWEST_LISTS", 0)
    shared = recbole_vq.train(model, **settings, output="shared")

    assert len(twins) == (split_by != "replay")
    assert shared.test == alone.test
    assert shared.result["ranker"]["valid"] == alone.result["ranker"]["valid"]
    np.testing.assert_equal(*(dict(read_folder(run.output / "model").arrays["ranker"]) for run in (alone, shared)))


@pytest.mark.parametrize(("threads", "lists", "expected"), [(8, 5000, 2), (1, 5000, 1), (8, 100, 1)])
def test_each_thread_has_its_own_scratch_space(monkeypatch, threads, lists, expected):
    monkeypatch.setattr(passes, "thread_count", lambda: threads)
    log = EventLog(Events(np.array([0, 0, 1]), np.array([0, 1, 1])), 2, 2)
    log.view(Reader)
    inputs = ScorerInputs("counts", "", {}, {}, Items(["a", "b"], ["", ""]), np.arange(2), log)
    found = passes.for_each_thread(inputs, lists)
    assert len({id(own.log.view(Reader)) for own in found}) == len(found) == expected
    assert all(own.log.item_counts.tolist() == [1, 2] for own in found)
