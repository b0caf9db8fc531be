"""What a trainer asks of torch on a machine with a GPU, which is only pretended here."""

import os

import pytest
import torch
from planted import build


@pytest.mark.parametrize(
    ("device", "reproducibility", "expected"), [("cuda", True, True), ("cuda", False, False), ("cpu", True, False)]
)
def test_a_gpu_trains_and_ranks_with_deterministic_kernels(ring, monkeypatch, device, reproducibility, expected):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    config, (train, valid, _), trainer = build("BPR", **ring, epochs=1, reproducibility=reproducibility, use_gpu=False)
    # The trainer has its device already, so the work stays on the CPU.
    config["device"] = torch.device(device)
    states = set()

    def record(*_):
        fused_attention = torch.backends.cuda.mem_efficient_sdp_enabled()
        states.add((trainer.model.training, torch.are_deterministic_algorithms_enabled(), fused_attention))

    trainer.model.user_embedding.register_forward_hook(record)
    trainer.fit(train, valid)
    assert states == {(training, expected, not expected) for training in (True, False)}
    assert not torch.are_deterministic_algorithms_enabled()


def test_the_cpu_shows_its_progress_on_a_machine_with_a_gpu(ring, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "is_available", lambda: True)
        _, (train, valid, _), trainer = build("BPR", **ring, epochs=1, gpu_id=-1, enable_scaler=True)
    assert not trainer.enable_scaler
    assert trainer.fit(train, valid, show_progress=True)[0] > 0
