import json
import os
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from planted import write_ring
from training import under_torchrun as jobs

import recbole_vq
from recbole_vq import SettingsError
from recbole_vq.store.folder import read_folder

STOPPED = "RecboleVQError: Process {} stops, because another has. See that one's error."


@pytest.fixture(scope="module")
def two(tmp_path_factory):
    root = tmp_path_factory.mktemp("torchrun")
    write_ring(root / "0/data", "A", seed=1)
    write_ring(root / "0/data", "B", seed=2, items=30, users=100)
    (root / "1").mkdir()
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc_per_node=2", "--master_addr=127.0.0.1"]
    paths = os.pathsep.join(str(Path(module.__file__).parents[1]) for module in (jobs, recbole_vq))
    environment = os.environ | {"GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1], "PYTHONPATH": paths}
    command = [*launch, f"--master_port={port}", jobs.__file__, str(root)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=root, env=environment, **pipes) as torchrun:
        try:
            printed, logged = torchrun.communicate(timeout=900)
        finally:
            # Unlike a kill, this lets torchrun end its processes.
            torchrun.terminate()
    assert torchrun.returncode == 0, logged
    first, second = (json.loads((root / f"{rank}.json").read_text()) for rank in "01")
    return SimpleNamespace(root=root, first=first, second=second, printed=printed)


@pytest.fixture(autouse=True)
def _in_the_first_folder(request, _own_folder, monkeypatch):
    if "two" in request.fixturenames:
        monkeypatch.chdir(request.getfixturevalue("two").root / "0")


def weights(run):
    return dict(read_folder(Path(run, "model")).arrays["weights"])


@pytest.mark.parametrize("name", jobs.SAME_STEPS)
def test_two_processes_take_the_steps_of_one(two, name):
    one = jobs.SAME_STEPS[name](f"{name}-alone").result
    jobs.SAME_STEPS[name](f"{name}-still", learning_rate=1e-9, epochs=1)
    shared, alone, still = weights(name), weights(f"{name}-alone"), weights(f"{name}-still")
    assert max(abs(alone[key] - still[key]).max() for key in alone) > 1e-2
    torch.testing.assert_close(shared, alone, atol=1e-4, rtol=1e-3)
    losses = [[epoch["loss"] for epoch in result["history"]] for result in (two.first[name], one)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-4)
    assert (two.first[name]["processes"], one["processes"]) == (2, 1)


def test_two_processes_reach_the_accuracy_of_one(two):
    one = recbole_vq.train("VQRecPlus", **jobs.LEARNING, output="learned-alone")
    assert one.test["ndcg@10"] > 0.9
    assert two.first["learned"]["test"]["ndcg@10"] == pytest.approx(one.test["ndcg@10"], abs=0.03)


def test_the_first_alone_reads_writes_and_prints_and_both_get_the_result(two):
    assert not [*(two.root / "1").iterdir()]
    assert two.printed.count("Written to command") == 1
    assert two.second["learned"] == two.first["learned"] == json.loads(Path("learned/result.json").read_text())


def test_fit_gives_both_the_model_with_its_ranker(two):
    result = json.loads(Path("shop/result.json").read_text())
    assert result["processes"] == 2 and result["ranker"]
    assert two.first["fit"] == two.second["fit"] == [*recbole_vq.load("shop/model").recommend(users="c0")["item_id"]]


def test_a_resumed_run_ends_as_an_unbroken_one(two):
    assert (two.first["killed"], two.second["killed"]) == ("ZeroDivisionError: planted", STOPPED.format(1))
    assert "Resuming after epoch 1" in Path("resumed/log.txt").read_text()
    losses = [[epoch["loss"] for epoch in two.first[name]["history"]] for name in ("resumed", "whole")]
    assert losses[0] == losses[1]
    torch.testing.assert_close(weights("resumed"), weights("whole"), atol=0, rtol=0)


def test_minutes_stop_both_within_an_epoch(two):
    assert two.first["command"] == two.second["command"] == 0
    assert "Training stopped in epoch 1" in Path("command/log.txt").read_text()


@pytest.mark.parametrize("rank, when", jobs.FAILURES)
def test_an_error_in_one_process_frees_the_other(two, rank, when):
    outcomes = [side[f"failing {rank} {when}"] for side in (two.first, two.second)]
    if when == "nan":
        assert all("The training loss became nan" in outcome for outcome in outcomes)
    else:
        assert (outcomes[rank], outcomes[1 - rank]) == ("ZeroDivisionError: planted", STOPPED.format(1 - rank))


def test_what_cannot_be_done_is_said_by_the_first(two):
    assert "absent" in two.first["no data"]
    assert "The training of DLPR cannot be shared out among 2 processes" in two.first["bits"]
    assert two.second["no data"] == two.second["bits"] == STOPPED.format(1)
    assert not Path("bits").exists()
    assert "Looping has a loop of its own" in two.first["own loop"]


@pytest.mark.parametrize("job, arguments", [("compare", ()), ("tune", ()), ("train_further", ("model", 1))])
def test_jobs_that_every_process_would_repeat_are_refused(job, arguments, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(SettingsError, match="cannot be shared out among 2 processes. Run it without torchrun"):
        getattr(recbole_vq, job)(*arguments)
    assert not [*Path().iterdir()]
