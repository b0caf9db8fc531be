import gc
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import psutil
import pytest
from pandas.testing import assert_frame_equal
from serving.folders import copy_of

import recbole_vq
from recbole_vq import DataError, RecboleVQError, SettingsError
from recbole_vq.cli import main
from recbole_vq.serving import list_tables, lists

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Of two workers, each a process that is started again if it dies."""
    place = {**LOOPBACK, "local_directory": str(tmp_path_factory.mktemp("workers"))}
    # By default the cluster gives a worker up if it is not back in 15 seconds, which a busy machine can take.
    patient = {"distributed.deploy.lost-worker-timeout": "1h", "distributed.admin.tick.interval": "1s"}
    with (
        dask.config.set({**patient, "distributed.worker.profile.enabled": False}),
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **place) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def address(client, monkeypatch):
    """A task is one batch."""
    monkeypatch.setattr("recbole_vq.serving.cluster._LISTS_PER_TASK", 1)
    monkeypatch.setattr("recbole_vq.serving.cluster._BYTES_PER_PLUGIN", 20_000)
    return client.scheduler.address


def joined(frames):
    return pd.concat(frames, ignore_index=True)


def models_held(client):
    def count(dask_worker):
        return sum(name.startswith("recbole-vq") for name in dask_worker.plugins)

    return [*client.run(count).values(), count(client.cluster.scheduler), len(client.cluster.scheduler.worker_plugins)]


def soon(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"k": 3, "exclude_seen": True, "explain": True, "at_most_per": {"Brand": 1}, "where": {"Price": (5, 50)}},
        {"allow": ["p1", "p2", "p3", "?"], "deny": {"customer-3-id": ["p2"]}, "unknown": "skip"},
        {"candidates": ["p4", "p9", "p5"], "deny": ["p9"]},
        {"allow": []},
    ],
)
def test_the_rows_are_those_of_one_process(shop, address, options):
    model = recbole_vq.load(shop)
    model.remove_items("p0")
    # The workers get the model as it is in memory.
    shop.rename("elsewhere")
    expected = joined(model.recommend_all(**options))
    assert_frame_equal(joined(model.recommend_all(**options, scheduler=address)), expected, check_exact=True)


@pytest.mark.parametrize("whom", ["--all_users", "--user=u7,u3 --history=i1", "--similar_to=i3,i1"])
def test_the_command_writes_the_same_file(address, whom):
    command = ["recommend", str(copy_of("VQRecPlus")), *whom.split()]
    assert main([*command, "--output=here.csv"]) == main([*command, "--output=there.csv", "--scheduler", address]) == 0
    assert Path("there.csv").read_bytes() == Path("here.csv").read_bytes()


def test_a_killed_worker_loses_and_repeats_no_user(shop, client, address):
    model, options = recbole_vq.load(shop), {"at_most_per": {"Brand": 2}}
    frames = model.recommend_all(**options, scheduler=address)
    first, scheduler = next(frames), client.cluster.scheduler

    def unread():
        return [task for task in [*scheduler.tasks.values()] if task.state == "memory" and task.who_wants]

    # Of 20 tasks, four for each thread are ahead of the reader, and no more.
    soon(lambda: len(unread()) == len(scheduler.tasks) == 7)
    holders = {worker.address for task in unread() for worker in task.who_has}
    # Both die, so the rest can only come from workers that joined after the model was sent.
    processes = client.run(os.getpid)
    assert holders <= processes.keys()
    for process in processes.values():
        psutil.Process(process).kill()
    assert_frame_equal(joined([first, *frames]), joined(model.recommend_all(**options)), check_exact=True)
    soon(lambda: len(client.nthreads().keys() - processes.keys()) == 2)


def test_a_worker_that_dies_while_the_model_is_sent_fails_nothing(shop, client, address, monkeypatch):
    scheduler, victims = client.cluster.scheduler, [*client.run(os.getpid).values()][:1]
    broadcast = scheduler.broadcast

    async def with_a_death(*, msg, **options):
        if msg["op"] == "plugin-add" and victims:
            psutil.Process(victims.pop()).kill()
        return await broadcast(msg=msg, **options)

    monkeypatch.setattr(scheduler, "broadcast", with_a_death)
    model = recbole_vq.load(shop)
    with dask.config.set({"distributed.comm.timeouts.connect": "1s"}):
        assert_frame_equal(joined(model.recommend_all(scheduler=address)), joined(model.recommend_all()))
    assert not victims
    soon(lambda: len(client.nthreads()) == 2)


def test_a_worker_loads_the_model_once_and_forgets_it_when_the_reader_leaves(shop, client, address):
    def loaded():
        gc.collect()
        return [id(each) for each in gc.get_objects() if type(each) is lists.ListMaker]

    soon(lambda: not any(name.startswith("recbole-vq") for name in client.cluster.scheduler.worker_plugins))
    before = models_held(client)
    frames = recbole_vq.load(shop).recommend_all(at_most_per={"Brand": 2}, scheduler=address)
    next(frames)
    early = client.run(loaded)
    assert len([next(frames) for _ in range(15)]) == 15
    late = client.run(loaded)
    assert any(early.values())
    assert all(len(late[worker]) <= 1 and early[worker] in ([], late[worker]) for worker in late)
    frames.close()
    soon(lambda: models_held(client) == before and not any(client.run(loaded).values()))


def test_it_waits_for_a_worker_and_ends_with_the_scheduler(shop, caplog):
    with ThreadPoolExecutor(1) as pool, dask.config.set({"distributed.comm.timeouts.connect": "5s"}):
        with distributed.LocalCluster(n_workers=0, **LOOPBACK) as cluster:
            waiting = pool.submit(list, recbole_vq.load(shop).recommend_all(scheduler=cluster.scheduler_address))
            soon(lambda: cluster.scheduler.tasks)
        with pytest.raises(RecboleVQError, match="was lost"):
            waiting.result()
    assert "no worker yet" in caplog.text


def test_a_scheduler_that_is_lost_between_two_tables_is_named(shop, monkeypatch):
    monkeypatch.setattr("recbole_vq.serving.cluster._LISTS_PER_TASK", 1)
    with dask.config.set({"distributed.comm.timeouts.connect": "5s"}):
        with distributed.LocalCluster(
            n_workers=1, threads_per_worker=1, processes=False, protocol="tcp", **LOOPBACK
        ) as cluster:
            frames = recbole_vq.load(shop).recommend_all(at_most_per="Brand:2", scheduler=cluster.scheduler_address)
            next(frames)
        with pytest.raises(RecboleVQError, match="was lost"):
            list(frames)


def test_mistakes_are_named_before_any_connection(shop, monkeypatch):
    model = recbole_vq.load(shop)
    monkeypatch.setattr("recbole_vq.serving.cluster.Client", None)
    for wrong in ("", "8786", "tcp://", "tcp://:8786", "127.0.0.1", "127.0.0.1:port", 8786, True):
        with pytest.raises(SettingsError, match="Give its address, as in tcp://HOST:8786"):
            model.recommend_all(scheduler=wrong)
    with pytest.raises(DataError, match="no item '\\?'"):
        model.recommend_all(deny="?", scheduler="127.0.0.1:8786")
    monkeypatch.setattr(list_tables, "find_spec", lambda name: None)
    with pytest.raises(SettingsError, match=r'pip install "\.\[dask\]"'):
        model.recommend_all(scheduler="127.0.0.1:8786")


def test_a_scheduler_that_does_not_answer_leaves_no_file(shop, capsys):
    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": "200ms"}):
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert main(["recommend", str(shop), "--all_users", f"--scheduler={address}", "--output=lists.csv"]) == 2
    assert f"No Dask scheduler answers at {address}" in capsys.readouterr().err
    assert [*Path().iterdir()] == [shop]
