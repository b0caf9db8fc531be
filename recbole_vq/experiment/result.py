"""The contents of result.json."""

import statistics
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from recbole_vq.config import Config
from recbole_vq.data.ranking_loader import RankingLoader
from recbole_vq.training.base import ProtocolTrainer


@dataclass(frozen=True)
class Run:
    """A finished run: its folder, and what its result.json holds."""

    output: Path
    result: dict[str, Any]

    @property
    def valid(self) -> dict[str, float]:
        return self.result["valid"]

    @property
    def test(self) -> dict[str, float]:
        return self.result["test"]


def describe_protocol(loader: RankingLoader) -> dict[str, Any]:
    return {
        "split": loader.dataset.describe_split(),
        "candidates": loader.mode,
        "exclude_seen": loader.config["exclude_seen"],
        "ties": "expected value under random order",
        "test_users": len(loader.users),
        "fingerprint": loader.fingerprint(),
    }


def describe_training(config: Config, trainer: ProtocolTrainer, started: float, **facts: Any) -> dict[str, Any]:
    """What result.json holds: the trainer's record and `facts`."""
    passes = [entry["seconds"] for entry in trainer.history]
    seconds = {"total": time.perf_counter() - started, "per_epoch": statistics.median(passes or [0])}
    seconds |= facts.pop("seconds")
    return {
        "model": config["model"],
        "seed": config["seed"],
        "epochs": len(passes),
        "best_epoch": trainer.best_epoch,
        "valid": trainer.best_valid_result or {},
        **facts,
        "seconds": {name: round(value, 3) for name, value in seconds.items()},
        "peak_memory_mb": peak_memory_mb(),
        "diagnostics": trainer.diagnostics(),
        "history": trainer.history,
    }


def peak_memory_mb() -> int:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset >> 20
    if sys.platform == "linux":
        # getrusage would count the peak of the process that started this one.
        status = Path("/proc/self/status").read_bytes()
        return int(status.split(b"VmHWM:")[1].split()[0]) >> 10
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 20
