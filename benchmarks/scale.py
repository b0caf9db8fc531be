"""Time and peak memory of each stage, on an invented log with an item for every 20 interactions.

python benchmarks/scale.py --interactions 1000000 10000000
"""

import argparse
import itertools
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import pandas as pd
from synthetic import write_log, write_vectors

import recbole_vq
from recbole_vq import Config, create_dataset, data_preparation, get_trainer
from recbole_vq.cli import main as command
from recbole_vq.jobs.pipeline.model_export import folder_content
from recbole_vq.jobs.pipeline.result import peak_memory_mb
from recbole_vq.plugin.data.ranking_loader import RankingLoader
from recbole_vq.plugin.data.split import Stage
from recbole_vq.store.folder import write_folder

SAMPLED_USERS, SAMPLED_BATCHES = 8192, 60
Figures = dict[str, tuple[float, int]]


@contextmanager
def stage(figures: Figures, name: str, share: float = 1.0) -> Iterator[None]:
    """Record the stage's CPU seconds, scaled up if only a `share` of it runs, and the process's peak memory so far."""
    started = time.process_time()
    yield
    figures[name + (" (sampled)" if share < 1 else "")] = (time.process_time() - started) / share, peak_memory_mb()


def prepare(folder: Path) -> Figures:
    figures: Figures = {}
    flags = ["--user=customer", "--item=product", "--time=time", f"--output={folder / 'shop'}"]
    with stage(figures, "prepare"), redirect_stdout(None):
        assert command(["prepare", str(folder / "log.csv"), *flags]) == 0
    return figures


def train(folder: Path, name: str) -> Figures:
    figures: Figures = {}
    settings = {"data_path": folder, "item_vectors": folder / "vectors.npy", "checkpoint_dir": folder, "use_gpu": False}
    config = Config(name, "shop", config_dict=settings)
    with stage(figures, f"{name}: load and split"):
        dataset = create_dataset(config)
        batches, _, test = data_preparation(config, dataset)
    if name == "VQRecPlus":
        with stage(figures, f"{name}: quantise"):
            trainer = get_trainer(config)(config, config.model_class(config, batches.dataset))
        with stage(figures, f"{name}: an epoch", SAMPLED_BATCHES / len(batches)):
            trainer._run_epoch(list(itertools.islice(batches, SAMPLED_BATCHES)), 0)
    else:
        with stage(figures, f"{name}: warm start and teacher"):
            trainer = get_trainer(config)(config, config.model_class(config, batches.dataset))
            trainer.model.begin_epoch(0)
            assert trainer.model.targets
        with stage(figures, f"{name}: an epoch"):
            trainer._run_epoch(batches, 1)
    trainer.eval_collector.data_collect(batches)
    figures[f"{name}: evaluation (sampled)"] = evaluation_seconds(trainer, test, SAMPLED_USERS), peak_memory_mb()
    content = folder_content(config, trainer.model, batches.dataset)
    assert content
    write_folder(folder / name, content)
    return figures


def evaluation_seconds(trainer: Any, test: RankingLoader, users: int) -> float:
    """Scaled up from a sample, but for what is done once. It grows with the hit rate, which is printed."""
    one, sample = (RankingLoader(test.config, test.dataset, Stage.TEST, sample=size) for size in (1, users))
    seconds = []
    for loader in (one, one, sample):  # The first pass compiles.
        started = time.process_time()
        metrics = trainer.evaluate(loader, load_best_model=False)
        seconds.append(time.process_time() - started)
    print(f"{test.config['model']}: hit@10 of the sample is {metrics['hit@10']:.3f}", flush=True)
    _, once, sampled = seconds
    return once + (sampled - once) * len(test.users) / len(sample.users)


def recommend(folder: Path, name: str) -> Figures:
    figures: Figures = {}
    model = recbole_vq.load(folder / name)
    tables = model.recommend_all(k=10)
    first = next(tables)
    with stage(figures, f"{name}: recommend for all", first["user_id"].nunique() / model.info()["users"]):
        next(tables)
    return figures


def alone(function: Callable[..., Any], *arguments: Any) -> Any:
    """Run in a new process, whose peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure(interactions: int, models: list[str]) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["RECBOLE_VQ_CACHE"] = name
        write_log(folder / "log.csv", interactions=interactions, items=interactions // 20)
        write_vectors(folder / "vectors.npy", items=interactions // 20)
        figures = alone(prepare, folder)
        for model, function in itertools.product(models, (train, recommend)):
            figures |= alone(function, folder, model)
    return pd.DataFrame.from_dict(figures, orient="index", columns=["CPU seconds", "peak MB"]).round(1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--interactions", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--models", nargs="+", default=["VQRecPlus", "DLPRPlus"])
    options = parser.parse_args()
    for size in options.interactions:
        print(f"{size:,} interactions", measure(size, options.models).to_string(), sep="\n", flush=True)
