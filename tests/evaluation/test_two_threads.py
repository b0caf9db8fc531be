import threading

import numpy as np
import pytest
from planted import SHOP_COLUMNS, shop_orders

import recbole_vq
from recbole_vq.evaluation import two_threads
from recbole_vq.families.counts.reading import Reader
from recbole_vq.families.materials import Materials
from recbole_vq.families.scorer import Scorer
from recbole_vq.schema.events import Events
from recbole_vq.schema.items import Items
from recbole_vq.store.folder import read_folder
from recbole_vq.store.log import EventLog

BATCHES = [slice(start, start + 1) for start in range(9)]


@pytest.mark.parametrize("model", ["PCTM", "DLPRPlus"])
def test_a_run_is_the_same_on_two_threads(monkeypatch, model):
    recbole_vq.prepare(shop_orders(users=300, items=700), **SHOP_COLUMNS, output="dataset/shop")
    settings = {"ranker": True, "ranker_rehearsals": 0, "ranker_passes": 1, "epochs": 1, "eval_batch_size": 16}
    settings |= {"dataset": "shop", "split_by": "basket", "exclude_seen": False}
    alone = recbole_vq.train(model, **settings, output="alone")

    twins, twin = [], EventLog.twin
    monkeypatch.setattr(EventLog, "twin", lambda log: twins.append(log) or twin(log))
    monkeypatch.setattr(Scorer, "batch_size", 16)
    monkeypatch.setattr(two_threads, "thread_count", lambda: 2)
    monkeypatch.setattr(two_threads, "_FEWEST_LISTS", 0)
    shared = recbole_vq.train(model, **settings, output="shared")

    assert len(twins) == 1
    assert shared.test == alone.test
    assert shared.result["ranker"]["valid"] == alone.result["ranker"]["valid"]
    np.testing.assert_equal(*(dict(read_folder(run.output / "model").arrays["ranker"]) for run in (alone, shared)))


@pytest.mark.parametrize(("threads", "lists", "expected"), [(8, 5000, 2), (1, 5000, 1), (8, 100, 1)])
def test_each_thread_has_its_own_scratch_space(monkeypatch, threads, lists, expected):
    monkeypatch.setattr(two_threads, "thread_count", lambda: threads)
    log = EventLog(Events(np.array([0, 0, 1]), np.array([0, 1, 1])), 2, 2)
    log.view(Reader)
    materials = Materials("counts", "", {}, {}, Items(["a", "b"], ["", ""]), np.arange(2), log)
    found = two_threads.for_each_thread(materials, lists)
    assert len({id(own.log.view(Reader)) for own in found}) == len(found) == expected
    assert all(own.log.item_counts.tolist() == [1, 2] for own in found)


def test_each_worker_keeps_to_one_thread_and_results_come_in_order():
    results = []
    two_threads.in_turns("ab", BATCHES, lambda name, rows: (rows.start, (name, threading.get_ident())), results.append)
    starts, workers = zip(*results, strict=True)
    assert starts == tuple(range(9))
    assert len({*workers}) == len({thread for _, thread in workers}) == 2


@pytest.mark.parametrize("failing", [0, 8])
def test_a_workers_error_reaches_the_caller(failing):
    with pytest.raises(ZeroDivisionError):
        two_threads.in_turns("ab", BATCHES, lambda _, rows: 1 / (rows.start - failing), print)
