"""What each group of the ranker's features adds, on a finished run's first stage and validation lists.

Every ranker is fitted from nothing and without sliding-window examples, on the same candidates.
"""

import argparse
from pathlib import Path

import numpy as np

from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.jobs.pipeline.gathering import gather
from recbole_vq.jobs.pipeline.ranker_plan import plan_for
from recbole_vq.plugin.config import Config
from recbole_vq.plugin.data.preparation import create_dataset
from recbole_vq.plugin.data.replay import held_out_lists
from recbole_vq.plugin.data.split import Stage
from recbole_vq.plugin.evaluation.metrics import per_user
from recbole_vq.ranker.features import OPTIONAL_GROUPS
from recbole_vq.ranker.fitting import fit_folds, pilot
from recbole_vq.ranker.group import group_of
from recbole_vq.ranker.settings import RankerSettings
from recbole_vq.ranker.thinning import thinned
from recbole_vq.store.folder import read_folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+", help="folders of runs that serve a ranker, and were not refitted")
    parser.add_argument("--lists", type=int, default=8500, help="validation lists at most")
    arguments = parser.parse_args()
    for run in arguments.runs:
        scores = ablate(run, arguments.lists)
        for label, score in scores.items():
            print(f"{run.name:<12}{label:<24}{score:.4f}  {score / scores['all'] - 1:+.1%}", flush=True)


def ablate(run: Path, most_lists: int) -> dict[str, float]:
    """Validation NDCG@10."""
    config = Config(None, None, [run / "settings.yaml"], quiet=True)
    settings = RankerSettings.of(config.final_config_dict)
    seed = config["seed"]
    data = create_dataset(config)
    valid = held_out_lists(config, data, Stage.VALID, most_lists)
    content = read_folder(run / "model")
    info = content.info
    stored = info["kind"], info["model"], info["settings"], content.arrays, content.items, content.version.tie_order
    inputs = ScorerInputs(*stored, data.training_log())
    gathered = gather(valid, inputs, plan_for(inputs, valid))
    lists = gathered.lists
    assert lists
    sample = thinned(lists, lists.scores([pilot(lists, settings, seed)]), seed)

    def without(*groups: str) -> float:
        folds = fit_folds(sample, settings, seed, held_out=np.ones(len(sample.users), dtype=bool), unread=groups)
        return float(per_user("ndcg", gathered.ranks(lists.scores(folds)), 10).mean())

    used = {group_of(name) for name in lists.names}
    return {"all": without()} | {f"without {group}": without(group) for group in OPTIONAL_GROUPS if group in used}


if __name__ == "__main__":
    main()
