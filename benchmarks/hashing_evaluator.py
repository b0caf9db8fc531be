"""Ranking the whole catalogue for every test user: the hashing evaluator against RecBole's own full sort.

    python benchmarks/hashing_evaluator.py --dataset=amazon-book

RecBole ranks the same codes, as the embeddings of a BPR model, with its own loader, trainer, collector and metrics.
Loading and splitting are not timed, and neither is numba's compilation.
"""

import argparse
import tempfile
import time
from typing import Any

import torch
from recbole.data.dataloader import FullSortEvalDataLoader
from recbole.sampler import Sampler
from recbole.trainer import Trainer

from recbole_vq import Config, create_dataset, data_preparation, get_trainer
from recbole_vq.plugin.compat.tensorboard import tensorboard_in
from recbole_vq.plugin.evaluation.breakdown import tie_range
from recbole_vq.plugin.models.hashing import signs

RECBOLE_DEFAULT = 4096
"""Its `eval_batch_size`, which counts scores: in a catalogue of more items than this, a batch is one user."""


def timed(trainer: Any, loader: Any) -> tuple[float, float]:
    started = time.perf_counter()
    ndcg = trainer.evaluate(loader, load_best_model=False)["ndcg@10"]
    return time.perf_counter() - started, ndcg


def recbole_timed(settings: dict[str, Any], data: Any, model: Any, scores_per_batch: int) -> tuple[float, float]:
    config = Config("BPR", config_dict=settings | {"eval_batch_size": scores_per_batch})
    parts = data.build()
    sampler = Sampler(["train", "valid", "test"], parts).set_phase("test")
    bpr = config.model_class(config, parts[0])
    with torch.no_grad():
        for table, codes in zip((bpr.user_embedding, bpr.item_embedding), model.relaxed_codes(), strict=True):
            table.weight.copy_(signs(codes))
    with tensorboard_in(None):
        trainer = Trainer(config, bpr)
    return timed(trainer, FullSortEvalDataLoader(config, parts[2], sampler))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--dataset", default="amazon-book")
    parser.add_argument("--data_path", default="dataset")
    with tempfile.TemporaryDirectory() as scratch:
        metrics = ["Recall", "MRR", "NDCG", "Hit", "Precision"]
        settings = vars(parser.parse_args()) | {"checkpoint_dir": scratch, "use_gpu": False, "metrics": metrics}
        config = Config("ITQ", config_dict=settings | {"epochs": 3})
        data = create_dataset(config)
        train, valid, test = data_preparation(config, data)
        trainer = get_trainer(config)(config, config.model_class(config, train.dataset))
        trainer.fit(train, valid, saved=False)
        ours, expected = timed(trainer, test)
        ties = {case: values["ndcg@10"] for case, values in tie_range(config, trainer.eval_collector.ranks).items()}
        print(f"{len(test.users):,} users, {data.item_num - 1:,} items\n")
        print("| | Seconds | Times ours | NDCG@10 |\n|---|---:|---:|---|")
        print(
            f"| Hashing evaluator | {ours:.2f} | 1 | {expected:.4f}, from {ties['worst']:.4f} to {ties['best']:.4f} |"
        )
        for name, size in (("256 users a batch", 256 * data.item_num), ("default batch", RECBOLE_DEFAULT)):
            seconds, ndcg = recbole_timed(settings, data, trainer.model, size)
            print(f"| RecBole, {name} | {seconds:.1f} | {seconds / ours:.0f} | {ndcg:.4f} |", flush=True)


if __name__ == "__main__":
    main()
