"""The float baseline of hashing.yaml: iALS from `implicit`, on the same splits and through the same evaluator.

    python benchmarks/hashing_ials.py --dataset=citeulike --factors 64 256 --seeds=3

For each size, regularisation and alpha are doubled or halved for as long as that helps on the first seed's validation
rows. Results are added to OUTPUT/ials.json.
"""

import argparse
import json
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from implicit.cpu.als import AlternatingLeastSquares
from recbole.model.abstract_recommender import GeneralRecommender
from recbole.utils import InputType
from threadpoolctl import threadpool_limits

from recbole_vq import Config, create_dataset, get_trainer
from recbole_vq.files import write_json
from recbole_vq.jobs.pipeline.model_training import changed
from recbole_vq.plugin.data.ranking_loader import RankingLoader
from recbole_vq.plugin.data.split import Stage

FIRST_SEED = 2020
VALIDATION_USERS = 10_000
START = 60.0, 160.0


class IALS(GeneralRecommender):
    input_type = InputType.POINTWISE

    def __init__(self, config: Config, train: Any, factors: int, regularization: float, alpha: float) -> None:
        super().__init__(config, train)
        with threadpool_limits(1, "blas"):  # implicit runs its own threads
            als = AlternatingLeastSquares(
                factors, regularization, alpha, num_threads=torch.get_num_threads(), random_state=config["seed"]
            )
            als.fit(train.inter_matrix(form="csr").astype(np.float32), show_progress=False)
        self.users, self.items = (torch.nn.Parameter(torch.tensor(f)) for f in (als.user_factors, als.item_factors))

    def full_sort_predict(self, interaction: Any) -> torch.Tensor:
        return self.users[interaction[self.USER_ID]] @ self.items.T


def metrics(model: IALS, loader: RankingLoader) -> dict[str, float]:
    return get_trainer(loader.config)(loader.config, model).evaluate(loader, load_best_model=False)


def tuned(config: Config, data: Any, factors: int) -> tuple[float, float]:
    """A regularisation and an alpha that no doubling or halving of either improves."""
    valid = RankingLoader(config, data.part(Stage.VALID), Stage.VALID, sample=VALIDATION_USERS)

    @cache
    def score(point: tuple[float, float]) -> float:
        value = metrics(IALS(config, data.part(Stage.TRAIN), factors, *point), valid)["ndcg@10"]
        print(f"{factors} factors, regularisation {point[0]:g}, alpha {point[1]:g}: valid {value:.4f}", flush=True)
        return value

    point = START
    while True:
        steps = ((point[0] * a, point[1] * b) for a, b in ((1, 2), (1, 0.5), (2, 1), (0.5, 1)))
        # A smaller gain is noise, and would lead the search along a plateau.
        if (better := next((step for step in steps if score(step) > score(point) + 0.0005), None)) is None:
            return point
        point = better


def tested(config: Config, data: Any, factors: int, point: tuple[float, float]) -> dict[str, Any]:
    model = IALS(config, data.part(Stage.TRAIN), factors, *point)
    sampled = changed(config, eval_args=config["eval_args"] | {"mode": {"test": "uni99"}})
    full_rows, sampled_rows = (RankingLoader(each, data.part(Stage.TEST), Stage.TEST) for each in (config, sampled))
    return {
        "dataset": config["dataset"],
        "seed": config["seed"],
        "factors": factors,
        "regularization": point[0],
        "alpha": point[1],
        "fingerprint": full_rows.fingerprint(),
        "full": metrics(model, full_rows),
        "sampled": metrics(model, sampled_rows),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--dataset", default="citeulike")
    parser.add_argument("--data_path", default="dataset")
    parser.add_argument("--factors", type=int, nargs="+", default=[64])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--output", type=Path, default=Path("runs/hashing"))
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    path, points = options.output / "ials.json", {}
    results = json.loads(path.read_bytes()) if path.is_file() else {}
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(FIRST_SEED, FIRST_SEED + options.seeds):
            settings = {"data_path": options.data_path, "seed": seed, "checkpoint_dir": scratch, "use_gpu": False}
            config = Config("MostPop", options.dataset, config_dict=settings)
            data = create_dataset(config)
            for factors in options.factors:
                if seed == FIRST_SEED:
                    points[factors] = tuned(config, data, factors)
                results[f"{options.dataset} {factors} {seed}"] = result = tested(config, data, factors, points[factors])
                print(result, flush=True)
                write_json(path, results)


if __name__ == "__main__":
    main()
