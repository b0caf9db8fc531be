import re
from importlib import metadata
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch

from recbole_vq.cli import main
from recbole_vq.jobs import doctor


@pytest.fixture(autouse=True)
def _healthy(monkeypatch, tmp_path):
    monkeypatch.setattr(doctor, "_LIBRARIES", ("pass",))
    monkeypatch.setattr(doctor, "_LITTLE_DISK", 0)
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setattr("shutil.which", lambda name: None)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setenv("RECBOLE_VQ_CACHE", str(tmp_path / "cache"))


def complaints(capsys):
    with pytest.raises(SystemExit, match="1"):
        main(["doctor"])
    return capsys.readouterr().out.split("To fix:\n")


def test_a_sound_install_is_described(capsys):
    assert main(["doctor"]) == 0
    *lines, _, verdict = capsys.readouterr().out.splitlines()
    states = dict(re.split("  +", line, maxsplit=1) for line in lines)
    assert verdict == "Nothing to fix."
    assert (states["numpy"], states["torch"]) == (np.__version__, torch.__version__)
    assert states["cores"].startswith(f"{psutil.cpu_count()}; torch uses {torch.get_num_threads()}")
    assert "cache.sqlite" in states["cache"]
    assert "pytest" not in states
    if Path("/proc/cpuinfo").is_file():
        flags = Path("/proc/cpuinfo").read_text().split()
        assert all(
            (name in states["vector instructions"].split()) == (name in flags) for name in ("avx2", "avx512vbmi")
        )


def test_wrong_and_missing_packages_get_a_command(monkeypatch, capsys):
    needs = ["numpy<1", "pandas>=1", "absent-one>=2", 'absent-two; extra == "serve"', 'absent-three; extra == "test"']
    monkeypatch.setattr(metadata, "requires", lambda name: needs)
    states, cures = complaints(capsys)
    assert cures == '- numpy: pip install "numpy<1"\n- absent-one: pip install "absent-one>=2"\n'
    assert "only recbole-vq serve needs it" in states
    assert "absent-three" not in states


@pytest.mark.parametrize(
    ("statement", "reason"),
    [("import absent_one", "No module named 'absent_one'"), ("import os; os._exit(7)", "status 7")],
)
def test_a_library_that_fails_or_crashes_is_reported(monkeypatch, capsys, statement, reason):
    monkeypatch.setattr(doctor, "_LIBRARIES", (statement,))
    states, cures = complaints(capsys)
    assert reason in states
    assert "cache.sqlite" in states
    assert cures.startswith("- libraries: Install")


def test_a_damaged_cache_an_unused_gpu_and_an_absent_encoder_each_get_a_cure(monkeypatch, capsys):
    Path("cache").mkdir()
    Path("cache/cache.sqlite").write_text("no database " * 100)
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setattr("torch.version.cuda", None)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", "empty")
    gpu, cache, encoder = complaints(capsys)[1].splitlines()
    assert "CUDA build of torch" in gpu
    assert "RECBOLE_VQ_CACHE" in cache
    assert "HF_HUB_OFFLINE" in encoder
    assert Path("cache/cache.sqlite").read_text() == "no database " * 100


@pytest.mark.parametrize(
    ("features", "search"),
    [
        ({"avx2": True, "avx512vbmi": True}, "64 items at once, with AVX-512 VBMI"),
        ({"avx2": True, "avx512vbmi": False}, "64 items at once, with AVX2"),
        ({"neon": True}, "64 items at once, with NEON"),
        ({"avx2": False}, "one item at a time"),
    ],
)
def test_the_search_is_described_by_the_processors_instructions(monkeypatch, features, search):
    monkeypatch.setattr("llvmlite.binding.get_host_cpu_features", lambda: features)
    assert doctor.Finding("search of item codes", search) in doctor._processor()
