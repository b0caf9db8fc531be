import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from planted import SMALL, write_ring

import recbole_vq
from recbole_vq.store.folder import read_folder
from recbole_vq.training.base import ProtocolTrainer


@pytest.fixture
def domains(tmp_path):
    """Two rings with the same ids, and unrelated vectors."""
    write_ring(tmp_path, "A", seed=1)
    write_ring(tmp_path, "B", seed=2, items=30, users=100)
    return {"datasets": ["A", "B"], "data_path": str(tmp_path), "item_vectors": "vectors.npy", **SMALL}


@pytest.mark.parametrize("model", ["VQRec", "VQRecPlus"])
def test_both_domains_are_learned_and_stay_distinct(domains, model):
    run = recbole_vq.pretrain(model, **domains, epochs=20, learning_rate=0.01, hidden_dropout_prob=0.1)
    assert [(name, metrics["ndcg@10"] > 0.9) for name, metrics in run.result["valid_by_domain"].items()] == [
        ("A", True),
        ("B", True),
    ]
    ids = read_folder(run.output / "model").parts["item_ids.json"]
    assert len(set(ids)) == 70
    assert {"A/i0", "B/i0"} < set(ids)
    target = {key: domains[key] for key in ("data_path", "item_vectors")}
    zero_shot = recbole_vq.train(dataset="B", **target, pretrained=run.output / "model", epochs=0, reuse_quantiser=True)
    assert zero_shot.test == pytest.approx(run.result["test_by_domain"]["B"], abs=1e-5)


def test_it_resumes_after_a_kill(domains, monkeypatch):
    whole = recbole_vq.pretrain("VQRec", **domains, epochs=3)
    save = ProtocolTrainer._save_progress

    def dying(trainer):
        save(trainer)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ProtocolTrainer, "_save_progress", dying)
        recbole_vq.pretrain("VQRec", **domains, epochs=3, output="killed")
    resumed = recbole_vq.pretrain(config_files="killed/settings.yaml", output="killed", resume=True)
    assert "Resuming after epoch 1" in Path("killed/log.txt").read_text()
    assert resumed.result["valid_by_domain"] == whole.result["valid_by_domain"]


WORKER = """
import json, os, sys
import recbole_vq, recbole_vq.files
replace = os.replace
def recording(source, target):
    print("wrote by", os.environ["RANK"], flush=True)
    replace(source, target)
os.replace = recording
recbole_vq.pretrain("VQRec", **json.loads(sys.argv[1]))
"""


def test_two_processes_step_along_the_target_weighted_mean_gradient_and_one_writes(domains):
    """With SGD, one batch and a loss that is a mean over targets, the step must be that of one process."""
    plain = {"hidden_dropout_prob": 0, "attn_dropout_prob": 0, "weight_averaging": 0, "enable_amp": False}
    settings = {**domains, **plain, "learner": "sgd", "learning_rate": 1, "pretrain_loss": "softmax"}
    settings |= {"train_batch_size": 10**6, "epochs": 1}
    Path("worker.py").write_text(WORKER)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc_per_node=2",
        "--master_addr=127.0.0.1",
        f"--master_port={port}",
    ]
    loopback = {"GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1]}
    done = subprocess.run(
        [*launch, "worker.py", json.dumps(settings | {"output": "two"})],
        capture_output=True,
        text=True,
        env=os.environ | loopback,
    )
    assert done.returncode == 0, done.stderr
    assert set(done.stdout.splitlines()) == {"wrote by 0"}
    assert json.loads(Path("two/result.json").read_text())["processes"] == 2

    recbole_vq.pretrain("VQRec", **settings, output="one")
    recbole_vq.pretrain("VQRec", **settings | {"epochs": 0}, output="start")
    start, one, two = (
        read_folder(Path(name, "model")).parts["weights.safetensors"] for name in ("start", "one", "two")
    )
    assert abs(one["items.table"] - start["items.table"]).max() > 1e-2
    torch.testing.assert_close(two, one, atol=1e-5, rtol=1e-4)
